"""Finding given stems in a mixture: each one as the mixture's own channels hold it.

A filter for each stem and channel makes up for level, sign, delay and the room. What no filter can
give, such as the treble that a stem's sample rate has lost, is shared out by masks.
"""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.audio.stft import fast_length, istft, magnitudes, stft

HOP_SECONDS = 0.032
_FILTER_SECONDS = 1.024  # as long as a room rings
_FRAMES_PER_FILTER = 12  # windows end to end, or a filter would also fit what is not its stem
_RIDGE, _FLOOR = 1e-5, 1e-8  # of a stem's power in the bin, and of its mean power
_MASK_ITERATIONS = 15
_BINS_AT_ONCE = 64
_MATCH_RATE, _MATCH_LAGS = 8000, 150


def images(audio: Floats, stems: Sequence[Floats], top_hz: Sequence[float], rate: int) -> Floats:
    """(stems, samples, channels), from a (samples, channels) mixture.

    Each stem is (samples, its own channels) at the mixture's rate, and empty above its `top_hz`.
    """
    peak = np.abs(audio).max()
    audio = divided(audio, peak)
    stems = [divided(stem, np.abs(stem).max()) for stem in stems]
    found = _filtered(audio, stems, top_hz, rate)
    found += _shared_out(audio - found.sum(axis=0), stems, top_hz, rate)
    return peak * found


def fine_structure(audio: Floats, rate: int) -> Floats:
    """(bins, frames): what marks out one sound from others like it, whatever its level or phase."""
    slow = soxr.resample(divided(audio, np.abs(audio).max()), rate, _MATCH_RATE, "LQ")
    hop = round(HOP_SECONDS * _MATCH_RATE)
    levels = np.sqrt(magnitudes(slow, 2 * hop, hop))
    partials = levels - uniform_filter1d(levels, 9, axis=0)
    return partials - uniform_filter1d(partials, 9, axis=1)


def lagged_match(stem: Floats, mixture: Floats) -> Floats:
    """Two fine structures' inner product as the stem is delayed, with no delay in the middle."""
    frames = stem.shape[1]
    circular = fft.irfft(np.sum(fft.rfft(mixture) * fft.rfft(stem).conj(), axis=0), frames)
    lags = min(_MATCH_LAGS, (frames - 1) // 2)
    return circular[np.arange(-lags, lags + 1)]


def _filtered(audio: Floats, stems: Sequence[Floats], top_hz: Sequence[float], rate: int) -> Floats:
    """In each bin, the least-squares fit of the mixture by all the stems' channels."""
    widths = [stem.shape[1] for stem in stems]
    longest = len(audio) / max(_FRAMES_PER_FILTER, 3 * sum(widths))
    n_fft = fast_length(min(_FILTER_SECONDS * rate, longest))
    hop = n_fft // 4
    bins = int(max(top_hz) * n_fft / rate) + 1
    x = stft(np.hstack(stems), n_fft, hop, bins)
    gram = (x @ x.conj().mT).astype(np.complex128)
    powers = np.diagonal(gram, axis1=1, axis2=2).real
    gram += np.eye(x.shape[1]) * (_RIDGE * powers + _FLOOR * powers.mean(axis=0) + 1e-20)[:, None]
    products = x @ stft(audio, n_fft, hop, bins).conj().mT
    filters = np.linalg.solve(gram, products).conj().astype(np.complex64)
    borders = np.cumsum(widths)[:-1]
    by_stem = zip(np.split(filters, borders, axis=1), np.split(x, borders, axis=1), strict=True)
    return np.array([istft(own.mT @ stem, n_fft, hop, len(audio)) for own, stem in by_stem])


def _shared_out(
    left: Floats, stems: Sequence[Floats], top_hz: Sequence[float], rate: int
) -> Floats:
    """Each stem's part of what the filters have left. Sound that follows no stem goes to none."""
    n_fft = fast_length(2 * HOP_SECONDS * rate)
    hop = n_fft // 2
    spectrum = stft(left, n_fft, hop)
    own = np.array([magnitudes(stem, n_fft, hop) for stem in stems])
    tops = [int(hz * n_fft / rate) for hz in top_hz]
    trebles = np.array(
        [m[top * 3 // 4 : top].mean(axis=0) for m, top in zip(own, tops, strict=True)]
    )
    masks = np.empty_like(own)
    for start in range(0, len(spectrum), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        masks[:, bins] = _masks(spectrum[bins], own[:, bins], trebles)
    return np.array([istft(spectrum * mask[:, None], n_fft, hop, len(left)) for mask in masks])


def _masks(band: Complexes, own: Floats, trebles: Floats) -> Floats:
    """(stems, bins, frames), for a (bins, channels, frames) band of what is left.

    In each bin, its magnitude is fitted by a constant and, for each stem, by that stem's own
    magnitude there and its level near the top of its band. The update is NMF's.
    """
    stems, bins, frames = own.shape
    target = np.linalg.norm(band, axis=1)[:, None]
    constant = np.ones((1, bins, frames), np.float32)
    shapes = np.concatenate([own, trebles[:, None] * constant, constant]).transpose(1, 0, 2)
    shapes = np.ascontiguousarray(divided(shapes, shapes.sum(axis=2, keepdims=True)))
    gains = np.ones((bins, 1, 2 * stems + 1), np.float32)
    for _ in range(_MASK_ITERATIONS):
        gains *= divided(target, gains @ shapes) @ shapes.mT
    parts = (gains.mT * shapes).transpose(1, 0, 2)
    powers = (parts[:stems] + parts[stems:-1]) ** 2
    return divided(powers, powers.sum(axis=0) + parts[-1] ** 2)
