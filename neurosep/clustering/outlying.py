"""Find the values that no cluster explains, and the rows that fit no cluster."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.hurdles import LEAST_GROUP
from neurosep.clustering.sweep import OUTLIER_PRIOR, REACH_SDS, WIDTH_SDS, Assignment, assign

# Unexplained values form a group if this share of a column's unexplained values lie close together.
# Mistyped values are spread more thinly.
_LEAST_COMPANY = 0.2


class Placed(NamedTuple):
    """Placed holds each row's cluster, the outlier rows, and the outlying values."""

    found: Assignment
    is_outlier: Flags  # (rows,)
    outlying: Ints  # (cells, 2): the rows and columns of the values that were left out


def place(points: Floats, model: Gaussians, screen: bool) -> Placed:
    """Assign (rows, d) points to clusters, and find the outlying values and the outlier rows.

    An outlying value is an isolated value that no cluster explains. With `screen`, such values are
    set to NaN in `points` before the rows are assigned.

    A row is an outlier if it has an unexplained value that other rows agree with, if most of its
    values are unexplained, or if its density is very low.
    """
    rest = model.hurdles.split(points)[0] if model.hurdles else points
    is_present = ~np.isnan(rest)
    is_lone, has_company = unexplained(rest, model)
    is_outlier = has_company.any(axis=1) | (2 * is_lone.sum(axis=1) > is_present.sum(axis=1))
    is_lone &= screen & (2 * is_lone.sum(axis=1) <= is_present.sum(axis=1))[:, None]
    points[is_lone], is_present[is_lone] = np.nan, False

    found = assign(points, model)
    background = np.log(OUTLIER_PRIOR * model.weights)[found.clusters]
    for widths, column in zip(WIDTH_SDS * model.deviations().T, is_present.T, strict=True):
        background -= np.log(widths)[found.clusters] * column
    return Placed(found, is_outlier | (found.log_densities < background), np.argwhere(is_lone))


def unexplained(points: Floats, model: Gaussians) -> tuple[Flags, Flags]:
    """Flag the values in (rows, d) points that are far from every cluster in their column.

    The first mask flags the isolated values, and the second flags the values that several others
    lie close to. Exact copies of one value count only once, as they are more likely to be a
    missing-value code than a group.
    """
    is_lone, has_company = (np.zeros(points.shape, bool, order="F") for _ in range(2))
    reaches = REACH_SDS * model.deviations()
    for place, column in enumerate(points.T):
        rows = np.flatnonzero(np.abs(column - model.means[0, place]) > reaches[0, place])
        for mean, reach in zip(model.means[1:, place], reaches[1:, place], strict=True):
            rows = rows[np.abs(column[rows] - mean) > reach]
        values, reach = np.unique(column[rows]), float(model.weights @ reaches[:, place])
        is_core = _within(values, values, reach) >= max(LEAST_GROUP, _LEAST_COMPANY * len(values))
        agrees = _within(values[is_core], column[rows], reach) > 0
        is_lone[rows, place], has_company[rows, place] = ~agrees, agrees
    return is_lone, has_company


def _within(ordered: Floats, values: Floats, reach: float) -> Ints:
    """Count the entries of the sorted array `ordered` that are within `reach` of each value."""
    return np.searchsorted(ordered, values + reach) - np.searchsorted(ordered, values - reach)
