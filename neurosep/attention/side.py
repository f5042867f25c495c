"""Side information, and its place on the mixture's time line."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates, uniform_filter1d

from neurosep import limits
from neurosep.arrays import Flags, Floats, as_rows, standardised
from neurosep.decoding.model import Refit
from neurosep.decoding.response import Response
from neurosep.errors import InputError, Message, Parameter

# Framing and filtering shorten a side by a window or so; more than this is another recording.
_SLACK_SECONDS, _SLACK_FRAMES = 0.25, 2
_SPLINE_FRAMES = 12  # A frame this far away changes a cubic spline by under a millionth.


class Timing(NamedTuple):
    """How a side's clock departs from what was stated."""

    offset: float = 0.0  # seconds by which it is late, at the mixture's start
    drift: float = 0.0  # and by which it falls further behind, in each second


class Shares(NamedTuple):
    """The attended source's share of the mixture's power, as a guide track suggests it."""

    values: Floats  # (bands, frames), at the side's rate
    hz: Floats  # (bands,)


class Side(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float
    start: float = 0.0  # the time in the side at which the mixture starts
    refit: Refit | None = None
    response: Response | None = None  # as its decoder measured it
    timing: Timing = Timing()
    missing: Flags | None = None  # (frames,) that were NaN, and now hold each row's median
    shares: Shares | None = None  # if it was made from audio

    @property
    def matched(self) -> tuple[str, ...]:
        """The features for which its last rows are a matched filter's output, if any are."""
        return self.response.matched if self.response else ()

    def estimates(self) -> "Side":
        """Return the side without its matched rows. The rest rise and fall with the source."""
        if not (self.response and self.matched):
            return self
        kept, refit = slice(-len(self.matched)), self.refit
        return self._replace(
            rows=self.rows[kept],
            refit=refit and (lambda targets, times: refit(targets, times)[kept]),
            response=self.response.of_estimates(),
        )

    def own_times(self, times: Floats) -> Floats:
        """From seconds in the mixture to seconds in the side."""
        return self.start + self.timing.offset + (1 + self.timing.drift) * times

    def covers(self, times: Floats) -> Flags:
        """Flag the times in the mixture at which the side has a value."""
        places = self.own_times(times) * self.rate
        is_within = (places >= -1) & (places <= self.rows.shape[1])
        if self.missing is None:
            return is_within
        return is_within & ~self.missing.take(np.rint(places).astype(int), mode="clip")

    def warnings(self) -> list[str]:
        if self.missing is None:
            return []
        seconds = self.missing.sum() / self.rate
        return [f"{seconds:.1f} s of the side are NaN or empty, and give no evidence"]

    def at(self, times: Floats) -> Floats:
        """The rows at evenly spaced times in the mixture, averaged first so as not to alias."""
        places = self.own_times(times) * self.rate
        width = 2 * int((places[1] - places[0]) / 2) + 1
        reach = width + _SPLINE_FRAMES
        first = min(max(0, int(places[0]) - reach), self.rows.shape[1] - 1)
        nearby = self.rows[:, first : max(0, int(places[-1])) + reach + 1].astype(np.float64)
        smooth = uniform_filter1d(nearby, width, mode="nearest")
        # Between frames as far apart as ours, straight lines would weaken the fast rates.
        order = 3 if width == 1 else 1
        inside = np.clip(places - first, 0, smooth.shape[1] - 1)
        return np.array(
            [map_coordinates(row, [inside], order=order, mode="nearest") for row in smooth]
        )

    def as_one_row(self) -> "Side":
        """The rows of a source rise and fall with it, so their sum is like its envelope."""
        side = self.estimates()
        if len(side.rows) == 1:
            return side
        return side._replace(rows=np.atleast_2d(sum(map(standardised, side.rows))))


def place_side(
    values: np.ndarray,
    duration: float,
    rate: float | None = None,
    start: float | None = None,
    response: Response | None = None,
) -> Side:
    """Check a side against a mixture of this duration. With no rate, it spans the mixture.

    NaN or infinity marks a frame as missing.
    """
    rows = as_rows(values, "the side")
    given_rows = len(rows)
    limits.check("side rows", given_rows)
    rows = rows[np.isfinite(rows).any(axis=1)]
    missing = np.asarray(~np.isfinite(rows).all(axis=0))
    if not rows.size or missing.all():
        raise InputError("every frame of the side has NaN or infinity; check how it was made")
    if missing.any():
        rows = np.where(missing, np.median(rows[:, ~missing], axis=1, keepdims=True), rows)
    if rate is None and start is not None:
        raise InputError("a start time needs the side's rate; give ", Parameter("side_rate"))
    rate = rows.shape[1] / duration if rate is None else rate
    if not (0 < rate < np.inf and 0 <= (start or 0) < np.inf):
        raise InputError("the side's rate must be above 0, and its start 0 or more")
    _check_duration(rows.shape[1], rate, start, duration)
    first = round((start or 0) * rate)
    heard = rows[:, first : first + round(duration * rate) + 1]
    varies = (heard != heard[:, :1]).any(axis=1)
    if not varies.any():
        raise InputError("the side is constant, so it cannot point at a source")
    matched = response.matched if response else ()
    if matched:
        if not len(matched) < given_rows == len(rows):
            raise InputError("the side lacks rows that its decoder gives; give its whole output")
        varies[:] = True  # Each row is known by its place.
    rows = rows[varies].astype(np.float64, copy=False)
    rows /= np.abs(rows).max()
    gaps = missing if missing.any() else None
    return Side(rows, rate, start or 0.0, response=response, missing=gaps)


def _check_duration(frames: int, rate: float, start: float | None, duration: float) -> None:
    spare = frames / rate - (start or 0) - duration
    slack = min(max(_SLACK_SECONDS, _SLACK_FRAMES / rate), duration / 4)
    if spare < -slack or (spare > slack and start is None):
        after = f", {frames / rate - start:.2f} s of it after the start" if start else ""
        remedy = Message(", or say with ", Parameter("side_start"), " where the mixture starts")
        raise InputError(
            f"the side lasts {frames / rate:.2f} s at {rate:g} Hz{after}, but the mixture lasts "
            f"{duration:.2f} s; check ",
            Parameter("side_rate"),
            remedy if spare > 0 else "",
        )
