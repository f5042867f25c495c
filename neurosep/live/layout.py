"""Define the lengths, in samples, by which the audio path and the slow path run."""

from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.stft import fast_length

HOPS_IN_A_TICK = 8
_FRAME_RATE = 32  # the envelopes' approximate frame rate, in Hz
# A block takes at most this share of the latency. The rest is better spent on look-ahead.
_BLOCK_SHARE = 0.3


class Layout(NamedTuple):
    """A Layout holds the format of the sound, and the lengths in samples that follow from it."""

    rate: int
    channels: int
    block: int  # the samples that the audio path works on at a time
    look_ahead: int  # the filters' look-ahead, which is also the delay of their output
    hop: int  # from one frame of an envelope to the next

    @classmethod
    def of(cls, rate: int, channels: int, latency_ms: float) -> Self:
        """Divide a latency in milliseconds between the block and the filters' look-ahead."""
        latency = int(latency_ms * rate / 1000)
        block = 2 ** int(np.log2(max(2, _BLOCK_SHARE * latency)))
        return cls(rate, channels, block, latency - block, fast_length(rate / _FRAME_RATE))

    @property
    def latency_ms(self) -> float:
        """Return the length of a block plus the look-ahead, in milliseconds."""
        return 1000 * (self.block + self.look_ahead) / self.rate

    @property
    def tick(self) -> int:
        """Return the samples between two runs of the slow path: about a quarter of a second."""
        return HOPS_IN_A_TICK * self.hop

    @property
    def step(self) -> int:
        """Return the samples between two chances to change the filter: a quarter of a tick."""
        return 2 * self.hop

    @property
    def most_taps(self) -> int:
        """Return the length of the longest filter. Longer ones gain no more in real rooms."""
        return 2 * self.tick

    def ticks(self, seconds: float) -> int:
        """Return the number of ticks that cover this many seconds, rounded up."""
        return int(np.ceil(seconds * self.rate / self.tick))

    def passing(self, inputs: int) -> Floats:
        """Return the (channels, inputs, taps) filter that only delays the mixture.

        The mixture's channels are the first of the inputs.
        """
        taps = np.zeros((self.channels, inputs, self.look_ahead + 1), np.float32)
        taps[..., -1] = np.eye(self.channels, inputs)
        return taps
