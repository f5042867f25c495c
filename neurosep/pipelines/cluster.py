"""Cluster the rows of feature tables, and build the model and the report."""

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
from neurosep.wording import counted


class Described(NamedTuple):
    """Described holds the data for a picture of the clusters, which leaves out the outliers."""

    points: Floats  # (rows, features), scaled
    rows: Flags  # (rows,): True for the rows that the picture shows
    clusters: Ints  # (rows,), counted from 0
    contrasts: Floats  # (k, features)


@dataclass(frozen=True)
class Clustering:
    """A Clustering holds the model and the findings that `neurosep.cluster` returns.

    The properties `clusters`, `probabilities` and `outliers` have one value for each row of the
    table. To assign other rows to the same clusters, pass the Clustering to `cluster` as `model`.

    Attributes
    ----------
    report : dict
        The findings that the command writes to report.json. They include the number of clusters
        ("k"), the columns that were used ("columns") and left out ("left_out"), the clusters'
        "sizes" and "means", and the "warnings".
    model : ClusterModel
        The fitted mixture, with the names, scaling and missing-value codes of its columns. `save`
        writes it to a file. Its layout may change between releases.
    verdicts : Verdicts
        The results for each row, in an internal form. Use the properties instead.
    described : Described
        The scaled data from which the command draws its picture, in an internal form.
    """

    report: Report
    model: ClusterModel = field(repr=False)
    verdicts: Verdicts = field(repr=False)
    described: Described = field(repr=False)

    @property
    def clusters(self) -> Ints:
        """Return each row's cluster, as an integer array of shape (n_rows,).

        Clusters are counted from 1. A row that has no usable value gets 0.
        """
        return self.verdicts.clusters + 1

    @property
    def probabilities(self) -> Floats:
        """Return the probability that each row belongs to its cluster, with shape (n_rows,)."""
        return self.verdicts.probabilities

    @property
    def outliers(self) -> Flags:
        """Return a boolean array of shape (n_rows,) that is True for rows that fit no cluster.

        An outlier still has the number of its likeliest cluster in `clusters`.
        """
        return self.verdicts.is_outlier

    def save(self, path: str | PathLike[str]) -> None:
        """Save the model to a file, so that other rows can be assigned to its clusters later.

        Parameters
        ----------
        path : str or path-like
            The file to write, such as "model.npz". An existing file is replaced. Both `cluster` and
            the command take this file as their model.
        """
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
    """Cluster the rows of a table with a Gaussian mixture, as ``neurosep cluster`` does.

    The function chooses which columns are features, scales them, and searches for the mixture that
    fits best. It allows for missing values, outlying values and point masses (values that many rows
    share). To fit a mixture to the columns exactly as they are, use `GaussianMixture`.

    Parameters
    ----------
    table : pandas.DataFrame, dict of columns, or array-like of shape (n_rows, n_columns)
        The rows to cluster. The columns of an array are named "column_1", "column_2" and so on.
    k : int or str, default=None
        The number of clusters, from 1 to 999. A range such as "2-15" searches for the best number
        in that range, and "auto" searches from 1 to 10. Give either `k` or `model`.
    model : Clustering, str or path-like, default=None
        An earlier result, or the path of a saved model. The rows are then assigned to the model's
        clusters, and nothing is fitted. Columns are matched by name. Leave `columns`, `exclude`,
        `covariance`, `log`, `standardise` and `stability` at their defaults.
    labels : str, default=None
        The name of a column of known classes, against which the clusters are scored. That column is
        never used as a feature.
    columns : str or list of str, default=()
        The names of the columns to use as features, in which ``*`` is a wildcard. By default,
        numeric columns are chosen by their values, so that counters, identifiers, category codes
        and constant columns are left out.
    exclude : str or list of str, default=()
        The names of the columns to leave out, in which ``*`` is a wildcard.
    missing : float, list of float, or dict, default=()
        The missing-value codes, which are numbers such as -999 that stand for a missing value. A
        number or a list applies to every column. A dictionary maps the name of a column to that
        column's codes.
    covariance : {"auto", "full", "tied", "diag", "spherical", "lowrank"}, default="auto"
        The form of the clusters' covariances, as `GaussianMixture` describes. With "auto", the form
        is chosen by an adjusted Bayesian information criterion (BIC).
    log : bool, default=True
        Whether to take the logarithm of each positive column whose skewness is above 1.
    standardise : bool, default=True
        Whether to scale each column to zero mean and unit variance.
    screen : bool, default=True
        Whether to treat outlying values as missing, and to model point masses separately. With
        `model`, True also refuses a table in which a column seems to be in another unit. If False,
        every number is taken as it is.
    stability : bool, default=False
        Whether to fit the mixture again to 30 random subsets of the rows, to see how well each
        cluster holds. Each cluster's mean Jaccard index is then in ``report["stability"]``.
    seed : int, default=0
        The seed for all random choices.

    Returns
    -------
    result : Clustering
        Each row's cluster, the fitted model and the report.

    Raises
    ------
    ValueError
        If the table is unusable or does not fit the model, or if the arguments do not go together.

    Warns
    -----
    UserWarning
        If values were left out, or if the clusters are in doubt, as when the best `k` is at the end
        of its range.
    """
    if (k is None) == (model is None):
        raise InputError(
            "Give either k or model, but not both. Use k to find new clusters, or model to assign "
            "the rows to existing clusters."
        )
    ends = re.fullmatch(r"([1-9]\d{0,2})(?:-([1-9]\d{0,2}))?", str(k))
    if k not in (None, "auto") and not (ends and int(ends[1]) <= int(ends[2] or ends[1])):
        raise InputError(
            "The value of k must be a number from 1 to 999, a range such as '2-15', or 'auto', "
            f"not {k!r}."
        )
    if covariance not in (known := ["auto", *FAMILIES, LOW_RANK]):
        raise InputError(
            f"The value of covariance must be one of {', '.join(known)}, not {covariance!r}."
        )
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
        raise InputError(
            "A model already sets the columns, their scales and the covariance. With a model, "
            "leave out columns, exclude, covariance, log, standardise and stability."
        )
    result = fit(FeatureTables([("", Table(arrow_cells(_as_arrow(table))))]), saved, settings)
    warn(result.report["warnings"])
    return result


