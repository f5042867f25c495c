"""Feeds put a stream's samples or markers on the sound's clock."""

import time

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.files.text import as_text
from neurosep.lab.clock import LONGEST_WAIT_SECONDS, Placer, SoundClock
from neurosep.lab.receiver import BUFFER_SECONDS, MOST_AT_ONCE, Receiver
from neurosep.study.markers import EventMarker

_RATE_SLACK = 0.1  # A rate that is off by this share is far beyond a clock's error.


class StreamFeed:
    """A StreamFeed delivers an LSL stream as a signal at `rate` Hz, on the sound's clock."""

    def __init__(self, receiver: Receiver, rate: float, clock: SoundClock) -> None:
        self._receiver = receiver
        self._clock = clock
        self._placer = Placer(rate, receiver.channels)
        self._has_own_stamps = False
        # These are counted outside gaps, to measure the stream's true rate.
        self._samples, self._seconds = 0, 0.0
        self._last_time = -np.inf

    @property
    def warnings(self) -> list[str]:
        """List what has gone wrong so far."""
        found = list(self._receiver.warnings)
        if self._has_own_stamps:
            found.append(
                "The stream's time stamps are not on LSL's clock, so its arrival was timed "
                "instead. Leave the stamps out, or take them from pylsl.local_clock()."
            )
        stated = self._placer.rate
        if self._seconds > 2 and abs(self._samples / self._seconds / stated - 1) > _RATE_SLACK:
            came = self._samples / self._seconds
            found.append(
                f"The stream is said to be at {stated:g} Hz, but came at {came:.0f} Hz. Check the "
                "sampling rate that was given for it."
            )
        return found

    def take(self, seconds: float) -> Floats:
        """Return the (samples, channels) that have come since the last call.

        `seconds` is the present time in the sound. Samples that are long overdue by then become
        NaN.
        """
        placed = []
        while self._clock.is_running:
            samples, times = self._receiver.pull()
            if len(times):
                times = self._sane(times)
                self._count(times)
                with np.errstate(over="ignore"):
                    samples = samples.astype(np.float32)
                placed.append(self._placer.place(samples, times - self._clock.origin))
            if len(times) < MOST_AT_ONCE:
                break
        return np.concatenate([*placed, self._placer.give_up_until(seconds - LONGEST_WAIT_SECONDS)])

    def _count(self, times: Floats) -> None:
        steps = np.diff(times, prepend=self._last_time)
        steps = steps[np.abs(steps) < LONGEST_WAIT_SECONDS]
        self._samples += len(steps)
        self._seconds += float(steps.sum())
        self._last_time = times[-1]

    def _sane(self, times: Floats) -> Floats:
        """Return the time stamps if they are plausible, and otherwise the times of arrival.

        Some programs stamp their samples with the calendar time, or count from 0.
        """
        now = time.perf_counter()
        ages = now - times
        if np.all((ages > -1) & (ages < 2 * BUFFER_SECONDS)):
            return times
        self._has_own_stamps = True
        return now - np.arange(len(times))[::-1] / self._placer.rate


class MarkerFeed:
    """A MarkerFeed delivers a stream's markers as text. A marker may come before its onset."""

    def __init__(self, receiver: Receiver, clock: SoundClock) -> None:
        self._receiver = receiver
        self._clock = clock
        self._opened = time.perf_counter()
        self._has_own_stamps = False

    @property
    def warnings(self) -> list[str]:
        """List what has gone wrong so far."""
        late = (
            "The markers' time stamps are not on LSL's clock, so each was timed by its arrival. "
            "Leave the stamps out, or take them from pylsl.local_clock()."
        )
        return self._receiver.warnings + [late] * self._has_own_stamps

    def take(self, seconds: float) -> list[EventMarker]:
        """Return the markers that have come since the last call."""
        if not self._clock.is_running:
            return []
        samples, times = self._receiver.pull()
        now = time.perf_counter()
        latest = now + 3600 * limits.LIMITS["hours of audio"]
        is_sane = (times > self._opened - BUFFER_SECONDS) & (times < latest)
        self._has_own_stamps |= not is_sane.all()
        onsets = np.where(is_sane, times, now) - self._clock.origin
        texts = (" ".join(map(_as_word, row)) for row in samples)
        return list(map(EventMarker, onsets.round(4).tolist(), texts))


def _as_word(value: bytes | float) -> str:
    return as_text(value) if isinstance(value, bytes) else f"{value:.15g}"
