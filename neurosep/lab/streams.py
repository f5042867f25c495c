"""Lab Streaming Layer: EEG or a side comes in, and attention goes out."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as NoAnswer

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.inputs import listed
from neurosep.lab.clock import LONGEST_WAIT_SECONDS, Placer, SoundClock

_SEARCH_SECONDS = 1.5  # LSL needs about a second to hear from every stream
_SEARCHES = 3  # as a stream may be starting along with us
_ANSWER_SECONDS = 2
_BUFFER_SECONDS = 30  # anything older is of no use for steering
_RATE_SLACK = 0.1  # far more than a clock's error
_MOST_AT_ONCE = 4096  # samples


def find_streams() -> list[pylsl.StreamInfo]:
    return sorted(pylsl.resolve_streams(_SEARCH_SECONDS), key=describe_stream)


def describe_stream(info: pylsl.StreamInfo) -> str:
    rate = f"{info.nominal_srate():g} Hz" if info.nominal_srate() else "no fixed rate"
    parts = [info.type(), f"{info.channel_count()} channel(s)", rate, f"on {info.hostname()}"]
    identity = [f"source_id {info.source_id()}"] if info.source_id() else []
    return f"lsl:{info.name()} ({', '.join(filter(None, parts + identity))})"


def find_stream(name: str) -> pylsl.StreamInfo:
    """By its name, its source_id, or name@host."""

    def is_called(info: pylsl.StreamInfo) -> bool:
        names = info.name(), info.source_id(), f"{info.name()}@{info.hostname()}"
        return name.casefold() in map(str.casefold, names)

    for _ in range(_SEARCHES):
        there = find_streams()
        if found := list(filter(is_called, there)):
            break
    if not found:
        others = listed(list(map(describe_stream, there))) or "none"
        raise InputError(f"there is no such stream; the streams are: {others}")
    if len(found) > 1:
        which = listed(list(map(describe_stream, found)))
        raise InputError(f"several streams match; give a source_id, or NAME@HOST: {which}")
    if found[0].channel_format() == pylsl.cf_string:
        raise InputError("it carries text, such as markers, and not a signal")
    return found[0]


class Receiver:
    """A stream of numbers. If it is lost, its like from the same computer takes its place."""

    def __init__(self, info: pylsl.StreamInfo) -> None:
        try:
            self._inlet, self._info = _connect(info)
        except (LostError, NoAnswer):
            raise InputError("the stream does not answer; is a firewall in the way?") from None
        self.rate = float(info.nominal_srate())  # 0 if it has none
        self.channels = int(info.channel_count())
        self.names = _labels(self._info)
        self._is_lost = False
        self._last_heard = time.perf_counter()
        self._search: pylsl.ContinuousResolver | None = None

    def pull(self) -> tuple[Floats, Floats]:
        """The new (samples, channels), and their times by `time.perf_counter`."""
        samples, times = np.zeros((0, self.channels), np.float32), np.zeros(0)
        try:
            correction = self._inlet.time_correction(_ANSWER_SECONDS) - _lsl_ahead()
            samples, stamps = self._inlet.pull_chunk(0.0, _MOST_AT_ONCE, as_numpy=True)
            times = stamps + correction
        except (LostError, NoAnswer):
            self._is_lost = True
        if len(times):
            self._last_heard, self._search = time.perf_counter(), None
        elif self._is_lost or time.perf_counter() - self._last_heard > LONGEST_WAIT_SECONDS:
            self._look_again()
        with np.errstate(over="ignore"):
            return samples.astype(np.float32), times

    def _look_again(self) -> None:
        self._search = self._search or pylsl.ContinuousResolver(forget_after=2)
        found = [info for info in self._search.results() if _kind(info) == _kind(self._info)]
        if not self._is_lost:  # it may only have paused
            found = [info for info in found if info.uid() != self._info.uid()]
        if len(found) != 1:
            return
        with suppress(LostError, NoAnswer):
            inlet, info = _connect(found[0])
            if _labels(info) == self.names:
                self._inlet, self._info, self._is_lost = inlet, info, False
        self._search = None


class StreamFeed:
    """A stream as a signal at `rate`, on the sound's clock."""

    def __init__(self, receiver: Receiver, rate: float, clock: SoundClock) -> None:
        self._receiver = receiver
        self._clock = clock
        self._placer = Placer(rate, receiver.channels)
        self._has_own_stamps = False
        self._samples, self._seconds = 0, 0.0  # between stamps that have no gap between them
        self._last_time = -np.inf

    @property
    def warnings(self) -> list[str]:
        found = []
        if self._has_own_stamps:
            found.append("the stream's time stamps are not LSL's, so its arrival was timed instead")
        stated = self._placer.rate
        if self._seconds > 2 and abs(self._samples / self._seconds / stated - 1) > _RATE_SLACK:
            came = self._samples / self._seconds
            found.append(f"the stream is said to be at {stated:g} Hz, but came at {came:.0f} Hz")
        return found

    def take(self, seconds: float) -> Floats:
        placed = []
        while self._clock.is_running:
            samples, times = self._receiver.pull()
            if len(times):
                times = self._sane(times)
                self._count(times)
                placed.append(self._placer.place(samples, times - self._clock.origin))
            if len(times) < _MOST_AT_ONCE:
                break
        return np.concatenate([*placed, self._placer.give_up_until(seconds - LONGEST_WAIT_SECONDS)])

    def _count(self, times: Floats) -> None:
        steps = np.diff(times, prepend=self._last_time)
        steps = steps[np.abs(steps) < LONGEST_WAIT_SECONDS]
        self._samples += len(steps)
        self._seconds += float(steps.sum())
        self._last_time = times[-1]

    def _sane(self, times: Floats) -> Floats:
        """Some programs stamp by the calendar, or from 0."""
        now = time.perf_counter()
        ages = now - times
        if np.all((ages > -1) & (ages < 2 * _BUFFER_SECONDS)):
            return times
        self._has_own_stamps = True
        return now - np.arange(len(times))[::-1] / self._placer.rate


