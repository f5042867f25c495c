"""Where a source is, by channels of unknown geometry: how late and how loud it is in each."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import fast_length, stft
from neurosep.spatial import products

_LAGS = np.linspace(-3e-3, 3e-3, 301)  # seconds, for microphones up to a metre apart
_BAND_HZ = (100, 3600)  # where speech has its power
_WINDOW_SECONDS = 0.064
_DELAY_STEP, _SHARE_STEP = 1e-4, 0.25  # the differences that count as one step in direction
_CLEAR = 0.3  # unrelated sounds in two channels agree less at any delay


class Direction(NamedTuple):
    delays: Floats  # (channels,), in seconds after the loudest channel
    shares: Floats  # (channels,), of its power

    @property
    def position(self) -> Floats:
        """(2, channels), in steps of about 12° at a head."""
        delays = self.delays - self.delays.mean()
        return np.array([delays / _DELAY_STEP, self.shares / _SHARE_STEP])

    @property
    def laterality(self) -> float:
        """Negative towards the first channel, and positive towards the last."""
        delays, shares = self.position
        return float(delays[0] - delays[-1] + shares[-1] - shares[0])

    @property
    def has_delay(self) -> bool:
        """Sound that was only panned has none."""
        return bool(np.ptp(self.delays) > 2 * _DELAY_STEP)

    @property
    def levels_db(self) -> Floats:
        """(channels,), against the loudest channel, and down to −30."""
        return 10 * np.log10(np.maximum(divided(self.shares, self.shares.max()), 1e-3))


def of_covariances(covariances: Complexes, hz: Floats) -> Direction:
    """From a source's (bins, channels, channels) Σ xxᴴ, in bins at these frequencies."""
    powers = np.diagonal(covariances, axis1=1, axis2=2).real
    weights = products.bin_weights(covariances, hz)
    shares = weights @ divided(powers, powers.sum(axis=1, keepdims=True))
    seconds, clarities = delays(covariances[:, :, shares.argmax()], hz, weights)
    return Direction(seconds * (clarities > _CLEAR), shares)


def of_image(image: Floats, rate: int) -> Direction:
    """From a source's (samples, channels)."""
    n_fft = fast_length(_WINDOW_SECONDS * rate)
    lowest, highest = (round(hz * n_fft / rate) for hz in _BAND_HZ)
    spectrum = stft(divided(image, np.abs(image).max()), n_fft, n_fft, highest)[lowest:]
    hz = (lowest + np.arange(len(spectrum))) * rate / n_fft
    return of_covariances(products.covariances(spectrum), hz)


def delays(cross_spectra: Complexes, hz: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """By GCC-PHAT, for each column of (bins, n): the seconds, and their clarity from 0 to 1."""
    phases = cross_spectra / (np.abs(cross_spectra) + 1e-30)
    weighted = (weights[:, None] * phases).astype(np.complex64)
    fits = (_steering(hz.astype(float).tobytes()) @ weighted).real
    fits = fits - np.abs(_LAGS)[:, None]  # so that a tie goes to no delay
    return _LAGS[fits.argmax(axis=0)], fits.max(axis=0)


@lru_cache(maxsize=8)
def _steering(hz: bytes) -> Complexes:
    """(lags, bins). It takes far longer to make than to use."""
    return np.exp(2j * np.pi * _LAGS[:, None] * np.frombuffer(hz)).astype(np.complex64)


def distances(some: list[Direction], others: list[Direction]) -> Floats:
    """(some, others), squared. The best match by these keeps the sources' order across a turn."""
    return np.array([[np.sum((a.position - b.position) ** 2) for b in others] for a in some])
