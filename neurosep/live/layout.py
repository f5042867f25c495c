"""The lengths by which the two clocks run, all in samples."""

from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.stft import fast_length

HOPS_IN_A_TICK = 8
_FRAME_RATE = 32  # roughly, of the envelopes
_BLOCK_SHARE = 0.3  # of the latency, at most. The rest is better spent on looking ahead


class Layout(NamedTuple):
    rate: int
    channels: int
    block: int  # that the audio path works on
    look_ahead: int  # of the filters, and so the delay of their output
    hop: int  # from one frame of an envelope to the next

    @classmethod
    def of(cls, rate: int, channels: int, latency_ms: float) -> Self:
        latency = int(latency_ms * rate / 1000)
        block = 2 ** int(np.log2(max(2, _BLOCK_SHARE * latency)))
        return cls(rate, channels, block, latency - block, fast_length(rate / _FRAME_RATE))

    @property
    def latency_ms(self) -> float:
        return 1000 * (self.block + self.look_ahead) / self.rate

    @property
    def tick(self) -> int:
        """From one step of the slow path to the next: about a quarter of a second."""
        return HOPS_IN_A_TICK * self.hop

    @property
    def step(self) -> int:
        """The audio path can change its filter once in so many samples, four times in a tick."""
        return 2 * self.hop

    @property
    def most_taps(self) -> int:
        """Longer filters gain no more in real rooms."""
        return 2 * self.tick

    def ticks(self, seconds: float) -> int:
        return int(np.ceil(seconds * self.rate / self.tick))

    def passing(self, inputs: int) -> Floats:
        """The (channels, inputs, taps) filter that passes the mixture: the first inputs."""
        taps = np.zeros((self.channels, inputs, self.look_ahead + 1), np.float32)
        taps[..., -1] = np.eye(self.channels, inputs)
        return taps
