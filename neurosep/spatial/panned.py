"""Separate more panned instruments than there are channels, by their pans and their notes.

A Wiener filter divides each cell according to the sources' powers in that cell. The pans alone
cannot determine those powers where three sources meet. However, an instrument repeats its notes, so
an NMF of each source can fill in such cells from the times when the same note was heard more
clearly (after Ozerov and Févotte, 2010).
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial.places import Places

_WINDOW_SECONDS = 0.186  # This is long enough to resolve the partials of neighbouring notes.
_FRAMES_SMOOTHED = 3
_BY_PLACE, _BY_NOTES = 2, 3  # rounds of filtering
_COMPONENTS, _NMF_ITERATIONS = 16, 10  # With more components, NMF would learn the leaks too.
_EXPONENT = 0.4  # NMF is fitted to the power raised to this exponent, so that soft partials count.
_DIFFUSE = 5  # A source's diffuse power is this multiple of its place's squared width in radians.
_LEAST_DIFFUSE, _FLOOR = 1e-5, 1e-7  # These keep the covariance invertible in single precision.


def unmix(audio: Floats, rate: int, places: Places, rng: np.random.Generator) -> Floats:
    """Divide (samples, 2) audio into (places, samples, 2) images that add up to the audio."""
    n_fft, level = fast_length(_WINDOW_SECONDS * rate), audio.std(dtype=float)
    if not level:
        return np.zeros((len(places.angles), *audio.shape), np.float32)
    hop = n_fft // 2  # Half this hop would gain 1 dB, but would take twice the time and memory.
    wiener = _Wiener(stft((audio / level).astype(np.float32), n_fft, hop), places)
    powers = wiener.by_nearness()
    for _ in range(_BY_PLACE):
        powers = wiener.direct_powers(_smoothed(powers))

    sources, bins, frames = powers.shape
    w = 0.1 + rng.random((sources, bins, _COMPONENTS), np.float32)
    h = 0.1 + rng.random((sources, _COMPONENTS, frames), np.float32)
    for round_ in range(_BY_NOTES):
        if round_:
            powers = wiener.direct_powers(powers)
        for source in range(sources):
            powers[source] = _refitted(powers[source], w[source], h[source])
    images = np.empty((sources, *audio.shape), np.float32)
    for image, spectrum in zip(images, wiener.images(powers), strict=True):
        image[:] = np.float32(level) * istft(spectrum, n_fft, hop, len(audio))
    return images


class _Wiener:
    """A _Wiener filters two channels, in which each source's covariance is a·aᵀ + diffuse·I.

    The gains a are real, so the inverse has a closed form. Powers are (sources, bins, frames).
    """

    def __init__(self, spectrum: Complexes, places: Places) -> None:
        self._left, self._right = np.ascontiguousarray(spectrum.swapaxes(0, 1))
        self._power = np.abs(self._left) ** 2 + np.abs(self._right) ** 2
        self._floor = np.float32(_FLOOR * self._power.mean())
        self._gains = places.gains
        diffuse = np.float32(max(_DIFFUSE * places.width**2, _LEAST_DIFFUSE))
        # (sources, 3): the left power, the right power, and the product of the two channels
        self._covariances = np.column_stack([self._gains**2 + diffuse, self._gains.prod(axis=1)])

    def by_nearness(self) -> Floats:
        """Divide each cell's power by how little of it is left when each place is cancelled."""
        left_over = [np.abs(b * self._left - a * self._right) ** 2 for a, b in self._gains]
        nearness = 1 / (_smoothed(np.array(left_over)) + self._floor)
        return nearness * divided(self._power, nearness.sum(axis=0))

    def direct_powers(self, powers: Floats) -> Floats:
        """Filter by these powers, and overwrite them with the powers of the direct sounds."""
        left, right = self._whitened(powers)
        for own, (a, b) in zip(powers, self._gains, strict=True):
            own[:] = (own * np.abs(a * left + b * right)) ** 2
        return powers

    def images(self, powers: Floats) -> Iterator[Complexes]:
        """Yield each source's (bins, 2, frames) part of the spectrum."""
        left, right = self._whitened(powers)
        for own, (ll, rr, lr) in zip(powers, self._covariances, strict=True):
            yield np.stack([own * (ll * left + lr * right), own * (lr * left + rr * right)], axis=1)

    def _whitened(self, powers: Floats) -> tuple[Complexes, Complexes]:
        """Return the channels times their inverse covariance. This adds a floor to `powers`."""
        powers += self._floor
        ll, rr, lr = np.tensordot(self._covariances.T, powers, 1)
        scale = 1 / (ll * rr - lr * lr)
        ll, rr, lr = ll * scale, rr * scale, lr * scale
        return rr * self._left - lr * self._right, ll * self._right - lr * self._left


def _refitted(power: Floats, w: Floats, h: Floats) -> Floats:
    """Update one source's NMF in place, and return the (bins, frames) power that it models."""
    v = (power + np.float32(1e-20)) ** _EXPONENT
    for _ in range(_NMF_ITERATIONS):
        h *= w.T @ (v / (w @ h)) / w.sum(axis=0)[:, None]
        h += 1e-12
        w *= (v / (w @ h)) @ h.T / h.sum(axis=1)
        w += 1e-12
    return (w @ h) ** (1 / _EXPONENT)


def _smoothed(powers: Floats) -> Floats:
    return np.maximum(uniform_filter1d(powers, _FRAMES_SMOOTHED), 0)
