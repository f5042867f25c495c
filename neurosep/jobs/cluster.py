"""`cluster`: from feature tables to a folder with each row's cluster, the model and a report."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.arrays import Flags, Floats, Ints
from neurosep.clustering import em, matching, selection
from neurosep.clustering.columns import Scaling
from neurosep.clustering.families import FAMILIES
from neurosep.clustering.sweep import posteriors
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.results.cluster_models import (
    ClusterModel,
    load_cluster_model,
    save_cluster_model,
)
from neurosep.files.results.folders import ResultFolder, result_folder
from neurosep.files.results.reports import Report, recipe
from neurosep.files.tables.features import FeatureTables
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track
from neurosep.jobs.feature_choice import choose_features, gather, named_columns

_MOST_CLASSES = 1000


@dataclass(frozen=True)
class ClusterSettings:
    k: int | str | None = None
    covariance: str = "full"
    labels: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    log: bool = True
    standardise: bool = True
    seed: int = 0
    plot: bool = False


class _Assignment(NamedTuple):
    clusters: Ints
    probabilities: Floats
    log_likelihood: float


def cluster(
    paths: list[Path],
    model_path: Path | None,
    settings: ClusterSettings,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    watch = Stopwatch()
    if settings.plot:
        require_extra("plot", "--plot")
    inputs = {f"table_{n}": describe(InputFile(path)) for n, path in enumerate(paths, 1)}
    inputs |= {"model": describe(InputFile(model_path))} if model_path else {}
    with result_folder(output, recipe("cluster", inputs, asdict(settings))) as folder:
        if folder.existing and folder.is_up_to_date():
            return Outcome(UP_TO_DATE, output, folder.existing)
        folder.claim(["clusters.csv", "model.npz"] + ["clusters.png"] * settings.plot, overwrite)
        saved = load_cluster_model(model_path) if model_path else None
        tables = FeatureTables(paths)
        watch.lap("read")
        with threadpool_limits(1):  # the blocks are too small to share among threads
            findings = _cluster(tables, saved, settings, folder, track)
        watch.lap("cluster")
        return Outcome(DONE, output, folder.commit(findings | {"timings": watch.timings()}))


def _cluster(
    tables: FeatureTables,
    saved: ClusterModel | None,
    settings: ClusterSettings,
    folder: ResultFolder,
    track: Track,
) -> Report:
    with about(tables.tables[0].path):
        label = tables.find(settings.labels) if settings.labels else None
        if saved:
            features, left_out = named_columns(tables, saved.columns, label), dict[str, str]()
        else:
            features, left_out = choose_features(tables, settings.columns, settings.exclude, label)
        points, used, warnings = gather(tables, features, saved.scaling.logged if saved else None)
        warnings += tables.warnings
        classes = None if label is None else _classes(tables, label, used, warnings)
        if saved:
            saved.scaling.apply(points)
            model, bics = saved, dict[int, float]()
        else:
            names = [tables.names[feature] for feature in features]
            model, bics = _fit(points, names, settings, warnings, track)
            model = _renumbered(model, _assign(points, model).clusters, classes)
    found, k = _assign(points, model), len(model.gaussians.weights)
    bic = em.bic(found.log_likelihood, len(points), model.gaussians, FAMILIES[model.covariance])
    profiles = _profiles((tables.column(feature)[used] for feature in features), found.clusters, k)
    if empty := profiles["sizes"].count(0):
        warnings.append(f"{empty} of the {k} clusters hold no rows")
    _write(folder, tables, model, found, used)
    if settings.plot:
        from neurosep.files.pictures.clusters import draw

        curve = bics or {k: bic}
        draw(folder.staged("clusters.png"), points, found.clusters, model.gaussians, curve)
    return {
        **_design(model, left_out),
        "rows": tables.rows,
        "rows_used": len(points),
        "log_likelihood": found.log_likelihood,
        "bic": bic,
        "candidates": [{"k": size, "bic": value} for size, value in bics.items()],
        **profiles,
        **(_scores(*classes, found.clusters, k) if classes else {}),
        "warnings": warnings,
    }


def _design(model: ClusterModel, left_out: dict[str, str]) -> Report:
    return {
        "k": len(model.gaussians.weights),
        "covariance": model.covariance,
        "columns": model.columns,
        "left_out": left_out,
        "log_scaled": np.compress(model.scaling.logged, model.columns).tolist(),
        "standardised": bool(np.any(model.scaling.scales != 1)),
    }


def _profiles(columns: Iterable[Floats], clusters: Ints, k: int) -> Report:
    """Each cluster's size, and its means in the table's own units."""
    sizes = np.bincount(clusters, minlength=k)
    totals = np.transpose([np.bincount(clusters, column, k) for column in columns])
    means = [(total / n).tolist() if n else None for total, n in zip(totals, sizes, strict=True)]
    return {"sizes": sizes.tolist(), "means": means}


def _fit(
    points: Floats, names: list[str], settings: ClusterSettings, warnings: list[str], track: Track
) -> tuple[ClusterModel, dict[int, float]]:
    """Scales `points` in place."""
    scaling = Scaling.learn(points, log=settings.log, standardise=settings.standardise)
    scaling.apply(points)
    sizes = [settings.k] if isinstance(settings.k, int) else selection.automatic_sizes(points)
    fits = selection.candidates(points, sizes, settings.covariance, settings.seed)
    candidates = list(track(fits, "clustering", len(sizes)))
    best = min(candidates, key=lambda candidate: candidate.bic)
    if not best.result.converged:
        warnings.append(f"EM was still moving after {best.result.n_iter} iterations")
    if len(sizes) > 1 and best.k == sizes[-1]:
        warnings.append(f"BIC is lowest at the largest k tried, {best.k}; try more with -k")
    if len(points) <= len(names) and not FAMILIES[settings.covariance].diagonal:
        warnings.append("there are too few rows to learn correlations; try --covariance diag")
    model = ClusterModel(names, scaling, settings.covariance, best.result.model)
    return model, {candidate.k: candidate.bic for candidate in candidates}


def _assign(points: Floats, model: ClusterModel) -> _Assignment:
    blocks = [
        (r.argmax(axis=1), r.max(axis=1), ll) for r, ll in posteriors(points, model.gaussians)
    ]
    clusters, probabilities, likelihoods = map(np.concatenate, zip(*blocks, strict=True))
    return _Assignment(clusters, probabilities, float(likelihoods.mean()))


def _renumbered(
    model: ClusterModel, clusters: Ints, classes: tuple[list[str], Ints] | None
) -> ClusterModel:
    k = len(model.gaussians.weights)
    partners = _agreement(*classes, clusters, k).partners if classes else None
    order = matching.numbering(np.bincount(clusters, minlength=k), partners)
    return model._replace(gaussians=model.gaussians.reordered(order))


def _classes(
    tables: FeatureTables, label: int, used: Flags, warnings: list[str]
) -> tuple[list[str], Ints]:
    names, codes = tables.classes(label)
    if not 0 < len(names) <= _MOST_CLASSES or codes[used].max() < 0:
        raise InputError(
            f"the column {tables.names[label]!r} has {len(names)} different labels; --labels needs "
            f"a column with 1 to {_MOST_CLASSES} classes"
        )
    if unlabelled := np.sum(codes[used] < 0):
        warnings.append(f"{unlabelled} row(s) have no label, and are clustered but not scored")
    if len({name.casefold() for name in names}) < len(names):
        warnings.append("some labels differ only in letter case, and count as different classes")
    return names, codes[used]


def _agreement(names: list[str], codes: Ints, clusters: Ints, k: int) -> matching.Agreement:
    return matching.compare(codes[codes >= 0], clusters[codes >= 0], len(names), k)


def _scores(names: list[str], codes: Ints, clusters: Ints, k: int) -> Report:
    agreement = _agreement(names, codes, clusters, k)
    by_class = {
        "precision": agreement.precision.tolist(),
        "recall": agreement.recall.tolist(),
        "matched_cluster": [int(p) + 1 if p >= 0 else None for p in agreement.partners],
        "confusion": agreement.confusion.tolist(),
    }
    named = {key: dict(zip(names, values, strict=True)) for key, values in by_class.items()}
    return {"accuracy": agreement.accuracy, "ari": agreement.ari} | named


def _write(
    folder: ResultFolder,
    tables: FeatureTables,
    model: ClusterModel,
    found: _Assignment,
    used: Flags,
) -> None:
    clusters, probabilities = np.full(tables.rows, -1), np.zeros(tables.rows)
    clusters[used], probabilities[used] = found.clusters, found.probabilities
    tables.write_clusters(folder.staged("clusters.csv"), clusters, probabilities)
    save_cluster_model(folder.staged("model.npz"), model)
