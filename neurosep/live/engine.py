"""`Live`: blocks of sound and frames of a side go in, and steered blocks come out."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.decoding.response import Response
from neurosep.errors import InputError, Parameter
from neurosep.live import BOOST_DB, LATENCY_MS
from neurosep.live.layout import Layout
from neurosep.live.path import AudioPath
from neurosep.live.steering import Decision, Plan, Tick
from neurosep.live.worker import Inline, Worker
from neurosep.pipelines.decoder import Decoder

_STALE_SECONDS = 3  # with no decision for this long, the listener hears the mixture
_DECISIONS_KEPT = 1000
_LOUDEST = 1e12  # float32 can still hold the squares
_LOWEST_RATE = 8000  # that of a telephone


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
        realtime: bool = False,
    ) -> None:
        if not isinstance(decoder, Decoder | None):
            raise InputError("decoder is a Decoder; make one with Decoder.load")
        signal_rate = eeg_rate if decoder else side_rate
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
        self._plan = plan = Plan(layout, signal_rate, model, response, seconds, len(stems), sources)
        self._stems = list(stems)
        self._rest_gain = np.float32(10 ** (-boost / 20))

        self._path = AudioPath(layout, plan.inputs)
        self._wanted = self._path.passing  # the filter of the latest decision that has come due
        self._samples = 0  # so far
        self._tick = np.zeros((layout.tick, plan.inputs), np.float32)
        self._signal: deque[Floats] = deque()
        self._rows = model.channels if model else None
        self._coming: deque[Decision] = deque()
        self._latest: Decision | None = None
        self.decisions: deque[Decision] = deque(maxlen=_DECISIONS_KEPT)
        self.most_late = 0.0  # the seconds by which a decision has missed its time
        self._slow = Worker(plan, self._coming) if realtime else Inline(plan, self._coming)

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

    def process(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> Floats:
        """The next (samples, channels) of the mixture, to as many to play, `delay` samples late.

        Each of the `stems` has the block's shape. Blocks may have any length.
        """
        return self.mix(*self.split(block, stems))

    def split(self, block: ArrayLike, stems: Sequence[ArrayLike] = ()) -> tuple[Floats, Floats]:
        """In place of `process`: the target and the residual, which add up to the mixture."""
        shape = np.shape(block)
        inputs = self._inputs(block, stems)
        target = np.empty((len(inputs), self._plan.layout.channels), np.float32)
        residual = np.empty_like(target)
        done = 0
        while done < len(inputs):
            # Filters change only at fixed samples, so the blocks' lengths make no difference.
            into_step = self._samples % self._path.most_samples
            if into_step == 0:
                self._change_filter()
            piece = slice(done, min(done + self._path.most_samples - into_step, len(inputs)))
            residual[piece], target[piece] = self._path.process(inputs[piece])
            self._pass_on(inputs[piece])
            done = piece.stop
        residual -= target
        return target.reshape(shape), residual.reshape(shape)

    def mix(self, target: Floats, residual: Floats) -> Floats:
        """What is played. The rest is turned down, so the boost never makes the sound louder."""
        return target + self._rest_gain * residual

    @property
    def attention(self) -> dict[str, float]:
        """Each source's probability now. It is empty until there are sources to choose among."""
        probabilities = self._latest.probabilities.tolist() if self._latest else []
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
        return self._stems[:count] or [f"source_{number}" for number in range(1, count + 1)]

    def close(self) -> None:
        self._slow.close()
        most_late = self.most_late  # the last ones have had no block in which to be taken
        self._take_decisions()
        self.most_late = most_late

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

    def _change_filter(self) -> None:
        self._take_decisions()
        decided = self._latest.sample if self._latest else 0
        is_stale = self._samples - decided > _STALE_SECONDS * self._plan.layout.rate
        wanted = self._path.passing if is_stale else self._wanted
        if wanted is not self._path.filter and not self._path.is_fading:
            self._path.fade_to(wanted)

    def _take_decisions(self) -> None:
        while self._coming and self._coming[0].sample <= self._samples:
            decision = self._coming.popleft()
            late = (self._samples - decision.sample) / self._plan.layout.rate
            self.most_late = max(self.most_late, late)
            if decision.filter is not None:
                self._wanted = decision.filter if decision.filter.size else self._path.passing
            self._latest = decision._replace(filter=None)
            self.decisions.append(self._latest)

    def _pass_on(self, inputs: Floats) -> None:
        """To the slow path, a tick at a time."""
        self._tick[self._samples % len(self._tick) :][: len(inputs)] = inputs
        self._samples += len(inputs)
        if self._samples % len(self._tick):
            return
        tick = Tick(self._tick, [self._signal.popleft() for _ in range(len(self._signal))])
        self._tick = np.empty_like(self._tick)
        self._slow.give(tick)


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
