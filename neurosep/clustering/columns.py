"""Judge from their values which numeric columns are features."""

from collections.abc import Iterable

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering.hurdles import LEAST_GROUP

_MOST_CODES = 10  # A categorical column seldom has more levels than this.
_LEAST_FILLED = 0.2  # This share is low because a pitch is often missing in half of the frames.
_GLANCE_ROWS = 20_000
_CODE = "a code with a few values"
_RISING = "a counter or time stamp: it moves steadily from row to row"


def reasons_to_leave_out(columns: Iterable[Floats]) -> list[str | None]:
    """Return for each column the reason why it is not a feature, or None if it is a feature.

    If the rules would leave no feature, they have misjudged the table and are relaxed. Ratings on a
    short scale look like category codes, and steadily rising features look like further time
    stamps.
    """
    reasons = [_reason(column) for column in columns]
    if None not in reasons and _CODE in reasons:
        return [None if reason == _CODE else reason for reason in reasons]
    if None not in reasons and reasons.count(_RISING) > 1:
        first = reasons.index(_RISING)
        return [None if r == _RISING and i > first else r for i, r in enumerate(reasons)]
    return reasons


def without_far_values(column: Floats, may_be_lognormal: bool = True) -> Floats:
    """Return the finite values of a column, without those that lie far from the rest.

    A value is kept if it is at most four times as far from the median as the 5th or the 95th
    percentile is. For a Gaussian, that is 6.6 SD. With `may_be_lognormal`, a long upper tail is
    also judged on a logarithmic scale.
    """
    x = column[np.isfinite(column)]
    if len(x) < 6 * (LEAST_GROUP - 1):
        return x
    tail = max(len(x) // 20, LEAST_GROUP - 1)
    low, middle, high = np.sort(x)[[tail, len(x) // 2, -1 - tail]]
    lowest = low - 3 * max(middle - low, (high - low) / 4)
    highest = high + 3 * max(high - middle, (high - low) / 4)
    if may_be_lognormal and low > 0:
        highest = max(highest, high * min(high / middle, 1e50) ** 2.5)
    return x[(lowest <= x) & (x <= highest)] if low < high else x


def _reason(column: Floats) -> str | None:
    if len(column) > 5 * _GLANCE_ROWS and _is_plainly_measured(column):
        return None
    x = column[np.isfinite(column)]
    if len(x) < _LEAST_FILLED * len(column) or not len(x):
        return "missing in most rows"
    if len(x) - len(usual := without_far_values(x)) < LEAST_GROUP:
        x = usual
    values, counts = np.unique(x, return_counts=True)
    share, commonest = counts.max() / len(x), abs(values[counts.argmax()])
    if np.ptp(x) <= 1e-12 * commonest:
        return "constant"
    if share >= 0.98 or (share > 0.5 and x.std() < 0.01 * commonest):
        return "nearly constant"
    if _moves_steadily(x):
        return _RISING
    if np.any(values != np.round(values)):
        return None
    if len(values) <= _MOST_CODES and len(x) >= 2 * len(values):
        return _CODE
    if len(column) >= np.ptp(x) + 1 >= len(x) == len(values) > _MOST_CODES:
        return "a shuffled row index"
    runs = np.diff(np.flatnonzero(np.diff(x, prepend=np.nan, append=np.nan)))
    if len(runs) == len(values) and np.median(runs) > 1 and np.mean(runs == np.median(runs)) > 0.6:
        return "an identifier: each value labels one block of rows"
    return None


def _is_plainly_measured(column: Floats) -> bool:
    """Return whether two samples of a long column both look like continuous measurements.

    The samples are the first rows, and rows spread over the column. This spares sorting all of it.
    """
    glances = column[:_GLANCE_ROWS], column[:: len(column) // _GLANCE_ROWS]
    return all(_reason(x) is None and np.any(x[np.isfinite(x)] % 1) for x in glances)


def _moves_steadily(x: Floats) -> bool:
    """Return whether a column behaves like a counter or a time stamp.

    Such a column moves by equal steps, apart from rounding and restarts, or else always rises at an
    even pace.
    """
    steps = np.diff(x)
    usual = np.median(steps)
    if len(x) >= 4 and np.mean(np.abs(steps - usual) < 0.15 * abs(usual)) >= 0.8:
        return True
    onward = steps[x[1:] != x[0]]  # The times of clips restart with every short file.
    if len(x) >= 6 and len(onward) > 2 and np.ptp(onward) < 0.01 * onward.min():
        return True
    return bool(len(x) >= 10 and steps.min() > 0 and np.corrcoef(x, range(len(x)))[0, 1] > 0.99)
