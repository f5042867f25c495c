"""Apply a long FIR filter with no added delay.

The method is uniformly partitioned convolution (Wefers, 2015).
"""

import numpy as np
from scipy import fft

from neurosep.arrays import Complexes, Floats
from neurosep.compiling import vectorised


def partitioned(taps: Floats, block: int) -> Floats:
    """Cut an (outputs, inputs, taps) filter into parts of one block, and return their spectra.

    The result has the order that `Convolver` reads: (bins, outputs, inputs, real and imaginary,
    parts), with the last part first.
    """
    padded = np.pad(taps, [(0, 0), (0, 0), (0, -taps.shape[2] % block)])
    spectra = fft.rfft(padded.reshape(*taps.shape[:2], -1, block)[:, :, ::-1], 2 * block)
    parts = np.stack([spectra.real, spectra.imag], axis=2)
    return np.ascontiguousarray(np.moveaxis(parts, -1, 0), np.float32)


class Convolver:
    """A Convolver keeps the spectra of the latest input, so that any filter can be applied at once.

    A block that is not yet full is filtered as far as it goes, and again when more samples have
    come.
    """

    def __init__(self, inputs: int, block: int, most_taps: int, most_samples: int) -> None:
        most_blocks = most_samples // block + 2
        self._block = block
        # This buffer holds the last whole block, and then all the samples that came after it.
        self._samples = np.zeros((inputs, (most_blocks + 1) * block), np.float32)
        self._pairs = np.lib.stride_tricks.sliding_window_view(self._samples, 2 * block, axis=1)
        # The history is a ring buffer. It is stored twice, so that any stretch is contiguous.
        places = most_taps // block + 1 + most_blocks
        self._history = np.zeros((block + 1, inputs, 2, 2 * places), np.float32)
        self._outputs = np.zeros((inputs, most_blocks, block + 1), np.complex64)
        self._done = 0  # whole blocks before the latest push
        # The latest push's samples are counted from the end of those whole blocks.
        self._latest = slice(0, 0)

    def push(self, samples: Floats) -> None:
        """Take in the next (samples, inputs) of sound."""
        block = self._block
        whole, begun = divmod(self._latest.stop, block)
        self._done += whole
        self._samples[:, : block + begun] = self._samples[:, whole * block :][:, : block + begun]
        self._latest = slice(begun, begun + len(samples))
        after = self._samples[:, block:]
        after[:, self._latest] = samples.T
        after[:, self._latest.stop :][:, :block] = 0
        _remember(fft.rfft(self._pairs[:, : self._latest.stop : block]), self._done, self._history)

    def filtered(self, parts: Floats) -> Floats:
        """Apply a `partitioned` filter to the latest push, and return (samples, outputs)."""
        outputs = parts.shape[1]
        blocks = -(-self._latest.stop // self._block)
        _multiply(self._history, parts, self._done, blocks, self._outputs)
        halves = fft.irfft(self._outputs[:outputs, :blocks])[..., self._block :]
        return halves.reshape(outputs, -1)[:, self._latest].T


@vectorised
def _remember(spectra: Complexes, first: int, history: Floats) -> None:
    inputs, blocks, bins = spectra.shape
    places = history.shape[3] // 2
    for f in range(bins):
        for channel in range(inputs):
            for block in range(blocks):
                for place in range((first + block) % places, 2 * places, places):
                    history[f, channel, 0, place] = spectra[channel, block, f].real
                    history[f, channel, 1, place] = spectra[channel, block, f].imag


@vectorised
def _multiply(history: Floats, parts: Floats, first: int, blocks: int, out: Complexes) -> None:
    bins, outputs, inputs, _, count = parts.shape
    places = history.shape[3] // 2
    for f in range(bins):
        for block in range(blocks):
            start = np.uint64((first + block) % places + places + 1 - count)
            for output in range(outputs):
                real = imag = np.float32(0)
                for channel in range(inputs):
                    for part in range(count):
                        place = start + np.uint64(part)  # Only an unsigned index vectorises.
                        x0, x1 = history[f, channel, 0, place], history[f, channel, 1, place]
                        h0, h1 = (
                            parts[f, output, channel, 0, part],
                            parts[f, output, channel, 1, part],
                        )
                        real += x0 * h0 - x1 * h1
                        imag += x0 * h1 + x1 * h0
                out[output, block, f] = complex(real, imag)
