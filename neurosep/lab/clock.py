"""Keep time by the sound's samples, and align a stream's samples to them by their time stamps."""

from collections import deque

import numpy as np

from neurosep.arrays import Floats

_BLOCKS_KEPT = 256  # These last a second or so, in which a device drifts by microseconds.
_JUMP_SECONDS = 0.25  # Time stamps that are off by less than this may only be jittering.
_SLIP_SECONDS = 0.002  # A stream may drift by this much before it is corrected.
LONGEST_WAIT_SECONDS = 2  # A sample that is later than this counts as lost.


class SoundClock:
    """A SoundClock relates this computer's `time.perf_counter` to seconds of sound."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        # one estimate for each recent block
        self._origins: deque[float] = deque(maxlen=_BLOCKS_KEPT)

    @property
    def is_running(self) -> bool:
        """Say whether the first block of sound has been timed."""
        return bool(self._origins)

    @property
    def origin(self) -> float:
        """Return the time, by `time.perf_counter`, at which the sound began.

        The earliest recent estimate is used, as a callback can come late but never early.
        """
        return min(self._origins)

    def note(self, sample: int, time: float) -> None:
        """Record that this sample of the sound fell at this time, by `time.perf_counter`."""
        self._origins.append(time - sample / self._rate)


class Placer:
    """A Placer turns time-stamped samples into a signal at exactly `rate` Hz.

    The signal starts with the sound. Where the stamps jump, samples were lost, and NaN takes their
    place. Where the stamps drift, a sample is repeated or left out.
    """

    def __init__(self, rate: float, channels: int) -> None:
        self.rate = rate
        self._channels = channels
        self._placed = 0
        self._is_in_step = False
        # These say how many samples too early each of the latest samples was placed.
        self._errors: list[Floats] = []
        self._slip = 0  # samples still to be repeated or, if negative, left out

    def place(self, samples: Floats, times: Floats) -> Floats:
        """Take the stream's next (samples, channels), and return the next part of the signal.

        `times` gives each sample's time, in seconds of sound.
        """
        jumps = np.flatnonzero(np.abs(np.diff(times) - 1 / self.rate) > _JUMP_SECONDS) + 1
        runs = zip(np.split(samples, jumps), np.split(times, jumps), strict=True)
        return np.concatenate([self._place_run(*run) for run in runs])

    def give_up_until(self, time: float) -> Floats:
        """Return (samples, channels) of NaN for all that is still missing up to this time."""
        lost = self._holes(int(time * self.rate) - self._placed)
        self._placed += len(lost)
        self._is_in_step &= not len(lost)
        return lost

    def _place_run(self, samples: Floats, times: Floats) -> Floats:
        errors = times * self.rate - self._placed - np.arange(len(samples), dtype=float)
        error = round(float(np.median(errors)))
        if self._is_in_step and abs(error) <= max(_JUMP_SECONDS * self.rate, 1):
            placed = self._slipped(samples, errors)
        else:
            placed = np.concatenate([self._holes(error), samples[max(-error, 0) :]])
            self._is_in_step, self._errors, self._slip = bool(len(placed)), [], 0
        self._placed += len(placed)
        return placed

    def _slipped(self, samples: Floats, errors: Floats) -> Floats:
        """Repeat or leave out samples to correct the drift.

        The drift is the median of one second's errors, because single time stamps jitter.
        """
        self._errors.append(errors - self._slip)
        if sum(map(len, self._errors)) >= self.rate:
            drift = float(np.median(np.concatenate(self._errors)))
            self._slip += round(drift) if abs(drift) > max(_SLIP_SECONDS * self.rate, 0.75) else 0
            self._errors = []
        change = max(self._slip, -len(samples))
        self._slip -= change
        return samples[np.linspace(0, len(samples) - 1, len(samples) + change).round().astype(int)]

    def _holes(self, count: int) -> Floats:
        return np.full((max(count, 0), self._channels), np.nan, np.float32)
