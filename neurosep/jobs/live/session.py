"""Run a session in real time, at the pace of the sound.

The driver's thread only filters blocks, and hands them over in queues. The calling thread does all
the work that may have to wait: the disk, the streams and the terminal.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.results.sessions import Arrival, Recorder
from neurosep.jobs.live.experiment import MarkerLog
from neurosep.jobs.live.results import LiveResults, with_unknown
from neurosep.jobs.live.signals import LiveSignal
from neurosep.jobs.live.sounds import Sound
from neurosep.lab.clock import SoundClock
from neurosep.lab.pacing import Block, Driver
from neurosep.live.engine import Live, LiveBlock
from neurosep.live.steering import Decision
from neurosep.threads import drained

if TYPE_CHECKING:
    from neurosep.lab.publisher import Publisher

_ROUND_SECONDS = 0.03  # The streams and the queues are polled at this interval.
_SAVING_SECONDS = 0.5  # A crash can lose at most this much of the recording.
_AHEAD_SECONDS = 5  # This much of a file is read ahead into memory.
_STALLED_SECONDS = 5  # After this long without a block, the device counts as gone.
_MOST_PERCENT = 1000


class Status(NamedTuple):
    """A Status holds what the operator is shown while a session runs."""

    seconds: float
    attention: dict[str, float]  # empty while the mixture is played
    heard_db: float  # the mixture's peak, in dB relative to full scale
    played_db: float
    usable: int  # the number of the signal's channels that are usable
    channels: int
    dropouts: int
    mode: str | None  # the mode of steering, or None before the first decision
    warnings: list[str]  # all the warnings so far


class Wiring(NamedTuple):
    """A Wiring holds all the parts that a session connects."""

    live: Live
    sound: Sound
    signal: LiveSignal
    markers: MarkerLog
    driver: Driver
    block: int  # the number of samples that the driver asks for at a time
    clock: SoundClock
    results: LiveResults
    recorder: Recorder | None
    publisher: "Publisher"
    is_played: bool


class RunningSession:
    """A RunningSession moves sound, signal and markers through `Live`, and saves the results."""

    def __init__(self, wiring: Wiring, show: Callable[[Status], None]) -> None:
        self._wiring = wiring
        self._show = show
        self._unread = wiring.sound.blocks(wiring.block) if wiring.sound.files else iter(())
        self._ahead: deque[Floats] = deque()
        self._filtered: deque[tuple[Floats, ...]] = deque()  # the inputs, and then a LiveBlock
        self._silence = np.zeros((0, wiring.sound.channels), np.float32)
        self._samples = 0
        self._latest: Decision | None = None
        self._peaks = np.zeros(2)
        # This histogram counts blocks by the percentage of their duration that filtering took.
        self._loads = np.zeros(_MOST_PERCENT + 1, int)
        self.dropouts = 0

    @property
    def block_load(self) -> float:
        """Return the share of a block's duration within which 99.9% of the blocks were filtered."""
        done = np.cumsum(self._loads)
        return int(np.searchsorted(done, 0.999 * done[-1])) / 100

    def run(self, stop: Event) -> str | None:
        """Run until the sound ends or `stop` is set. Return the reason if the device failed."""
        wiring = self._wiring
        self._read_ahead()
        try:
            wiring.driver.start(self._on_block)
        except InputError as error:
            return str(error)
        saved = moved = time.perf_counter()
        samples = 0
        while samples < wiring.sound.samples and not stop.wait(_ROUND_SECONDS):
            now = time.perf_counter()
            if self._samples > samples:
                samples, moved = self._samples, now
            elif not wiring.driver.is_running or now - moved > _STALLED_SECONDS:
                return (
                    "The session ended early, because the sound stopped after "
                    f"{samples / wiring.sound.rate:.1f} s."
                )
            self._hear(samples / wiring.sound.rate)
            self._pass_on_decisions()
            self._read_ahead()
            if now - saved > _SAVING_SECONDS:
                self._save()
                self._show(self._status())
                saved = now
        return None

    def finish(self) -> None:
        """Save all that is left, and close `Live`. The driver must have been closed first."""
        # Drop the reader here, or a resampler inside it would outlive its library.
        self._unread = iter(())
        self._hear(self._samples / self._wiring.sound.rate)
        self._save()
        self._wiring.results.flush()
        self._wiring.live.close()
        self._pass_on_decisions()
        self._save()

    def _on_block(self, block: Block) -> Floats:
        """Steer one block, and return the sound to play. This runs in the driver's thread."""
        began = time.perf_counter()
        live, sound = self._wiring.live, self._wiring.sound
        left = sound.samples - self._samples
        is_starved = block.inputs is None and not self._ahead
        if left <= 0 or is_starved:
            self.dropouts += left > 0
            return self._silence
        self.dropouts += block.is_late
        inputs = self._ahead.popleft() if block.inputs is None else block.inputs[:left]
        # What is played now came in `delay` samples ago.
        self._wiring.clock.note(self._samples - live.delay * self._wiring.is_played, block.time)
        outputs = outputs_of(live, inputs, sound.channels)
        self._filtered.append((inputs, *outputs))
        self._samples += len(inputs)
        load = (time.perf_counter() - began) * sound.rate / self._wiring.block
        self._loads[min(math.ceil(100 * load), _MOST_PERCENT)] += 1
        return outputs.played

    def _read_ahead(self) -> None:
        wanted = _AHEAD_SECONDS * self._wiring.sound.rate // self._wiring.block
        for inputs in islice(self._unread, max(wanted - len(self._ahead), 0)):
            self._ahead.append(inputs)

    def _hear(self, seconds: float) -> None:
        signal, recorder = self._wiring.signal, self._wiring.recorder
        frames = signal.feed.take(seconds + _ROUND_SECONDS)
        if recorder:
            frames = frames.astype(np.float32)  # A replay will read them as float32.
            recorder.add_signal(frames)
        self._wiring.live.hear(frames[:, signal.picks])
        for marker in self._wiring.markers.pass_on(self._wiring.live, seconds):
            if recorder:
                recorder.add_marker(marker)

    def _pass_on_decisions(self) -> None:
        wiring, rate = self._wiring, self._wiring.sound.rate
        decisions, applied = wiring.results.take_decisions()
        for row in applied:
            when = wiring.clock.origin + (row.sample - wiring.live.delay) / rate
            wiring.publisher.push(with_unknown(row.probabilities), when)
        for each in decisions:
            self._latest = each
            if wiring.recorder:
                arrival = Arrival(each.sample / rate, each.arrived, each.markers, each.late / rate)
                wiring.recorder.add_arrival(arrival)

    def _save(self) -> None:
        wiring = self._wiring
        if blocks := drained(self._filtered):
            inputs, target, residual, played = map(np.concatenate, zip(*blocks, strict=True))
            self._peaks = np.array([np.abs(target + residual).max(), np.abs(played).max()])
            if wiring.recorder:
                wiring.recorder.add_sound(np.nan_to_num(inputs, posinf=0, neginf=0))
            wiring.results.write(LiveBlock(target, residual, played))
        if wiring.recorder:
            wiring.recorder.flush()

    def _status(self) -> Status:
        live, latest = self._wiring.live, self._latest
        heard_db, played_db = 20 * np.log10(np.maximum(self._peaks, 1e-5))
        return Status(
            self._samples / self._wiring.sound.rate,
            live.attention if live.timetable.latest.is_steered else {},
            heard_db,
            played_db,
            latest.usable if latest else 0,
            len(self._wiring.signal.picks),
            self.dropouts,
            latest.mode if latest else None,
            [*self._wiring.signal.feed.warnings, *self._wiring.markers.warnings],
        )


def outputs_of(live: Live, inputs: Floats, channels: int) -> LiveBlock:
    """Steer (samples, inputs), whose columns are the mixture's channels and then each stem's."""
    mixture, *stems = inputs.reshape(len(inputs), -1, channels).swapaxes(0, 1)
    return live.outputs(mixture, stems)
