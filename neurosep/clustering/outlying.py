"""Values that no cluster explains, and rows that fit badly."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.hurdles import LEAST_GROUP
from neurosep.clustering.sweep import OUTLIER_PRIOR, REACH_SDS, WIDTH_SDS, Assignment, assign

_LEAST_COMPANY = 0.2  # of a column's unexplained values; mistyped ones are spread more thinly


class Placed(NamedTuple):
    found: Assignment
    is_outlier: Flags  # (rows,)
    outlying: Ints  # (cells, 2): the rows and columns of the values that were left out


def place(points: Floats, model: Gaussians, screen: bool) -> Placed:
    """Assign (rows, d) points. With `screen`, their stray values are first set to NaN.

    A stray is a lone value that no cluster explains. A row is an outlier if other rows agree with
    such a value, if most of its values are unexplained, or if its density is very low.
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
    """Flag the (rows, d) values that lie beyond every cluster's reach in their column.

    The first array has the lone ones, and the second those that several others agree with.
    Copies of one value are not company, as they are likelier to be a code.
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
    """For each value, count the ordered ones that are within reach of it."""
    return np.searchsorted(ordered, values + reach) - np.searchsorted(ordered, values - reach)
