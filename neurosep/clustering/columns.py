"""Which numeric columns are features, judged by their values, and how they are scaled."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats

_MOST_CODES = 10
_GLANCE_ROWS = 20_000
_CODE = "a code with a few values"
_RISING = "a counter or time stamp: it moves steadily from row to row"


def reasons_to_leave_out(columns: Iterable[Floats]) -> list[str | None]:
    """For each column, why it is no feature, or None if it is one.

    Where the rules would leave nothing, they have mistaken the table: ratings on a short scale
    look like codes, and steadily rising features like further time stamps.
    """
    reasons = [_reason(column) for column in columns]
    if None not in reasons and _CODE in reasons:
        return [None if reason == _CODE else reason for reason in reasons]
    if None not in reasons and reasons.count(_RISING) > 1:
        first = reasons.index(_RISING)
        return [None if r == _RISING and i > first else r for i, r in enumerate(reasons)]
    return reasons


class Scaling(NamedTuple):
    logged: np.ndarray  # (columns,) flags
    centres: Floats
    scales: Floats

    @classmethod
    def learn(cls, values: Floats, *, log: bool, standardise: bool) -> Self:
        """Take logs of positive columns with a long upper tail, which a Gaussian fits badly."""
        logged = np.array([log and x.min() > 0 and _skew(x) > 1 for x in values.T])
        centres, scales = np.zeros(len(logged)), np.ones(len(logged))
        for i, column in enumerate(values.T if standardise else []):
            x = np.log(column) if logged[i] else column
            centres[i], scales[i] = x.mean(), x.std() if np.ptp(x) else 1
        return cls(logged, centres, scales)

    def apply(self, values: Floats) -> None:
        """In place, as the table may be large."""
        np.log(values, out=values, where=self.logged)
        values -= self.centres
        values /= self.scales


def _reason(column: Floats) -> str | None:
    if len(column) > 5 * _GLANCE_ROWS and _is_plainly_measured(column):
        return None
    x = column[np.isfinite(column)]
    if 2 * len(x) < len(column):
        return "missing in most rows"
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
    if len(x) == len(values) == np.ptp(x) + 1 > _MOST_CODES:
        return "a shuffled row index"
    runs = np.diff(np.flatnonzero(np.diff(x, prepend=np.nan, append=np.nan)))
    if len(runs) == len(values) and np.median(runs) > 1 and np.mean(runs == np.median(runs)) > 0.6:
        return "an identifier: each value labels one block of rows"
    return None


def _is_plainly_measured(column: Floats) -> bool:
    """From its opening and from rows spread over it, which spares sorting a long column."""
    glances = column[:_GLANCE_ROWS], column[:: len(column) // _GLANCE_ROWS]
    return all(_reason(x) is None and np.any(x[np.isfinite(x)] % 1) for x in glances)


def _moves_steadily(x: Floats) -> bool:
    """By equal steps, but for rounding and fresh starts; or always upwards, at an even pace."""
    steps = np.diff(x)
    usual = np.median(steps)
    if len(x) >= 4 and np.mean(np.abs(steps - usual) < 0.15 * abs(usual)) >= 0.8:
        return True
    onward = steps[x[1:] != x[0]]  # as in clips' times, which start afresh with every short file
    if len(x) >= 6 and len(onward) > 2 and np.ptp(onward) < 0.01 * onward.min():
        return True
    return bool(len(x) >= 10 and steps.min() > 0 and np.corrcoef(x, range(len(x)))[0, 1] > 0.99)


def _skew(x: Floats) -> float:
    return float(np.mean(((x - x.mean()) / x.std()) ** 3)) if np.ptp(x) else 0.0
