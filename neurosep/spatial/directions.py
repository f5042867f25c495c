"""Describe a source's direction by its delay and its level in each channel.

The geometry of the microphones need not be known.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import fast_length, stft
from neurosep.spatial import products

# These delays, in seconds, allow for microphones up to a metre apart.
_LAGS = np.linspace(-3e-3, 3e-3, 301)
_BAND_HZ = (100, 3600)  # Speech has most of its power in this band.
_WINDOW_SECONDS = 0.064
_DELAY_STEP, _SHARE_STEP = 1e-4, 0.25  # the differences that count as one step in direction
_CLEAR = 0.3  # Unrelated sounds in two channels have a lower clarity than this at any delay.


class Direction(NamedTuple):
    """A Direction holds a source's delay and its share of the power in each channel."""

    delays: Floats  # (channels,), in seconds after the loudest channel
    shares: Floats  # (channels,): each channel's share of the source's power

    @property
    def position(self) -> Floats:
        """The delays and shares as (2, channels) coordinates, in steps of about 12° at a head."""
        delays = self.delays - self.delays.mean()
        return np.array([delays / _DELAY_STEP, self.shares / _SHARE_STEP])

    @property
    def laterality(self) -> float:
        """A score that is negative towards the first channel, and positive towards the last."""
        delays, shares = self.position
        return float(delays[0] - delays[-1] + shares[-1] - shares[0])

    @property
    def has_delay(self) -> bool:
        """Whether the channels differ clearly in delay, which they do not for a panned sound."""
        return bool(np.ptp(self.delays) > 2 * _DELAY_STEP)

    @property
    def levels_db(self) -> Floats:
        """The (channels,) levels relative to the loudest channel, with a floor of −30 dB."""
        return 10 * np.log10(np.maximum(divided(self.shares, self.shares.max()), 1e-3))


def of_covariances(covariances: Complexes, hz: Floats) -> Direction:
    """Estimate a direction from a source's (bins, channels, channels) covariances at `hz`."""
    powers = np.diagonal(covariances, axis1=1, axis2=2).real
    weights = products.bin_weights(covariances, hz)
    shares = weights @ divided(powers, powers.sum(axis=1, keepdims=True))
    seconds, clarities = delays(covariances[:, :, shares.argmax()], hz, weights)
    return Direction(seconds * (clarities > _CLEAR), shares)


def of_image(image: Floats, rate: int) -> Direction:
    """Estimate a direction from a source's (samples, channels) audio at `rate` Hz."""
    n_fft = fast_length(_WINDOW_SECONDS * rate)
    lowest, highest = (round(hz * n_fft / rate) for hz in _BAND_HZ)
    spectrum = stft(divided(image, np.abs(image).max()), n_fft, n_fft, highest)[lowest:]
    hz = (lowest + np.arange(len(spectrum))) * rate / n_fft
    return of_covariances(products.covariances(spectrum), hz)


def delays(cross_spectra: Complexes, hz: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Estimate a delay for each column of (bins, n) cross-spectra, by GCC-PHAT.

    The results are the (n,) delays in seconds, and their (n,) clarities from 0 to 1.
    """
    phases = cross_spectra / (np.abs(cross_spectra) + 1e-30)
    weighted = (weights[:, None] * phases).astype(np.complex64)
    fits = (_steering(hz.astype(float).tobytes()) @ weighted).real
    fits = fits - np.abs(_LAGS)[:, None]  # This small penalty breaks ties in favour of no delay.
    return _LAGS[fits.argmax(axis=0)], fits.max(axis=0)


@lru_cache(maxsize=8)
def _steering(hz: bytes) -> Complexes:
    """Return the (lags, bins) steering matrix, which is cached as it is slow to compute."""
    return np.exp(2j * np.pi * _LAGS[:, None] * np.frombuffer(hz)).astype(np.complex64)


def distances(some: list[Direction], others: list[Direction]) -> Floats:
    """Return the (some, others) squared distances between two lists of directions.

    Matching by squared distances keeps the sources in their order when the head turns.
    """
    return np.array([[np.sum((a.position - b.position) ** 2) for b in others] for a in some])
