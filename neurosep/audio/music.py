"""Telling music from speech, by two things that speech lacks: a beat, and notes that return."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, unit_rows
from neurosep.audio.stft import fast_length, magnitudes

# Mixtures of talkers stay well below both, in any room.
_BEAT, _REPETITION = 0.2, 0.65
_LAGS_SECONDS = (0.25, 4)
_PITCHED_HZ = (80, 3000)


def is_music(audio: Floats, rate: int) -> bool:
    """Of some seconds to a minute of (samples, channels), with a peak near 1."""
    return repetition(audio, rate) > _REPETITION or beat(audio, rate) > _BEAT


def beat(audio: Floats, rate: int) -> float:
    """The highest autocorrelation of the onsets in eight bands, beyond what chance would give."""
    n_fft = fast_length(0.064 * rate)
    hop = n_fft // 4
    spectrogram = magnitudes(audio, n_fft, hop)
    edges = np.geomspace(4, len(spectrogram), 9).astype(int)
    levels = np.sqrt(np.add.reduceat(spectrogram, edges[:-1]))
    onsets = np.maximum(np.diff(levels), 0)
    onsets = unit_rows(onsets - uniform_filter1d(onsets, round(rate / hop)))
    power = np.abs(fft.rfft(onsets, 2 * onsets.shape[1])) ** 2
    shortest, longest = (round(lag * rate / hop) for lag in _LAGS_SECONDS)
    lags = slice(shortest, min(longest, onsets.shape[1]))
    return float(fft.irfft(power.mean(axis=0))[lags].max(initial=0))


def repetition(audio: Floats, rate: int) -> float:
    """How well a typical frame's partials are matched a little earlier or later: a cosine."""
    n_fft = fast_length(0.256 * rate)
    hop = n_fft // 2
    lowest, highest = (round(hz * n_fft / rate) for hz in _PITCHED_HZ)
    spectra = np.sqrt(magnitudes(audio, n_fft, hop, highest)[lowest:]).T
    heard = np.flatnonzero(spectra.sum(axis=1) > 0.3 * spectra.sum(axis=1).mean())
    partials = unit_rows(spectra - uniform_filter1d(spectra, 25))[heard]
    apart = np.abs(heard[:, None] - heard) * hop / rate
    near = (apart >= _LAGS_SECONDS[0]) & (apart <= _LAGS_SECONDS[1])
    return float(np.median(np.max(partials @ partials.T * near, axis=1)))
