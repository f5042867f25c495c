"""Taking out of each separated source what is left of the others, and of the noise.

A long window blurs the pauses of speech, and those pauses are where a leak is plain to hear. So
this works at a short window, and reaches along the room's echoes with taps across frames.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter, uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.audio.stft import fast_length, istft, stft
from neurosep.threads import in_order

_WINDOW_SECONDS = 0.128
_BINS_AT_ONCE = 32
_ROUNDS, _STEPS = 2, 3
_CANCELLED_HZ = 8000  # above this, speech has too little power to repay the work
_POWER_FLOOR = 0.005  # of a bin's mean, so that no one pause decides the filter
_CHANCE = 0.3  # of a frame for each tap; a few steps fit far less than exact least squares would
_LEAK_MARGIN, _NOISE_MARGIN = 0.8, 8.0
_NOISE_QUANTILE = 0.15


def without_leakage(images: Floats, rate: int, echo_seconds: float, threads: int) -> Floats:
    """Clean (sources, samples, channels) in place, for a room that rings about this long."""
    n_fft = fast_length(_WINDOW_SECONDS * rate)
    hop = n_fft // 2
    taps = max(1, round(echo_seconds * rate / hop))
    spectra = [stft(image, n_fft, hop) for image in images]

    def clean(start: int) -> None:
        bins = slice(start, start + _BINS_AT_ONCE)
        band = np.array([spectrum[bins] for spectrum in spectra])
        if start * rate / n_fft < _CANCELLED_HZ:
            for _ in range(_ROUNDS):
                band = _cancelled(band, taps)
        for spectrum, cleaned in zip(spectra, _masked(band), strict=True):
            spectrum[bins] = cleaned

    list(in_order(clean, range(0, len(spectra[0]), _BINS_AT_ONCE), threads))
    for image, spectrum in zip(images, spectra, strict=True):
        image[:] = istft(spectrum, n_fft, hop, len(image))
    return images


def _cancelled(band: Complexes, taps: int) -> Complexes:
    """Hand back to each source its echo in the others. `band` is (sources, bins, channels, frames).

    The leak into y is h ∗ x, with x the other sources, and h minimises Σ |y − h ∗ x|² / v. The
    weights 1 / v, with v the power of y, make y's pauses count most.
    """
    sources, frames = len(band), band.shape[3]
    powers = uniform_filter(_power(band).sum(axis=2, keepdims=True), 3, axes=(1, 3))
    floor = _POWER_FLOOR * powers.mean(axis=3, keepdims=True) + np.float32(1e-20)
    weights = 1 / (powers + floor)
    transformed = fft.fft(band, fft.next_fast_len(frames + taps))  # convolution becomes a product
    cleaned = band.copy()
    for source in range(sources):
        others = np.delete(np.arange(sources), source)
        leaks = _fitted_leaks(band[source], transformed[others], weights[source], taps)
        cleaned[source] -= leaks.sum(axis=0)
        cleaned[others] += leaks
    return cleaned


def _fitted_leaks(own: Complexes, others: Complexes, weights: Floats, taps: int) -> Complexes:
    """Each h ∗ x, (others, bins, channels, frames), by a few steps of conjugate gradients.

    `others` are Fourier transforms along time. h reaches `taps` frames back, and half as far
    ahead, as the separating filters spread an echo both ways.
    """
    frames, length = own.shape[2], others.shape[3]
    reversed_others = others.conj()
    error = own.copy()
    leaks = np.zeros((len(others), *own.shape), np.complex64)
    direction = np.zeros_like(others)
    earlier_norm = explained = np.zeros((), np.float32)
    for _ in range(_STEPS):
        gradient = fft.ifft(fft.fft(weights * error, length) * reversed_others, overwrite_x=True)
        gradient[..., taps + 1 : length - taps // 2] = 0
        norm = _energy(gradient, gradient).sum(axis=0)
        direction *= np.where(earlier_norm > 0, divided(norm, earlier_norm), 0)
        direction += gradient
        echoes = fft.ifft(fft.fft(direction) * others, overwrite_x=True)[..., :frames]
        echo = echoes.sum(axis=0)
        step = divided(norm, _energy(echo, weights * echo))
        leaks += step * echoes
        error -= step * echo
        explained = explained + step * norm
        earlier_norm = norm
    # Even with no leak, each tap would explain about one frame's worth. Keep what goes beyond it.
    by_chance = _CHANCE * taps * len(others) / frames * _energy(own, weights * own)
    by_chance, explained = (uniform_filter1d(x, 9, axis=0) for x in (by_chance, explained))
    return leaks * divided(np.maximum(explained - by_chance, 0), explained)


def _masked(band: Complexes) -> Complexes:
    """Turn down each source's cells in which the others' leak, or the noise, outweighs it."""
    own = _power(band).sum(axis=2) + np.float32(1e-20)  # (sources, bins, frames)
    others = (1 - np.eye(len(band), dtype=np.float32)) @ own.reshape(len(band), -1)
    others = others.reshape(own.shape)
    # Where the others are the louder, the typical ratio to them is the leak.
    weights = others * (others > own)
    log_ratio = divided(np.sum(weights * np.log(own / others), axis=2), weights.sum(axis=2))
    leak = np.exp(log_ratio) * weights.any(axis=2)
    expected = own + _LEAK_MARGIN * uniform_filter1d(leak, 9)[..., None] * others
    # Diffuse noise is a floor under every source. A held note is a floor under only one.
    noise = np.quantile(own[..., ::2], _NOISE_QUANTILE, axis=2, keepdims=True).min(axis=0)
    kept = band * (own / (expected + _NOISE_MARGIN * noise))[:, :, None]
    leaked = band * (1 - own / expected)[:, :, None]
    return kept + (leaked.sum(axis=0) - leaked) / (len(band) - 1)


def _power(spectra: Complexes) -> Floats:
    return np.abs(spectra) ** 2


def _energy(a: Complexes, b: Complexes) -> Floats:
    """The real inner product along time, which is kept as an axis."""
    return np.vecdot(a, b).real[..., None]
