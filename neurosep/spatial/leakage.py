"""Remove from each separated source the noise, and what has leaked in from the other sources.

Leakage is easiest to hear in the pauses of speech, and a long window blurs those pauses. This
module therefore uses a short window, and covers the room's echoes with filters across frames.
"""

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial.echoes import fitted_echoes
from neurosep.threads import in_order

_WINDOW_SECONDS = 0.128
_BINS_AT_ONCE = 32
# Each round of cancelling stops at its frequency, above which speech is too weak to gain from it.
_ROUNDS_HZ = (8000, 3000)
# Power is floored at this share of a bin's mean, so that no single pause decides the filter.
_POWER_FLOOR = 0.005
# By chance, each tap explains this share of one frame's power. A few steps of conjugate gradients
# fit far less than exact least squares would.
_CHANCE = 0.3
# The noise needs a large margin, because it is estimated from quiet frames and so is far too low.
_LEAK_MARGIN, _NOISE_MARGIN = 0.8, 8.0
_NOISE_QUANTILE = 0.15  # Talkers pause for at least this share of the time.


def without_leakage(images: Floats, rate: int, echo_seconds: float, threads: int) -> Floats:
    """Remove leakage and noise from (sources, samples, channels) images in place, and return them.

    `echo_seconds` is roughly how long the room reverberates.
    """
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
    """Move each source's echoes out of the other outputs, and back into its own output.

    `band` is (sources, bins, channels, frames). The leakage into an output y is h ∗ x, where x is
    the other sources and h minimises Σ |y − h ∗ x|² / v. Here v is the power of y, so the pauses of
    y count most.
    """
    sources, frames = len(band), band.shape[3]
    own_powers = _power(band)
    powers = uniform_filter(own_powers.sum(axis=2), 3, axes=(1, 2))
    floor = _POWER_FLOOR * powers.mean(axis=2, keepdims=True) + np.float32(1e-20)
    weights = 1 / (powers + floor)
    # Even with no leakage, each tap would explain about one frame's worth. Only the excess counts.
    energies = np.vecdot(own_powers, weights[:, :, None])
    by_chance = uniform_filter1d(_CHANCE * taps * (sources - 1) / frames * energies, 9, axis=1)
    cleaned = band.copy()
    for source in range(sources):
        others = np.delete(np.arange(sources), source)
        # The unmixing filters spread an echo both ways in time, so h also reaches ahead.
        leaks, explained = fitted_echoes(band, source, weights[source], taps, taps // 2)
        explained = uniform_filter1d(explained, 9, axis=0)
        leaks *= divided(np.maximum(explained - by_chance[source], 0), explained)[..., None]
        for other, leak in zip(others, leaks, strict=True):
            cleaned[source] -= leak
            cleaned[other] += leak
    return cleaned


def _masked(band: Complexes) -> Complexes:
    """Turn down the cells of each source in which leakage or noise outweighs that source."""
    own = _power(band).sum(axis=2) + np.float32(1e-20)  # (sources, bins, frames)
    others = (1 - np.eye(len(band), dtype=np.float32)) @ own.reshape(len(band), -1)
    others = others.reshape(own.shape)
    # Where the other sources are louder, this source's typical ratio to them measures the leakage.
    weights = others * (others > own)
    log_ratio = divided(np.sum(weights * np.log(own / others), axis=2), weights.sum(axis=2))
    leak = np.exp(log_ratio) * weights.any(axis=2)
    expected = own + _LEAK_MARGIN * uniform_filter1d(leak, 9)[..., None] * others
    # Diffuse noise sets a floor under every source, whereas a held note sets one under only one.
    noise = np.quantile(own[..., ::2], _NOISE_QUANTILE, axis=2, keepdims=True).min(axis=0)
    kept = band * (own / (expected + _NOISE_MARGIN * noise))[:, :, None]
    leaked = band * (1 - own / expected)[:, :, None]
    return kept + (leaked.sum(axis=0) - leaked) / (len(band) - 1)


def _power(spectra: Complexes) -> Floats:
    return np.abs(spectra) ** 2
