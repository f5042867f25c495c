"""Find and model point masses, such as a count of 0, a detection limit or −999.

A point mass is a value that many rows share. As in a hurdle model, each cluster has its own
probability of that value, and the cluster's Gaussian describes the other values. A point mass
therefore helps to say which cluster a row is in, but a cluster gains no likelihood from the value's
lack of variance. docs/method.md gives the reasons for the weights.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosep.arrays import Flags, Floats, Ints, correlations

LEAST_GROUP = 3  # Fewer rows than this are isolated rows, and not a group.
# A point mass fills at least this share of a column. Rarer ties are common in rounded data.
_LEAST_SHARE = 0.005
_LEAST_INNER_SHARE = 0.1  # A rarer value in the midst of the others could not capture a cluster.
# If the average row has more point masses than this, they cost more time than they are worth.
_MOST_IN_A_ROW = 4
# A point mass is this many times as common as its neighbours, whose counts get 1 added for chance.
_TIMES_AS_COMMON = 4
_FINE_VALUES = 20  # A column with fewer distinct values needs only a floor on its variance.
_REMOTE_DEVIATIONS = 15  # These are median absolute deviations, and make 10 SD of a Gaussian.
# This share of a point mass's entropy is a bonus for giving the value a cluster of its own.
_PREFERENCE = 0.4


class Hurdles(NamedTuple):
    """Hurdles holds a table's point masses, and the evidence that each gives for each cluster.

    The first four fields have one entry for each point mass.
    """

    columns: Ints
    values: Floats
    is_apart: Flags  # whether a gap lies between the value and the column's other values
    weights: Floats  # the weight of the value's evidence in the log-likelihood
    # (k, 2 × values): the weighted log-ratio of a cluster's probability to the overall probability,
    # first of having each value and then of lacking it.
    odds: Floats

    @classmethod
    def find(cls, table: Floats, is_k_given: bool) -> Self | None:
        """Return the point masses of a (rows, columns) table, or None if it has none."""
        found = [(place, *each) for place, x in enumerate(table.T) for each in _shared_values(x)]
        if sum(np.mean(table[:, place] == x) for place, x, *_ in found) > _MOST_IN_A_ROW:
            found = [each for each in found if each[2]]  # Only those that lie apart are kept.
        if not found:
            return None
        columns, values, is_apart, is_remote = map(np.array, zip(*found, strict=True))
        has = (table[:, columns] == values).T.astype(float)
        # Values that occur in the same rows, as an unvoiced frame's zeros do, count as one.
        copies = np.sum(np.maximum(correlations(has, has), 0) ** 2, axis=1)
        preference = _PREFERENCE * is_apart * np.where(is_remote, is_k_given / 2, 1)
        return cls(columns, values, is_apart, (1 + preference) / copies, np.zeros((0, 0)))

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the (rows, d) points with NaN in place of the point masses, and the outcomes.

        The outcomes are (2 × values, rows). The first half says which rows have each point mass,
        and the second half says which rows have another value in that column.
        """
        rest, outcomes = points.copy(order="K"), np.empty((2, len(self.values), len(points)))
        for number, (column, value) in enumerate(zip(self.columns, self.values, strict=True)):
            has = is_same(rest[:, column], value)
            rest[has, column] = np.nan
            outcomes[:, number] = has, ~np.isnan(rest[:, column])
        return rest, outcomes.reshape(2 * len(self.values), len(points))


def is_same(column: Floats, value: float) -> Flags:
    """Flag the cells that hold this value. Logarithms may round differently on another machine."""
    return np.abs(column - value) <= 1e-12 * abs(value)


def _shared_values(column: Floats) -> list[tuple[float, bool, bool]]:
    """List each point mass of a column as (value, whether it lies apart, whether it is remote).

    A remote value is as far from the others as a missing-value code would be.
    """
    x = column[~np.isnan(column)] + 0.0  # Adding zero turns −0 into 0.
    values, counts = np.unique(x, return_counts=True)
    if len(values) < 3:
        return []
    gaps = np.diff(values)
    step = np.quantile(gaps, 0.5, method="lower")
    is_adjacent = gaps < 1.5 * step
    adjacent = np.maximum(np.r_[0, counts[:-1] * is_adjacent], np.r_[counts[1:] * is_adjacent, 0])
    usual = np.maximum(adjacent, np.median(sliding_window_view(np.pad(counts, 3), 7), axis=1))
    stands_out = (counts >= _TIMES_AS_COMMON * (usual.clip(1) + 1)) & (len(values) >= _FINE_VALUES)

    # A real measurement may fall to zero, so no value between zero and the median counts as remote.
    middle = float(np.median(values))
    distances = np.abs(values - middle)
    is_remote = distances > _REMOTE_DEVIATIONS * np.median(distances)
    is_remote &= (values < min(middle, 0)) | (values > max(middle, 0))
    is_common = counts >= max(LEAST_GROUP, _LEAST_SHARE * len(x))
    # Remote values are codes, and not ties by chance, if most of the remote cells repeat a value.
    are_codes = 2 * counts[is_remote & is_common].sum() > counts[is_remote].sum()
    is_shared = is_common & (stands_out | (is_remote & are_codes))
    rest = x[~np.isin(x, values[is_shared])]
    found = []
    for value, remote in zip(values[is_shared], is_remote[is_shared], strict=True):
        nearest, further = np.quantile(np.abs(rest - value), [0.05, 0.3])
        is_apart = remote or nearest - step > further - nearest
        is_point_mass = (
            not rest.min() < value < rest.max() or np.mean(x == value) > _LEAST_INNER_SHARE
        )
        if is_apart or is_point_mass:
            found.append((value, is_apart, remote or value < 0 <= rest.min()))
    return found
