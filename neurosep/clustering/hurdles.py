"""Values that many rows share, such as a count of 0, a detection limit or −999.

They are modelled as in a hurdle model. Each cluster has its own probability of such a value, and
its Gaussian describes the other values. So a shared value says which cluster a row is in, but a
cluster gains nothing from its lack of variance. docs/method.md gives the reasons for the weights.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosep.arrays import Flags, Floats, Ints, correlations

LEAST_GROUP = 3  # Fewer rows than this are lone ones.
_LEAST_SHARE = 0.005  # of a column's cells; rarer ties are common in rounded data
_LEAST_INNER_SHARE = 0.1  # A rarer value amid the others cannot win a cluster.
_MOST_IN_A_ROW = 4  # on average; in a sparser table they would cost more time than they are worth
_TIMES_AS_COMMON = 4  # as the values beside it, with one added to their counts for chance
_FINE_VALUES = 20  # A column with fewer distinct values needs only a floor on its variance.
_REMOTE_DEVIATIONS = 15  # These are median absolute deviations, and make 10 SD of a Gaussian.
_PREFERENCE = 0.4  # for a cluster of its own, as a share of the value's entropy


class Hurdles(NamedTuple):
    """The first four fields have one entry for each shared value."""

    columns: Ints
    values: Floats
    is_apart: Flags  # whether a gap lies between it and the column's other values
    weights: Floats  # of its evidence in the log-likelihood
    odds: Floats  # (k, 2 × values): what having each, and then lacking each, says for a cluster

    @classmethod
    def find(cls, table: Floats, is_k_given: bool) -> Self | None:
        """Return the shared values of a (rows, columns) table, or None if it has none."""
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
        """Return the (rows, d) points with NaN for shared values, and the (2 × values, rows)
        outcomes. These say which rows have each shared value, and then which have another value.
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
    """List each shared value, whether it lies apart, and whether it is as remote as a code is."""
    x = column[~np.isnan(column)] + 0.0  # which turns −0 into 0
    values, counts = np.unique(x, return_counts=True)
    if len(values) < 3:
        return []
    gaps = np.diff(values)
    step = np.quantile(gaps, 0.5, method="lower")
    is_adjacent = gaps < 1.5 * step
    adjacent = np.maximum(np.r_[0, counts[:-1] * is_adjacent], np.r_[counts[1:] * is_adjacent, 0])
    usual = np.maximum(adjacent, np.median(sliding_window_view(np.pad(counts, 3), 7), axis=1))
    stands_out = (counts >= _TIMES_AS_COMMON * (usual.clip(1) + 1)) & (len(values) >= _FINE_VALUES)

    # A measurement may fall to zero, however far that is from the other values.
    middle = float(np.median(values))
    distances = np.abs(values - middle)
    is_remote = distances > _REMOTE_DEVIATIONS * np.median(distances)
    is_remote &= (values < min(middle, 0)) | (values > max(middle, 0))
    is_common = counts >= max(LEAST_GROUP, _LEAST_SHARE * len(x))
    are_codes = 2 * counts[is_remote & is_common].sum() > counts[is_remote].sum()  # not chance ties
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
