"""Estimate how long it takes to follow a switch of attention, in theory and in recordings."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosep.arrays import Floats, divided

# These values are those of Geirnaert, Francart and Bertrand (2020).
_LEAST_STATES, _COMFORT, _CONFIDENCE = 5, 0.65, 0.8
_POINTS = 1000
_LEAST_ACCURACY = 0.501  # The number of states grows without bound as the accuracy nears a half.


def minimal_switch_duration(windows: Sequence[float], accuracies: Sequence[float]) -> float | None:
    """Return the minimal expected switch duration (MESD) in seconds.

    `windows` are decision windows in seconds, and `accuracies` are their shares of right decisions.
    The accuracies above a half are interpolated linearly. Return None if there are none.
    """
    points = sorted(x for x in zip(windows, accuracies, strict=True) if x[1] > _LEAST_ACCURACY)
    if not points:
        return None
    seconds = np.linspace(points[0][0], points[-1][0], _POINTS)
    between = np.interp(seconds, *np.transpose(points))
    return float(np.min(seconds * list(map(expected_steps, between))))


def expected_steps(accuracy: float) -> float:
    """Return the expected number of decisions that a gain control needs to follow a switch.

    The control goes from favouring the old talker to a comfortable level for the new one. Each
    decision moves it one state up or down, and it has just enough states to stay at a comfortable
    level.
    """
    p = min(accuracy, 1 - 1e-9)
    log_odds = np.log(p / (1 - p))
    states = np.arange(_LEAST_STATES, _LEAST_STATES + 10 + int(20 / log_odds))
    # The control stays at or above this state for the share _CONFIDENCE of the time.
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
    """Return how many frames after a switch a sliding window starts to pick the new source.

    The window has `length` frames, and must keep picking that source for `hold` frames in a row.
    Return None if it never does.

    `before` and `after` are the two sides of the switch. Each is (3, rows, frames), and holds the
    decoded signal, the newly attended source and the previously attended source.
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