class Publisher:
    """Each source's probability, as the stream `neurosep`."""

    def __init__(self, names: Sequence[str]) -> None:
        info = pylsl.StreamInfo("neurosep", "Attention", len(names), source_id="neurosep")
        info.set_channel_labels(list(names))
        self._outlet = pylsl.StreamOutlet(info)
        self._channels = len(names)

    def push(self, probabilities: Floats, when: float) -> None:
        """`when` is by `time.perf_counter`. Sources that have not been found get 0."""
        sample = np.pad(probabilities, (0, self._channels - len(probabilities)))
        self._outlet.push_sample(sample.tolist(), when + _lsl_ahead())


def _connect(found: pylsl.StreamInfo) -> tuple[pylsl.StreamInlet, pylsl.StreamInfo]:
    """liblsl's own recovery needs a source_id, and would hide a change of channels."""
    inlet = pylsl.StreamInlet(found, _BUFFER_SECONDS, recover=False)
    info = inlet.info(_ANSWER_SECONDS)
    inlet.open_stream(_ANSWER_SECONDS)
    inlet.time_correction(_ANSWER_SECONDS)  # only the first one takes time
    return inlet, info


def _labels(info: pylsl.StreamInfo) -> list[str] | None:
    """pylsl's own function prints to stdout if some are missing."""
    labels = []
    channel = info.desc().child("channels").child("channel")
    while not channel.empty():
        labels.append(channel.child_value("label") or channel.child_value("name"))
        channel = channel.next_sibling("channel")
    if not any(labels):
        return None
    labels += [""] * info.channel_count()
    return [label or f"#{n}" for n, label in enumerate(labels[: info.channel_count()], 1)]


def _kind(info: pylsl.StreamInfo) -> tuple[object, ...]:
    return info.name(), info.hostname(), info.channel_count(), info.nominal_srate()


def _lsl_ahead() -> float:
    """The seconds by which LSL's clock is ahead of `time.perf_counter`."""
    before, lsl, after = time.perf_counter(), pylsl.local_clock(), time.perf_counter()
    return float(lsl - (before + after) / 2)
