"""Taking out of each separated source what is left of the others, and of the noise.

A long window blurs the pauses of speech, and those pauses are where a leak is plain to hear. So
this works at a short window, and reaches along the room's echoes with taps across frames.
"""

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial.echoes import fitted_echoes
from neurosep.threads import in_order

_WINDOW_SECONDS = 0.128
_BINS_AT_ONCE = 32
_ROUNDS_HZ = (8000, 3000)  # above each, speech has too little power to repay that round
_POWER_FLOOR = 0.005  # of a bin's mean, so that no one pause decides the filter
_CHANCE = 0.3  # of a frame for each tap; a few steps fit far less than exact least squares would
_LEAK_MARGIN, _NOISE_MARGIN = 0.8, 8.0  # the noise is read off quiet frames, and so is far too low
_NOISE_QUANTILE = 0.15  # talkers pause for at least this share of the time


def without_leakage(images: Floats, rate: int, echo_seconds: float, threads: int) -> Floats:
    """Clean (sources, samples, channels) in place, for a room that rings about this long."""
    n_fft = fast_length(_WINDOW_SECONDS * rate)
    hop = n_fft // 2
    taps = max(1, round(echo_seconds * rate / hop))
    spectra = [stft(image, n_fft, hop) for image in images]

    def clean(start: int) -> None:
        bins = slice(start, start + _BINS_AT_ONCE)
        band = np.array([spectrum[bins] for spectrum in spectra])
        for top in _ROUNDS_HZ:
            if start * rate / n_fft < top:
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
    own_powers = _power(band)
    powers = uniform_filter(own_powers.sum(axis=2), 3, axes=(1, 2))
    floor = _POWER_FLOOR * powers.mean(axis=2, keepdims=True) + np.float32(1e-20)
    weights = 1 / (powers + floor)
    # Even with no leak, each tap would explain about one frame's worth. Keep what goes beyond it.
    energies = np.vecdot(own_powers, weights[:, :, None])
    by_chance = uniform_filter1d(_CHANCE * taps * (sources - 1) / frames * energies, 9, axis=1)
    cleaned = band.copy()
    for source in range(sources):
        others = np.delete(np.arange(sources), source)
        # The separating filters spread an echo both ways, so h also reaches ahead.
        leaks, explained = fitted_echoes(band, source, weights[source], taps, taps // 2)
        explained = uniform_filter1d(explained, 9, axis=0)
        leaks *= divided(np.maximum(explained - by_chance[source], 0), explained)[..., None]
        for other, leak in zip(others, leaks, strict=True):
            cleaned[source] -= leak
            cleaned[other] += leak
    return cleaned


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
