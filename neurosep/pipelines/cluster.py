"""`cluster`: from feature tables to each row's cluster, a model and a report."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from neurosep.arrays import Flags, Floats, Ints
from neurosep.clustering import description, em, matching
from neurosep.clustering.families import FAMILIES, LOW_RANK
from neurosep.clustering.outlying import Placed, place
from neurosep.errors import InputError, Message
from neurosep.files.inputs import about
from neurosep.files.results.cluster_models import (
    ClusterModel,
    load_cluster_model,
    save_cluster_model,
)
from neurosep.files.results.folders import result_file
from neurosep.files.results.reports import Report
from neurosep.files.tables.features import FeatureTables, Verdicts
from neurosep.files.tables.numbers import Table
from neurosep.files.tables.parquet import arrow_cells
from neurosep.pipelines import cluster_findings as findings
from neurosep.pipelines import warn
from neurosep.pipelines.cluster_fit import (
    ClusterFit,
    ClusterSettings,
    K,
    afresh,
    by_model,
    rows_with_values,
)
from neurosep.pipelines.feature_choice import choose_features, declared_codes, gather, named_columns
from neurosep.progress import Track, untracked


class Described(NamedTuple):
    """The rows that a picture shows, which are all but the outliers."""

    points: Floats  # (rows, features), scaled
    rows: Flags  # (rows,)
    clusters: Ints  # (rows,), from 0
    contrasts: Floats  # (k, features)


@dataclass(frozen=True)
class Clustering:
    report: Report  # the findings of report.json
    model: ClusterModel = field(repr=False)
    verdicts: Verdicts = field(repr=False)
    described: Described = field(repr=False)

    @property
    def clusters(self) -> Ints:
        """Each row's cluster, counted from 1. A row with no usable value has 0."""
        return self.verdicts.clusters + 1

    @property
    def probabilities(self) -> Floats:
        """The probability of each row's own cluster."""
        return self.verdicts.probabilities

    @property
    def outliers(self) -> Flags:
        """Whether each row fits no cluster."""
        return self.verdicts.is_outlier

    def save(self, path: str | PathLike[str]) -> None:
        """Save the model to this `path`, replacing any file there."""
        with result_file(Path(path), overwrite=True) as result:
            save_cluster_model(result.staged, self.model)


def cluster(
    table: Any,
    k: int | str | None = None,
    *,
    model: Clustering | str | PathLike[str] | None = None,
    labels: str | None = None,
    columns: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    missing: float | Sequence[float] | Mapping[str, float | Sequence[float]] = (),
    covariance: str = "auto",
    log: bool = True,
    standardise: bool = True,
    screen: bool = True,
    stability: bool = False,
    seed: int = 0,
) -> Clustering:
    """Cluster the rows of a table, with the same search and the same care as the command.

    Parameters
    ----------
    table : a pandas DataFrame, a dictionary of columns, or an array of (rows, columns)
    k : the number of clusters, a range such as "2-15", or "auto"
    model : in place of `k`, an earlier result or the path of a saved model, to assign these rows
    labels : a column of known classes, to score the clusters against
    columns, exclude : the names of the columns to use or to leave out, in which * is a wildcard
    missing : numbers that stand for a missing value, in all columns or by the column's name
    covariance : "auto", "full", "tied", "diag", "spherical" or "lowrank"
    log : whether to take the logarithms of skewed positive columns
    standardise : whether to bring all columns to one scale
    screen : whether to leave out stray values, and to allow for values that many rows share
    stability : whether to refit on resamples, to see how well the clusters hold
    seed : of all random choices
    """
    if (k is None) == (model is None):
        raise InputError("give either k, to find clusters, or model, to assign rows to its own")
    ends = re.fullmatch(r"([1-9]\d{0,2})(?:-([1-9]\d{0,2}))?", str(k))
    if k not in (None, "auto") and not (ends and int(ends[1]) <= int(ends[2] or ends[1])):
        raise InputError(
            f"k is a number from 1 to 999, a range such as '2-15', or 'auto', not {k!r}"
        )
    if covariance not in (known := ["auto", *FAMILIES, LOW_RANK]):
        raise InputError(f"covariance is one of {', '.join(known)}, not {covariance!r}")
    by_column = missing if isinstance(missing, Mapping) else {"": missing}
    settings = ClusterSettings(
        k=int(ends[1]) if ends and not ends[2] else k,
        covariance=covariance,
        labels=labels,
        columns=(columns,) if isinstance(columns, str) else tuple(columns),
        exclude=(exclude,) if isinstance(exclude, str) else tuple(exclude),
        missing=tuple((n, float(x)) for n, codes in by_column.items() for x in np.ravel(codes)),
        log=log,
        standardise=standardise,
        screen=screen,
        stability=stability,
        seed=seed,
    )
    saved = model.model if isinstance(model, Clustering) else None
    if isinstance(model, str | PathLike):
        saved = load_cluster_model(Path(model))
    plain = ClusterSettings(labels=labels, missing=settings.missing, screen=screen)
    if saved and replace(settings, seed=0) != plain:
        raise InputError("a model already sets the columns, their scales and the covariance")
    result = fit(FeatureTables([("", Table(arrow_cells(_as_arrow(table))))]), saved, settings)
    warn(result.report["warnings"])
    return result


def _as_arrow(table: Any) -> Any:
    if not (isinstance(table, Mapping) or hasattr(table, "columns")):
        if (values := np.asarray(table)).ndim != 2:
            raise InputError(f"an array must be (rows, columns), and not {values.shape}")
        table = {f"column_{number}": column for number, column in enumerate(values.T, 1)}
    try:
        return pa.table(table)
    except pa.ArrowException as error:
        raise InputError(
            f"each column must hold one kind of value, for every row: {error}"
        ) from None


def fit(
    tables: FeatureTables,
    saved: ClusterModel | None,
    settings: ClusterSettings,
    track: Track = untracked,
) -> Clustering:
    """Find clusters among the tables' rows, or assign the rows to those of a `saved` model."""
    with threadpool_limits(1):  # the blocks are too small to share among threads
        return _fit(tables, saved, settings, track)


def _fit(
    tables: FeatureTables, saved: ClusterModel | None, settings: ClusterSettings, track: Track
) -> Clustering:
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
        "missing_cells": int(empty_cells) - len(placed.outlying),
        **shared,
        **findings.suspects(columns, placed.outlying, warnings),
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
        misfit = (
            f"{report['outliers']:,} of the {len(points):,} rows fit no cluster of this model. "
        )
        warnings.append(Message(misfit, "Check their units, or fit new clusters to them with ", K))

    described = Described(points, is_described, clusters, contrasts)
    return Clustering(report | {"warnings": warnings}, model, _verdicts(placed, used), described)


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


def _comparison(fitted: ClusterFit, settings: ClusterSettings) -> Report:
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
