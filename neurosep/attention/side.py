"""Validate side information, and place it on the mixture's time line.

Side information, or a side for short, is a signal that rises and falls with the attended source.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates, uniform_filter1d

from neurosep import limits
from neurosep.arrays import Flags, Floats, as_rows, standardised
from neurosep.decoding.model import Refit
from neurosep.decoding.response import Response
from neurosep.errors import InputError, Message, Parameter

# Framing and filtering shorten a side by about one window. A larger difference in length means that
# the side belongs to another recording.
_SLACK_SECONDS, _SLACK_FRAMES = 0.25, 2
_SPLINE_FRAMES = 12  # A frame this far away changes a cubic spline by under a millionth.


class Timing(NamedTuple):
    """A Timing says how far the side's clock departs from the stated start and rate."""

    offset: float = 0.0  # the seconds by which the side is late at the mixture's start
    drift: float = 0.0  # the seconds by which the side falls further behind in each second


class Shares(NamedTuple):
    """Shares holds the attended source's share of the mixture's power, from a guide track."""

    values: Floats  # (bands, frames), at the side's rate
    hz: Floats  # (bands,)


class Side(NamedTuple):
    """A Side holds rows of side information, and says how they line up with the mixture."""

    rows: Floats  # (rows, frames)
    rate: float
    start: float = 0.0  # the time in the side at which the mixture starts
    refit: Refit | None = None
    response: Response | None = None  # as measured when the side's decoder was trained
    timing: Timing = Timing()
    # (frames,): True for frames that were NaN, and were filled with each row's median
    missing: Flags | None = None
    shares: Shares | None = None  # only if the side was made from a guide track
    is_guide_track: bool = False

    @property
    def matched(self) -> tuple[str, ...]:
        """The features for which the last rows hold a matched filter's output, if any."""
        return self.response.matched if self.response else ()

    def estimates(self) -> "Side":
        """Return the side without its matched rows. The other rows follow the source's level."""
        if not (self.response and self.matched):
            return self
        kept, refit = slice(-len(self.matched)), self.refit
        return self._replace(
            rows=self.rows[kept],
            refit=refit and (lambda targets, times: refit(targets, times)[kept]),
            response=self.response.of_estimates(),
        )

    def own_times(self, times: Floats) -> Floats:
        """Convert times in the mixture to times in the side, both in seconds."""
        return self.start + self.timing.offset + (1 + self.timing.drift) * times

    def covers(self, times: Floats) -> Flags:
        """Flag the times in the mixture at which the side has a value."""
        places = self.own_times(times) * self.rate
        is_within = (places >= -1) & (places <= self.rows.shape[1])
        if self.missing is None:
            return is_within
        return is_within & ~self.missing.take(np.rint(places).astype(int), mode="clip")

    def warnings(self) -> list[str]:
        """Return a warning if any frames of the side are missing."""
        if self.missing is None:
            return []
        seconds = self.missing.sum() / self.rate
        if not self.is_guide_track:
            return [
                f"The side information is NaN or empty for {seconds:.1f} s. Those frames give no "
                "evidence."
            ]
        if seconds < 1:  # Two recordings never start together, and attention goes by the second.
            return []
        return [
            f"The guide track starts later or ends sooner than the mixture, which leaves "
            f"{seconds:.1f} s without evidence. Listen to the target in that part."
        ]

    def at(self, times: Floats) -> Floats:
        """Return the side's (rows, times) values at evenly spaced times in the mixture.

        The rows are smoothed first, to prevent aliasing.
        """
        places = self.own_times(times) * self.rate
        width = 2 * int((places[1] - places[0]) / 2) + 1
        reach = width + _SPLINE_FRAMES
        first = min(max(0, int(places[0]) - reach), self.rows.shape[1] - 1)
        nearby = self.rows[:, first : max(0, int(places[-1])) + reach + 1].astype(np.float64)
        smooth = uniform_filter1d(nearby, width, mode="nearest")
        # If the side's rate is close to our frame rate or lower, linear interpolation would weaken
        # the fast modulations.
        order = 3 if width == 1 else 1
        inside = np.clip(places - first, 0, smooth.shape[1] - 1)
        return np.array(
            [map_coordinates(row, [inside], order=order, mode="nearest") for row in smooth]
        )

    def as_one_row(self) -> "Side":
        """Return the side with its standardised rows summed, leaving out any matched rows.

        Each row rises and falls with the source, so the sum resembles the source's envelope.
        """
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
    """Check side information against a mixture of `duration` seconds, and return it as a Side.

    `rate` is the side's frame rate in Hz. Without a rate, the side is taken to span the mixture.
    `start` is the time in the side, in seconds, at which the mixture starts. NaN or infinity marks
    a frame as missing.
    """
    rows = as_rows(values, "the side information")
    given_rows = len(rows)
    limits.check("side rows", given_rows)
    rows = rows[np.isfinite(rows).any(axis=1)]
    missing = np.asarray(~np.isfinite(rows).all(axis=0))
    if not rows.size or missing.all():
        raise InputError(
            "Every frame of the side information has NaN or infinity. Check how it was made."
        )
    if missing.any():
        rows = np.where(missing, np.median(rows[:, ~missing], axis=1, keepdims=True), rows)
    if rate is None and start is not None:
        raise InputError(
            "A start time needs the rate of the side information, so give ",
            Parameter("side_rate"),
            " too.",
        )
    rate = rows.shape[1] / duration if rate is None else rate
    if not (0 < rate < np.inf and 0 <= (start or 0) < np.inf):
        raise InputError(
            "The rate of the side information must be above 0, and its start time must be 0 or "
            "more. Both must be finite."
        )
    _check_duration(rows.shape[1], rate, start, duration)
    first = round((start or 0) * rate)
    heard = rows[:, first : first + round(duration * rate) + 1]
    varies = (heard != heard[:, :1]).any(axis=1)
    if not varies.any():
        raise InputError(
            "The side information is constant, so it cannot identify a source. "
            "Check how it was made."
        )
    matched = response.matched if response else ()
    if matched:
        if not len(matched) < given_rows == len(rows):
            raise InputError(
                "The side information lacks rows that its decoder produces. "
                "Give the decoder's whole output."
            )
        varies[:] = True  # Matched rows are identified by position, so none may be dropped.
    rows = rows[varies].astype(np.float64, copy=False)
    rows /= np.abs(rows).max()
    gaps = missing if missing.any() else None
    return Side(rows, rate, start or 0.0, response=response, missing=gaps)


def _check_duration(frames: int, rate: float, start: float | None, duration: float) -> None:
    spare = frames / rate - (start or 0) - duration
    slack = min(max(_SLACK_SECONDS, _SLACK_FRAMES / rate), duration / 4)
    if spare < -slack or (spare > slack and start is None):
        after = f", with {frames / rate - start:.2f} s of it after the start" if start else ""
        remedy = Message(", or use ", Parameter("side_start"), " to say where the mixture starts")
        raise InputError(
            f"The side information lasts {frames / rate:.2f} s at {rate:g} Hz{after}, but the "
            f"mixture lasts {duration:.2f} s. Check ",
            Parameter("side_rate"),
            remedy if spare > 0 else "",
            ".",
        )
