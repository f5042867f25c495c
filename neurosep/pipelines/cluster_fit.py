"""Scale a table's values and fit a mixture to them, or scale them for a saved model."""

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
_MOST_FITS = 3  # Each refit may uncover more isolated rows, so the number of fits is limited.
_PLENTY = 10  # Isolated rows are dropped only if there are this many rows for each cluster.


@dataclass(frozen=True)
class ClusterSettings:
    """ClusterSettings holds the options of `cluster`, whose docstring describes each of them."""

    k: int | str | None = None  # a number, "auto", or a range such as "2-15"
    covariance: str = "auto"
    labels: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # Each pair holds column names with commas between them (or "" for all), and their code.
    missing: tuple[tuple[str, float], ...] = ()
    log: bool = True
    standardise: bool = True
    screen: bool = True
    stability: bool = False
    seed: int = 0


class ClusterFit(NamedTuple):
    """A ClusterFit holds a model and, if the model was newly fitted, the record of the search."""

    model: ClusterModel
    options: em.Options | None = None  # None for a saved model
    candidates: tuple[selection.Candidate, ...] = ()
    warnings: Sequence[str] = ()


def rows_with_values(values: Floats) -> tuple[Floats, Flags]:
    """Drop the rows of (rows, features) that are all NaN. Return the rest, and a mask of them."""
    used = np.asarray(~np.isnan(values).all(axis=1))
    if not used.any():
        raise InputError(
            "No row has a usable value. Check the chosen columns and the missing-value codes."
        )
    return (values if used.all() else values[used]), used


def by_model(values: Floats, saved: ClusterModel, settings: ClusterSettings) -> ClusterFit:
    """Scale the (rows, features) values in place, as the saved model's own table was scaled."""
    column = scaling.column_in_another_unit(values, saved.scaling, saved.gaussians)
    if settings.screen and column is not None:
        raise InputError(
            f"The column {saved.columns[column]!r} seems to be in another unit, as its values are "
            "far larger or smaller than those in the model. Convert the column, or give ",
            Parameter("screen", False),
            " to assign the rows anyway.",
        )
    saved.scaling.apply(values)
    return ClusterFit(saved)


def afresh(values: Floats, names: list[str], settings: ClusterSettings, track: Track) -> ClusterFit:
    """Scale the (rows, features) values in place, and fit a new mixture to them."""
    for name, column in zip(names, values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"The column {name!r} has no usable value. Leave that column out.")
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
        # One or two rows are not a group. If they have taken a cluster, we fit again without them.
        is_lone = result.model.weights * len(points) < LEAST_GROUP - 0.5
        plenty = _PLENTY * max(int(np.sum(~is_lone)), (best.k + 1) // 2)
        if (
            not (settings.screen and is_lone.any())
            or len(em.distinct_rows(points, plenty)) < plenty
        ):
            break
        points = points[~is_lone[assign(points, result.model).clusters]]
    if not result.converged:
        warnings.append(
            f"The fit (EM) had not converged after {result.n_iter} iterations. Try fewer "
            "clusters, or another seed."
        )
    if len(sizes) > 1 and best.k == sizes[-1]:
        warnings.append(
            Message(
                f"The best number of clusters, {best.k}, is the largest that was tried. "
                "Try a range that goes higher with ",
                K,
                ".",
            )
        )
    elif len(sizes) > 1 and best.k == sizes[0] > 1:
        warnings.append(
            Message(
                f"The best number of clusters, {best.k}, is the smallest that was tried. "
                "Try a range that starts at 1 with ",
                K,
                ".",
            )
        )
    family = best.options.covariance_type
    if len(points) <= len(names) and family in ("full", "tied"):
        remedy = Parameter("covariance", "auto")
        warnings.append(
            Message(
                "There are too few rows to estimate the correlations between columns. Try ",
                remedy,
                ".",
            )
        )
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
        warnings.append(
            f"The number of clusters was tried only up to {sizes[-1]}, because each cluster needs "
            "three distinct rows."
        )
    return sizes
