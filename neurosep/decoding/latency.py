"""Detect whether a listener's EEG is offset from the sound by the same time in every trial.

A decoder cannot show this, because it sees only its own lags. So the response to the sound is
sought in the EEG itself.
"""

from collections.abc import Iterable

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.stats import median_abs_deviation

from neurosep.arrays import Complexes, Floats, Ints, standardised
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.whitening import whitened

_MOST_SECONDS = 5  # A separation searches for an offset up to the same limit.
_LATENCY_SECONDS = 0.15  # the middle of the brain's response
_SPREAD_SECONDS = 0.08  # the standard deviation of that response in time
_LEAST_SECONDS = 0.2  # A smaller offset cannot be told from a listener's own latency.
_BAND_HZ = (0.5, 8)  # The cortex follows speech in this band.
_CLEAR = 5  # deviations by which a response must stand out from the other lags


def common_offset(trials: Iterable[tuple[Floats, Floats]]) -> float:
    """Return the seconds by which the EEG is late, or 0 if there is no clear offset.

    Each trial is given as its preprocessed (channels, frames) EEG and its (rows, frames) stimulus,
    both at RATE. The result is negative if the EEG is early.
    """
    reach = round((_MOST_SECONDS + _LATENCY_SECONDS) * RATE)
    lags = np.arange(-reach, reach + 1)
    power = _response_power(trials, lags)
    # The square root makes the values that arise by chance about normally distributed.
    excess = np.sqrt(gaussian_filter1d(power, _SPREAD_SECONDS * RATE))
    excess -= np.median(excess)
    offsets = lags / RATE - _LATENCY_SECONDS
    as_stated = excess[np.abs(offsets) < _LEAST_SECONDS].max()
    # Music repeats, and so does the response to it. An offset must therefore beat the stated timing
    # by far.
    needed = max(_CLEAR * median_abs_deviation(excess, scale="normal"), 2 * as_stated)
    return round(float(offsets[excess.argmax()]), 2) if excess.max() > needed else 0.0


def _response_power(trials: Iterable[tuple[Floats, Floats]], lags: Ints) -> Floats:
    """Return for each lag how well the best weighting of the channels follows the sound.

    All the trials are pooled.
    """
    products = covariance = np.zeros(())
    for eeg, stimulus in trials:
        length = fft.next_fast_len(eeg.shape[1] + len(lags), real=True)
        channels = _flat_spectra(eeg, length)
        sound = _flat_spectra(standardised(stimulus).sum(axis=0, keepdims=True), length)
        products = products + fft.irfft(channels * sound.conj(), length)[:, lags]
        covariance = covariance + np.real(channels @ channels.conj().T)
    ridge = 0.01 * np.trace(covariance) / len(covariance) + 1e-12
    weights = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), products)
    return np.sum(weights * products, axis=0)


def _flat_spectra(rows: Floats, length: int) -> Complexes:
    """Return (rows, bins) spectra, whitened in the band so that a response is a narrow peak."""
    white = whitened(rows, RATE)
    in_band = (white.hz >= _BAND_HZ[0]) & (white.hz <= _BAND_HZ[1])
    return fft.rfft(white.rows(1.0 * in_band), length)
