"""From a table's values to a mixture, and to each row's place in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.clustering import em, scaling, selection
from neurosep.clustering.hurdles import LEAST_GROUP
from neurosep.clustering.sweep import assign
from neurosep.errors import InputError, Message, Parameter
from neurosep.files.results.cluster_models import ClusterModel
from neurosep.progress import Track

K = Parameter("k")
_MOST_FITS = 3  # each refit may uncover more lone rows, so it needs an end
_PLENTY = 10  # rows for each cluster


@dataclass(frozen=True)
class ClusterSettings:
    k: int | str | None = None  # or "auto", or a range such as "2-15"
    covariance: str = "auto"
    labels: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing: tuple[tuple[str, float], ...] = ()  # a list of columns, or "" for all, and a code
    log: bool = True
    standardise: bool = True
    screen: bool = True
    stability: bool = False
    seed: int = 0


class ClusterFit(NamedTuple):
    model: ClusterModel
    options: em.Options | None = None  # if it was fitted here
    candidates: tuple[selection.Candidate, ...] = ()
    warnings: Sequence[str] = ()


def rows_with_values(values: Floats) -> tuple[Floats, Flags]:
    """Return those of the (rows, features) that are not all NaN, and flags for which they are."""
    used = np.asarray(~np.isnan(values).all(axis=1))
    if not used.any():
        raise InputError("no row has a usable value")
    return (values if used.all() else values[used]), used


def by_model(values: Floats, saved: ClusterModel, settings: ClusterSettings) -> ClusterFit:
    """Scale the (rows, features) in place, as the saved model's own table was scaled."""
    column = scaling.column_in_another_unit(values, saved.scaling, saved.gaussians)
    if settings.screen and column is not None:
        raise InputError(
            f"the column {saved.columns[column]!r} seems to be in another unit, as its values are "
            "far larger or smaller than any of the model's. Convert it, or give ",
            Parameter("screen", False),
            " to assign the rows anyway",
        )
    saved.scaling.apply(values)
    return ClusterFit(saved)


def afresh(values: Floats, names: list[str], settings: ClusterSettings, track: Track) -> ClusterFit:
    """Scale the (rows, features) in place, and fit a mixture to them."""
    for name, column in zip(names, values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"the column {name!r} has no usable value; leave it out")
    warnings: list[str] = []
    sizes = _sizes(settings.k, values, warnings)
    scales, asked = scaling.learn(
        values,
        screen=settings.screen,
        log=settings.log,
        standardise=settings.standardise,
        is_k_given=len(sizes) == 1,
    )
    asked = replace(asked, covariance_type=settings.covariance)
    points = scales.apply(values)
    for _ in range(_MOST_FITS):
        fits = selection.candidates(points, sizes, asked, settings.seed)
        candidates = tuple(track(fits, "clustering", len(sizes)))
        best = min(candidates, key=lambda candidate: candidate.criterion)
        result = selection.finish(points, best, settings.seed)
        # One or two rows are no group. If they have taken a cluster, we fit again without them.
        is_lone = result.model.weights * len(points) < LEAST_GROUP - 0.5
        plenty = _PLENTY * max(int(np.sum(~is_lone)), (best.k + 1) // 2)
        if (
            not (settings.screen and is_lone.any())
            or len(em.distinct_rows(points, plenty)) < plenty
        ):
            break
        points = points[~is_lone[assign(points, result.model).clusters]]
    if not result.converged:
        warnings.append(f"EM was still moving after {result.n_iter} iterations")
    if len(sizes) > 1 and best.k == sizes[-1]:
        warnings.append(Message(f"the best k is the largest k tried, {best.k}; try more with ", K))
    elif len(sizes) > 1 and best.k == sizes[0] > 1:
        warnings.append(
            Message(f"the best k is the smallest k tried, {best.k}; try from 1 with ", K)
        )
    family = best.options.covariance_type
    if len(points) <= len(names) and family in ("full", "tied"):
        remedy = Parameter("covariance", "auto")
        warnings.append(Message("there are too few rows to learn correlations; try ", remedy))
    model = ClusterModel(names, scales, family, result.model, [[] for _ in names])
    return ClusterFit(model, best.options, candidates, warnings)


def _sizes(k: int | str | None, points: Floats, warnings: list[str]) -> range:
    if isinstance(k, int):
        return range(k, k + 1)
    if k in ("auto", None):
        return selection.sizes_within(points, 1, selection.MOST_AUTOMATIC)
    first, last = map(int, str(k).split("-"))
    sizes = selection.sizes_within(points, first, last)
    if sizes[-1] < last:
        warnings.append(f"k was tried only up to {sizes[-1]}, as a cluster needs three rows")
    return sizes
