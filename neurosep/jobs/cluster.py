"""`cluster`: from feature tables to a folder with each row's cluster, the model and a report."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.arrays import Flags
from neurosep.clustering import description, em, matching
from neurosep.clustering.families import FAMILIES
from neurosep.clustering.strays import Placed, place
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.results.cluster_models import (
    ClusterModel,
    load_cluster_model,
    save_cluster_model,
)
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report, recipe
from neurosep.files.tables.features import FeatureTables, Verdicts
from neurosep.jobs import cluster_findings as findings
from neurosep.jobs.cluster_fit import ClusterSettings, Fitted, afresh, by_model, rows_with_values
from neurosep.jobs.common import Outcome, Stopwatch, Track
from neurosep.jobs.feature_choice import choose_features, declared_codes, gather, named_columns
from neurosep.jobs.production import produce


def cluster(
    sources: list[InputFile],
    model_path: Path | None,
    settings: ClusterSettings,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    watch = Stopwatch()
    if settings.plot:
        require_extra("plot", "--plot")
    inputs = {f"table_{n}": describe(source) for n, source in enumerate(sources, 1)}
    inputs |= {"model": describe(InputFile(model_path))} if model_path else {}

    def work(folder: ResultFolder) -> Report:
        pictures = ["clusters.png"] if settings.plot else []
        folder.claim(["clusters.csv", "model.npz", *pictures], overwrite)
        saved = load_cluster_model(model_path) if model_path else None
        tables = FeatureTables(sources)
        watch.lap("read")
        with threadpool_limits(1):  # the blocks are too small to share among threads
            found = _cluster(tables, saved, settings, folder, track)
        watch.lap("cluster")
        return found

    return produce(output, recipe("cluster", inputs, asdict(settings)), work, watch)


def _cluster(
    tables: FeatureTables,
    saved: ClusterModel | None,
    settings: ClusterSettings,
    folder: ResultFolder,
    track: Track,
) -> Report:
    with about(tables.tables[0].path):
        label = tables.find(settings.labels) if settings.labels else None
        codes = declared_codes(tables, settings.missing)
        if saved:
            features, left_out = named_columns(tables, saved.columns, label), dict[str, str]()
            for feature, known in zip(features, saved.marks, strict=True):
                codes[feature] = sorted({*codes[feature], *known})
        else:
            wanted, unwanted = settings.columns, settings.exclude
            features, left_out = choose_features(tables, wanted, unwanted, label, codes)
        names = [tables.names[feature] for feature in features]
        classes, warnings = None, [*tables.warnings]
        points, used = rows_with_values(gather(tables, features, codes))
        fitted = (
            by_model(points, saved, settings) if saved else afresh(points, names, settings, track)
        )
        if unused := np.sum(~used):
            warnings.append(f"{unused} row(s) have no cluster, as they have no usable value")
        if label is not None:
            classes = findings.read_classes(tables, label, used, warnings)

    warnings += fitted.warnings
    model = fitted.model._replace(marks=[codes[feature] for feature in features])
    placed = place(points, model.gaussians, settings.screen)
    if not saved:
        model, placed = _renumbered(model, placed, classes)
    tables.write_clusters(folder.staged("clusters.csv"), _verdicts(placed, used))
    save_cluster_model(folder.staged("model.npz"), model)

    clusters, k = placed.found.clusters, len(model.gaussians.weights)
    is_described = ~(placed.is_outlier & settings.screen) | placed.is_outlier.all()
    stability = {}
    if settings.stability and fitted.options:
        usual = points[is_described], clusters[is_described]
        refits = description.recoveries(*usual, k, fitted.options, settings.seed)
        tracked = track(refits, "resampling", description.RESAMPLES)
        stability["stability"] = findings.stability(tracked, warnings)

    columns = findings.Columns(tables, features, used)
    shared = findings.leave_out_marks(columns, points, clusters, model, warnings)
    empty_cells = tables.rows * len(features) - np.count_nonzero(~np.isnan(points))
    points[~is_described] = np.nan  # an outlier would bend its cluster's means
    log_likelihood = float(placed.found.log_densities.mean())
    parameters = em.n_parameters(model.gaussians, model.covariance)
    contrasts = description.contrasts(points, clusters, k)
    report = {
        **_design(model, left_out),
        "rows": tables.rows,
        "rows_used": len(points),
        "missing_cells": int(empty_cells) - len(placed.strays),
        **shared,
        **findings.suspects(columns, placed.strays, warnings),
        "outliers": int(placed.is_outlier.sum()),
        "log_likelihood": log_likelihood,
        "bic": em.bic(log_likelihood, len(points), parameters),
        **_comparison(fitted, settings),
        **findings.profiles(columns, points, clusters, k),
        "distinctive": findings.distinctive(contrasts, model.columns),
        **(findings.scores(classes, clusters, k) if classes else {}),
        **stability,
    }
    if empty := report["sizes"].count(0):
        warnings.append(f"{empty} of the {k} clusters hold no rows")
    if saved and 2 * report["outliers"] > len(points):
        warnings.append(
            f"{report['outliers']:,} of the {len(points):,} rows fit no cluster of this model. "
            "Check their units, or fit new clusters to them with -k"
        )

    if settings.plot:
        from neurosep.files.pictures.clusters import draw

        shown = points[is_described], clusters[is_described]
        draw(folder.staged("clusters.png"), *shown, model.gaussians, contrasts, report)
    return report | {"warnings": warnings}


def _verdicts(placed: Placed, used: Flags) -> Verdicts:
    """Spread the used rows' results over all of the table's rows."""
    rows = len(used)
    verdicts = Verdicts(np.full(rows, -1), np.zeros(rows), np.zeros(rows), np.zeros(rows, bool))
    for whole, part in zip(verdicts, [*placed.found, placed.is_outlier], strict=True):
        whole[used] = part
    return verdicts


def _renumbered(
    model: ClusterModel, placed: Placed, classes: findings.Classes | None
) -> tuple[ClusterModel, Placed]:
    k, found = len(model.gaussians.weights), placed.found
    partners = classes.agreement(found.clusters, k).partners if classes else None
    order = matching.numbering(np.bincount(found.clusters, minlength=k), partners)
    model = model._replace(gaussians=model.gaussians.reordered(order))
    found = found._replace(clusters=np.argsort(order)[found.clusters])
    return model, placed._replace(found=found)


def _design(model: ClusterModel, left_out: dict[str, str]) -> Report:
    loadings = model.gaussians.loadings
    return {
        "k": len(model.gaussians.weights),
        "covariance": model.covariance,
        "rank": None if loadings is None else loadings.shape[1],
        "columns": model.columns,
        "left_out": left_out,
        "log_scaled": np.compress(model.scaling.logged, model.columns).tolist(),
        "standardised": bool(np.any(model.scaling.scales != 1)),
    }


def _comparison(fitted: Fitted, settings: ClusterSettings) -> Report:
    options = fitted.options
    is_searched = options is not None and settings.covariance not in FAMILIES
    is_shrunk = options is not None and options.covariance_type in ("full", "diag", "spherical")
    return {
        "shrinkage": options.shrinkage if options and is_shrunk else None,
        "criterion": "adjusted BIC" if is_searched else "BIC",
        "candidates": [
            {
                "k": candidate.k,
                "bic": candidate.bic,
                "criterion": candidate.criterion,
                "covariance": candidate.options.covariance_type,
                "by_family": candidate.by_family,
                "rows": candidate.rows,
            }
            for candidate in fitted.candidates
        ],
    }
