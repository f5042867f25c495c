"""Compute the short-time Fourier transform (STFT) with a Hann window, and its inverse.

The values match librosa's with centred frames. Time is the last axis, as every separator needs. The
frames are computed in small batches, so that the transposition stays in the CPU's cache.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from neurosep.arrays import Complexes, Floats

_SAMPLES_AT_ONCE, _LEAST_FRAMES_AT_ONCE = 2**17, 16


def stft(audio: Floats, n_fft: int, hop: int, bins: int | None = None) -> Complexes:
    """Return the complex64 (bins, channels, frames) STFT of (samples, channels) audio.

    If `bins` is given, only that many of the lowest bins are kept.
    """
    bins, count = _shape(audio, n_fft, hop, bins, n_fft // 2)
    spectrum = np.empty((bins, audio.shape[1], count), np.complex64)
    for channel, some, spectra in _transforms(audio, n_fft, hop, count, n_fft // 2):
        spectrum[:, channel, some] = spectra[:, :bins].T
    return spectrum


def istft(spectrum: Complexes, n_fft: int, hop: int, samples: int) -> Floats:
    """Invert a (bins, channels, frames) STFT to float32 (samples, channels), by overlap-add.

    The frames are weighted by the window as they are added.
    """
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
    """Return the (bins, frames) magnitude spectrogram of (samples, channels) audio.

    The channels' powers are summed, so that channels cannot cancel. If `centred` is False, only the
    frames that lie wholly within the audio are returned.
    """
    margin = n_fft // 2 if centred else 0
    bins, count = _shape(audio, n_fft, hop, bins, margin)
    power = np.zeros((count, bins), np.float32)
    for _, some, spectra in _transforms(audio, n_fft, hop, count, margin):
        power[some] += np.abs(spectra[:, :bins]) ** 2
    return np.sqrt(power.T, order="C")


def fast_length(samples: float) -> int:
    """Return the nearest fast FFT length, which is 4, 5, 6 or 7 times a power of two."""
    unit = 2 ** max(2, int(np.log2(samples)) - 2)
    return unit * max(4, round(samples / unit))


def _shape(audio: Floats, n_fft: int, hop: int, bins: int | None, margin: int) -> tuple[int, int]:
    """Return the numbers of bins and frames, when `margin` zeros pad each end of the audio."""
    return min(bins or n_fft, n_fft // 2 + 1), 1 + (len(audio) + 2 * margin - n_fft) // hop


def _transforms(
    audio: Floats, n_fft: int, hop: int, count: int, margin: int
) -> Iterator[tuple[int, slice, Complexes]]:
    """Yield the channel, the slice of frames and the (frames, bins) spectra of each batch."""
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
    """Add (frames, n_fft) frames in place to audio that has been reshaped to (hops, hop)."""
    hop = out.shape[1]
    for shift, start in enumerate(range(0, frames.shape[1], hop)):
        piece = frames[:, start : start + hop]
        out[shift : shift + len(piece), : piece.shape[1]] += piece
