"""`Live`: blocks of sound and frames of a side go in, and steered blocks come out."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.decoding.response import Response
from neurosep.errors import InputError, Parameter
from neurosep.live import BOOST_DB, LATENCY_MS, MOST_TALKERS
from neurosep.live.ears import EarGuard
from neurosep.live.layout import Layout
from neurosep.live.modes import ModeSettings
from neurosep.live.path import AudioPath
from neurosep.live.sham import YokedSham
from neurosep.live.steering import Plan, Tick
from neurosep.live.timetable import Timetable
from neurosep.live.worker import Inline, Worker
from neurosep.pipelines.decoder import Decoder
from neurosep.study.labels import EEG, STEERING_MODES
from neurosep.study.markers import EventMarker, check_marker
from neurosep.threads import drained

_LOUDEST = 1e12  # float32 can still hold the squares
_LOWEST_RATE = 8000  # that of a telephone


class LiveBlock(NamedTuple):
    """All three sounds have the shape of the block that came in."""

    target: Floats
    residual: Floats  # The target and the residual add up to the mixture.
    played: Floats


class Live:
    """Steers what a listener hears, block by block. It knows no device, stream or clock.

    Time starts at the first sample of sound, and at the first frame that is heard.

    Parameters
    ----------
    rate : of the sound, in Hz
    channels : of the sound; two or more, unless there are stems
    side_rate : in Hz, if `hear` is given a side
    response : that of the `Decoder` which made the side
    decoder, eeg_rate : instead of those, if `hear` is given EEG, with the decoder's channels
    stems : the names of known streams, which come with each block and are then the sources
    sources : how many talkers there are; by default they are counted
    boost : the most by which the attended source stands out from the rest, in dB
    latency : in milliseconds, from 2 to 60, with a block of `block_size`
    switch_every : the mean seconds between switches of attention; by default it is inferred
    steering : the mode at the start: "eeg", "off" for the mixture, "cue" to follow the
        instruction, or "sham". `mark` can change it. Only "eeg" needs a side or a decoder.
    sham : the times in seconds and the (times, sources) probabilities that a sham repeats
    seed : for a sham that is drawn at random instead. Give each listener their own.
    realtime : True with a sound device. The steering then runs in a process of its own, and
        `process` never waits for it. Otherwise it does, and the same input gives the same output.

    Bad input raises ValueError.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 2,
        *,
        side_rate: float | None = None,
        response: Response | None = None,
        decoder: Decoder | None = None,
        eeg_rate: float | None = None,
        stems: Sequence[str] = (),
        sources: int | None = None,
        boost: float = BOOST_DB,
        latency: float = LATENCY_MS,
        switch_every: float | Literal["never"] | None = None,
        steering: str = EEG,
        sham: tuple[ArrayLike, ArrayLike] | None = None,
        seed: int = 0,
        realtime: bool = False,
    ) -> None:
        if not isinstance(decoder, Decoder | None):
            raise InputError("decoder is a Decoder; make one with Decoder.load")
        if steering not in STEERING_MODES:
            raise InputError(f"steering must be one of {STEERING_MODES}, and not {steering!r}.")
        signal_rate = eeg_rate if decoder else side_rate
        can_decode = bool(decoder) or signal_rate is not None
        if not can_decode and steering != EEG:
            signal_rate = rate if eeg_rate is None else eeg_rate
        if not (signal_rate and 0 < signal_rate < math.inf):
            raise InputError("give a side_rate, or a decoder and an eeg_rate, above 0")
        seconds = math.inf if switch_every == "never" else switch_every
        if isinstance(seconds, str) or not (seconds is None or seconds >= 2):
            raise InputError("switch_every is 2 seconds or more, or 'never'")
        if not (0 <= boost <= 120 and 2 <= latency <= 60 and sources in (None, 2, 3, 4)):
            raise InputError("boost is 0 to 120 dB, latency 2 to 60 ms, and sources 2 to 4")
        check_sound(rate, channels, len(stems))
        model = decoder.model if decoder else None
        if model:
            model.check_rate(signal_rate)
        response = decoder.saved.response if decoder else response
        layout = Layout.of(int(rate), channels, latency)
        if stems:
            layout = layout._replace(look_ahead=0)  # gains need none
        self._stems = list(stems)
        names = self.source_names(len(stems) or sources or MOST_TALKERS)
        modes = ModeSettings(steering, names, sham and _yoked(*sham), seed)
        self._plan = plan = Plan(
            layout, signal_rate, model, response, seconds, len(stems), sources, modes, can_decode
        )
        self._rest_gain = np.float32(10 ** (-boost / 20))

        self._path = AudioPath(layout, plan.inputs)
        self._ears = EarGuard(layout.rate, channels)
        self._samples = 0  # so far
        self._tick = np.zeros((layout.tick, plan.inputs), np.float32)
        self._signal: deque[Floats] = deque()
        self._markers: deque[EventMarker] = deque()
        self._rows = model.channels if model else None
        self.timetable = Timetable(layout, self._path.passing)
        self._slow = (Worker if realtime else Inline)(plan, self.timetable.coming)

    def hear(self, frames: ArrayLike) -> None:
        """The side's next (frames,) or (frames, rows), or the EEG's next (samples, channels).

        Give NaN for any that were lost, so that time stays true. Any thread may call this.
        """
        values = np.array(frames, float, ndmin=1)
        if not values.size:
            return
        rows = values.reshape(len(values), -1).T
        if values.ndim > 2 or len(rows) != (self._rows or len(rows)):
            raise InputError(f"give (frames, {self._rows or 'rows'}), not {values.shape}")
        limits.check("side rows", len(rows))
        self._rows = len(rows)
        self._signal.append(rows)

    def mark(self, value: str, onset: float | None = None) -> None:
        """Take a marker, such as "attend a.wav" or "steering sham". Any thread may call this.

        The marker counts from `onset`, in seconds of sound, or else from now. One that names an
        unknown source or mode raises ValueError, and an unknown source also ends the instruction.
        """
        now = self._samples / self._plan.layout.rate
        self._markers.append(EventMarker(now if onset is None else onset, value))
        check_marker(value, self._plan.modes.names, self._plan.can_decode)

    def process(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> Floats:
        """The next (samples, channels) of the mixture, to as many to play, `delay` samples late.

        Each of the `stems` has the block's shape. Blocks may have any length. Full scale is 1.
        """
        return self.outputs(block, stems).played

    def split(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> tuple[Floats, Floats]:
        """In place of `process`: the target and the residual, which add up to the mixture."""
        return self.outputs(block, stems)[:2]

    def outputs(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> LiveBlock:
        """Do the work of `process`, and return the target and the residual with what is played."""
        inputs, step = self._inputs(block, stems), self._plan.layout.step
        target = np.empty((len(inputs), self._plan.layout.channels), np.float32)
        mixture = np.empty_like(target)
        done = 0
        while done < len(inputs):
            # Filters change only at fixed samples, so the blocks' lengths make no difference.
            if self._samples % step == 0 and not self._path.is_fading:
                wanted = self.timetable.filter_at(self._samples)
                if wanted is not self._path.filter:
                    self._path.fade_to(wanted)
            piece = slice(done, min(done + step - self._samples % step, len(inputs)))
            mixture[piece], target[piece] = self._path.process(inputs[piece])
            self._pass_on(inputs[piece])
            done = piece.stop
        residual = mixture - target
        played = target + self._rest_gain * residual  # The boost only turns the rest down.
        self._ears.limit(played, mixture)
        return LiveBlock(*(x.reshape(np.shape(block)) for x in (target, residual, played)))

    @property
    def attention(self) -> dict[str, float]:
        """Each source's probability now. It is empty until there are sources to choose among."""
        probabilities = self.timetable.latest.probabilities.tolist()
        return dict(zip(self.source_names(len(probabilities)), probabilities, strict=True))

    @property
    def block_size(self) -> int:
        """The samples in a block for which `latency_ms` holds."""
        return self._plan.layout.block

    @property
    def delay(self) -> int:
        """The samples by which the output is behind the input."""
        return self._plan.layout.look_ahead

    @property
    def latency_ms(self) -> float:
        return self._plan.layout.latency_ms

    @property
    def tick_size(self) -> int:
        """The samples from one decision to the next."""
        return self._plan.layout.tick

    @property
    def failure(self) -> str | None:
        """Why the steering's process has stopped, if it has. The mixture is then played."""
        return self._slow.failure

    @property
    def steering_seconds(self) -> float:
        """The CPU time of that process."""
        return self._slow.cpu_seconds

    def source_names(self, count: int) -> list[str]:
        """Return the names of the first so many sources."""
        return source_names(self._stems, count)

    def close(self) -> None:
        self._slow.close()
        self.timetable.close(self._samples)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _inputs(self, block: ArrayLike, stems: Sequence[ArrayLike]) -> Floats:
        """(samples, inputs), with silence for any sample that is no number."""
        channels = self._plan.layout.channels
        sounds = [np.asarray(sound, np.float32) for sound in (block, *stems)]
        shape = sounds[0].shape
        if not shape or (shape[1:] or (1,)) != (channels,):
            raise InputError(f"a block is (samples, {channels}), not {shape}")
        if [sound.shape for sound in sounds[1:]] != [shape] * len(self._stems):
            raise InputError(f"give {len(self._stems)} stems, each of the block's shape")
        inputs = np.column_stack(sounds)
        inputs[~(np.abs(inputs) < _LOUDEST)] = 0
        return inputs

    def _pass_on(self, inputs: Floats) -> None:
        """To the slow path, a tick at a time."""
        self._tick[self._samples % len(self._tick) :][: len(inputs)] = inputs
        self._samples += len(inputs)
        if self._samples % len(self._tick):
            return
        tick = Tick(self._tick, drained(self._signal), drained(self._markers))
        self._tick = np.empty_like(self._tick)
        self._slow.give(tick)


def source_names(stems: Sequence[str], count: int) -> list[str]:
    """Return the first so many stems' names, or else number the talkers."""
    return list(stems[:count]) or [f"source_{number}" for number in range(1, count + 1)]


def _yoked(times: ArrayLike, probabilities: ArrayLike) -> YokedSham:
    sham = YokedSham(np.asarray(times, float), np.asarray(probabilities, float))
    has_shape = sham.table.ndim == 2 and sham.times.shape == sham.table.shape[:1]
    is_valid = has_shape and len(sham.times) > 1 and np.all((sham.table >= 0) & (sham.table <= 1))
    if not (is_valid and sham.times[0] == 0 and np.all(np.diff(sham.times) > 0)):
        raise InputError(
            "The sham's course cannot be used. Give times that rise from 0, and a row of "
            "probabilities for each."
        )
    return sham


def check_sound(rate: int, channels: int, stems: int) -> None:
    limits.check("Hz of sample rate, live", rate)
    limits.check("audio channels, live", channels)
    limits.check("stems", stems)
    if rate < _LOWEST_RATE or channels < 1:
        raise InputError(f"live sound needs {_LOWEST_RATE} Hz or more, and a channel")
    if stems == 1:
        raise InputError("one stem leaves nothing to choose; give two or more")
    if channels == 1 and not stems:
        raise InputError(
            "one channel cannot be separated live; give its sources as ",
            Parameter("stems", flag="stem"),
        )
