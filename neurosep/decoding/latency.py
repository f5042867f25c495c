"""Whether a listener's EEG is out of step with the sound, by as much in every trial.

A decoder cannot say, as it sees only its own lags. So the response is sought in the EEG itself.
"""

from collections.abc import Iterable

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.stats import median_abs_deviation

from neurosep.arrays import Complexes, Floats, Ints, standardised
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.whitening import whitened

_MOST_SECONDS = 5  # as far as a separation searches
_LATENCY_SECONDS = 0.15  # the middle of the brain's response
_SPREAD_SECONDS = 0.08  # of that response, as a deviation
_LEAST_SECONDS = 0.2  # a smaller offset cannot be told from a listener's own latency
_BAND_HZ = (0.5, 8)  # where the cortex follows speech
_CLEAR = 5  # deviations by which a response must stand out from the other lags


def common_offset(trials: Iterable[tuple[Floats, Floats]]) -> float:
    """Seconds by which the EEG is late, or 0 if it does not clearly depart from the stated timing.

    A trial is its preprocessed (channels, frames) EEG and its (rows, frames) stimulus, at RATE.
    """
    reach = round((_MOST_SECONDS + _LATENCY_SECONDS) * RATE)
    lags = np.arange(-reach, reach + 1)
    power = _response_power(trials, lags)
    excess = np.sqrt(gaussian_filter1d(power, _SPREAD_SECONDS * RATE))  # so that chance is normal
    excess -= np.median(excess)
    offsets = lags / RATE - _LATENCY_SECONDS
    as_stated = excess[np.abs(offsets) < _LEAST_SECONDS].max()
    # Music repeats, and so does its response. Then the stated timing must lose by far.
    needed = max(_CLEAR * median_abs_deviation(excess, scale="normal"), 2 * as_stated)
    return round(float(offsets[excess.argmax()]), 2) if excess.max() > needed else 0.0


def _response_power(trials: Iterable[tuple[Floats, Floats]], lags: Ints) -> Floats:
    """(lags,): how well the best weighting of the channels follows the sound, over all trials."""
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
    """(rows, bins), with equal power throughout the band, so that a response is a narrow peak."""
    white = whitened(rows, RATE)
    in_band = (white.hz >= _BAND_HZ[0]) & (white.hz <= _BAND_HZ[1])
    return fft.rfft(white.rows(1.0 * in_band), length)
