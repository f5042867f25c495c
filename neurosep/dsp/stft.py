"""The short-time Fourier transform with a Hann window, and its inverse.

The values are librosa's, with centred frames. They are laid out with time last, as every separator
needs them, and are made a few frames at a time, so that the transposition stays in the cache.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from neurosep.arrays import Complexes, Floats

_SAMPLES_AT_ONCE, _LEAST_FRAMES_AT_ONCE = 2**17, 16


def stft(audio: Floats, n_fft: int, hop: int, bins: int | None = None) -> Complexes:
    """(samples, channels) to complex64 (bins, channels, frames), keeping the lowest `bins`."""
    bins, count = _shape(audio, n_fft, hop, bins, n_fft // 2)
    spectrum = np.empty((bins, audio.shape[1], count), np.complex64)
    for channel, some, spectra in _transforms(audio, n_fft, hop, count, n_fft // 2):
        spectrum[:, channel, some] = spectra[:, :bins].T
    return spectrum


def istft(spectrum: Complexes, n_fft: int, hop: int, samples: int) -> Floats:
    """(bins, channels, frames) to float32 (samples, channels), by weighted overlap-add."""
    _, channels, count = spectrum.shape
    window = _hann(n_fft)
    hops = count + n_fft // hop + 1
    audio = np.zeros((channels, hops, hop), np.float32)
    for channel in range(channels):
        for some in _batches(count, n_fft):
            frames = fft.irfft(np.ascontiguousarray(spectrum[:, channel, some].T), n_fft)
            frames *= window
            _overlap_add(frames, audio[channel, some.start :])
    coverage = np.zeros((hops, hop), np.float32)
    _overlap_add(np.broadcast_to(window**2, (count, n_fft)), coverage)
    audio /= np.maximum(coverage, np.finfo(np.float32).tiny)
    return audio.reshape(channels, -1)[:, n_fft // 2 :][:, :samples].T


def magnitudes(
    audio: Floats, n_fft: int, hop: int, bins: int | None = None, centred: bool = True
) -> Floats:
    """(samples, channels) to (bins, frames). Channels add in power, so that none cancels.

    Unless they are `centred`, the frames are those that lie wholly within the audio.
    """
    margin = n_fft // 2 if centred else 0
    bins, count = _shape(audio, n_fft, hop, bins, margin)
    power = np.zeros((count, bins), np.float32)
    for _, some, spectra in _transforms(audio, n_fft, hop, count, margin):
        power[some] += np.abs(spectra[:, :bins]) ** 2
    return np.sqrt(power.T, order="C")


def fast_length(samples: float) -> int:
    """The nearest length that is 4, 5, 6 or 7 times a power of two."""
    unit = 2 ** max(2, int(np.log2(samples)) - 2)
    return unit * max(4, round(samples / unit))


def _shape(audio: Floats, n_fft: int, hop: int, bins: int | None, margin: int) -> tuple[int, int]:
    """The bins that are kept, and the frames with this many zeros at each end."""
    return min(bins or n_fft, n_fft // 2 + 1), 1 + (len(audio) + 2 * margin - n_fft) // hop


def _transforms(
    audio: Floats, n_fft: int, hop: int, count: int, margin: int
) -> Iterator[tuple[int, slice, Complexes]]:
    """Each channel and batch of its `count` frames, with their (frames, bins) spectra."""
    window = _hann(n_fft)
    padded = np.zeros(len(audio) + n_fft, np.float32)
    frames = sliding_window_view(padded, n_fft)[::hop]
    for channel, samples in enumerate(audio.T):
        padded[margin:][: len(audio)] = samples
        for some in _batches(count, n_fft):
            yield channel, some, fft.rfft(frames[some] * window)


def _hann(length: int) -> Floats:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def _batches(frames: int, n_fft: int) -> list[slice]:
    size = max(_LEAST_FRAMES_AT_ONCE, _SAMPLES_AT_ONCE // n_fft)
    return [slice(start, min(start + size, frames)) for start in range(0, frames, size)]


def _overlap_add(frames: Floats, out: Floats) -> None:
    """Add (frames, n_fft) to audio that is folded into (hops, hop)."""
    hop = out.shape[1]
    for shift, start in enumerate(range(0, frames.shape[1], hop)):
        piece = frames[:, start : start + hop]
        out[shift : shift + len(piece), : piece.shape[1]] += piece
