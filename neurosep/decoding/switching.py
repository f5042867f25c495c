"""How long it takes to follow a switch of attention: in theory, and where there was one."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosep.arrays import Floats, divided

# The choices of Geirnaert, Francart and Bertrand (2020)
_LEAST_STATES, _COMFORT, _CONFIDENCE = 5, 0.65, 0.8
_POINTS = 1000
_LEAST_ACCURACY = 0.501  # the chain's length grows without bound towards a half


def minimal_switch_duration(windows: Sequence[float], accuracies: Sequence[float]) -> float | None:
    """Their MESD, in seconds, along straight lines between the accuracies that beat a half."""
    points = sorted(x for x in zip(windows, accuracies, strict=True) if x[1] > _LEAST_ACCURACY)
    if not points:
        return None
    seconds = np.linspace(points[0][0], points[-1][0], _POINTS)
    between = np.interp(seconds, *np.transpose(points))
    return float(np.min(seconds * list(map(expected_steps, between))))


def expected_steps(accuracy: float) -> float:
    """The decisions in which a gain control gets from the old talker to a comfortable level.

    Each decision moves it one state up or down. It has just enough states to stay comfortable.
    """
    p = min(accuracy, 1 - 1e-9)
    log_odds = np.log(p / (1 - p))
    states = np.arange(_LEAST_STATES, _LEAST_STATES + 10 + int(20 / log_odds))
    # The state that it stays at or above, for the share _CONFIDENCE of the time
    logs = np.logaddexp(np.log(_CONFIDENCE), np.log(1 - _CONFIDENCE) + states * log_odds)
    usual = np.floor(logs / log_odds + 1)
    enough = states[np.argmax((usual - 1) / (states - 1) >= _COMFORT)]
    goal = np.ceil(_COMFORT * (enough - 1) + 1)

    starts = np.arange(1, goal)
    shares = np.exp(-starts * log_odds)
    drift = 2 * p - 1
    steps = (goal - starts) / drift + p * (np.exp(-goal * log_odds) - shares) / drift**2
    return float(np.average(steps, weights=shares))


def frames_to_follow(before: Floats, after: Floats, length: int, hold: int) -> int | None:
    """Until a sliding window of `length` frames picks the new source, for `hold` frames on end.

    On each side of the switch there are (3, rows, frames): the decoded signal, the newly attended
    source, and the one that was. None if that never comes.
    """
    both = np.concatenate([before[..., max(before.shape[2] - length + 1, 0) :], after], axis=2)

    def means(values: Floats) -> Floats:
        sums = np.cumsum(np.pad(values, [(0, 0), (length, 0)]), axis=1, dtype=float)
        counts = np.minimum(np.arange(1, values.shape[1] + 1), length)
        return ((sums[:, length:] - sums[:, :-length]) / counts)[:, -after.shape[2] :]

    def correlation(a: Floats, b: Floats) -> Floats:
        variances = [np.abs(means(x * x) - means(x) ** 2).sum(axis=0) for x in (a, b)]
        covariance = means(a * b) - means(a) * means(b)
        return divided(covariance.sum(axis=0), np.sqrt(variances[0] * variances[1]))

    decoded, new, old = both
    is_right = correlation(decoded, new) > correlation(decoded, old)
    held = np.flatnonzero(sliding_window_view(is_right, min(hold, len(is_right))).all(axis=1))
    return int(held[0]) + 1 if len(held) else None