def _as_arrow(table: Any) -> Any:
    if not (isinstance(table, Mapping) or hasattr(table, "columns")):
        if (values := np.asarray(table)).ndim != 2:
            raise InputError(
                f"The array must have the shape (rows, columns), but its shape is {values.shape}."
            )
        table = {f"column_{number}": column for number, column in enumerate(values.T, 1)}
    try:
        return pa.table(table)
    except pa.ArrowException as error:
        raise InputError(
            f"The table cannot be read ({error}). Make sure that each column has a value for "
            "every row, and holds only one type of value."
        ) from None


def fit(
    tables: FeatureTables,
    saved: ClusterModel | None,
    settings: ClusterSettings,
    track: Track = untracked,
) -> Clustering:
    """Find clusters among the tables' rows, or assign the rows to a `saved` model's clusters."""
    with threadpool_limits(1):  # The blocks of rows are too small to share among threads.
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
            warnings.append(
                f"No cluster is given to {counted(int(unused), 'row')} with no usable value. Fill "
                "in such rows, or leave them out."
            )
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
    points[~is_described] = np.nan  # An outlier would distort its cluster's means.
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
        warnings.append(
            f"No row is assigned to {empty} of the {k} clusters. If you are fitting new clusters, "
            "ask for fewer."
        )
    if saved and 2 * report["outliers"] > len(points):
        misfit = (
            f"Most rows ({report['outliers']:,} of {len(points):,}) fit no cluster of this model. "
        )
        warnings.append(
            Message(misfit, "Check their units, or fit new clusters to them with ", K, ".")
        )

    described = Described(points, is_described, clusters, contrasts)
    return Clustering(report | {"warnings": warnings}, model, _verdicts(placed, used), described)


def _verdicts(placed: Placed, used: Flags) -> Verdicts:
    """Return a result for every row of the table, given the results of the rows that were used."""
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
