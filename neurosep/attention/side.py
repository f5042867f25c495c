"""Side information, and its place on the mixture's time line."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep import limits
from neurosep.arrays import Floats, as_rows, require_finite
from neurosep.errors import InputError

# Framing and filtering shorten a side by a window or so; more than this is another recording.
_SLACK_SECONDS, _SLACK_FRAMES = 0.25, 2

# Given (rows, frames) targets and their times, fit the decoder again and decode at those times.
Refit = Callable[[Floats, Floats], Floats]


class Side(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float
    start: float = 0.0  # the time in the side at which the mixture starts
    refit: Refit | None = None

    def at(self, times: Floats) -> Floats:
        """The rows at evenly spaced times in the mixture, averaged first so as not to alias."""
        places = (times + self.start) * self.rate
        width = 2 * round((places[1] - places[0]) / 2) + 1
        first = min(max(0, int(places[0]) - width), self.rows.shape[1] - 1)
        nearby = self.rows[:, first : int(places[-1]) + width + 1].astype(np.float64)
        smooth = uniform_filter1d(nearby, width, mode="nearest")
        return np.array([np.interp(places - first, np.arange(len(row)), row) for row in smooth])


def place_side(
    values: np.ndarray, duration: float, rate: float | None = None, start: float | None = None
) -> Side:
    """Check a side against a mixture of this duration. With no rate, it spans the mixture."""
    rows = as_rows(values, "the side")
    limits.check("side rows", len(rows))
    require_finite(rows, "the side")
    if rate is None and start is not None:
        raise InputError("a start time needs the side's rate; give --side-rate")
    rate = rows.shape[1] / duration if rate is None else rate
    if not (0 < rate < np.inf and 0 <= (start or 0) < np.inf):
        raise InputError("the side's rate must be above 0, and its start 0 or more")
    _check_duration(rows.shape[1], rate, start, duration)
    first = round((start or 0) * rate)
    heard = rows[:, first : first + round(duration * rate) + 1]
    varies = (heard != heard[:, :1]).any(axis=1)
    if not varies.any():
        raise InputError("the side is constant, so it cannot point at a source")
    rows = rows[varies].astype(np.float64, copy=False)
    rows /= np.abs(rows).max()
    return Side(rows, rate, start or 0.0)


def _check_duration(frames: int, rate: float, start: float | None, duration: float) -> None:
    spare = frames / rate - (start or 0) - duration
    slack = min(max(_SLACK_SECONDS, _SLACK_FRAMES / rate), duration / 4)
    if spare < -slack or (spare > slack and start is None):
        after = f", {frames / rate - start:.2f} s of it after the start" if start else ""
        remedy = ", or say with --side-start where the mixture starts" if spare > 0 else ""
        raise InputError(
            f"the side lasts {frames / rate:.2f} s at {rate:g} Hz{after}, but the mixture lasts "
            f"{duration:.2f} s; check --side-rate{remedy}"
        )
