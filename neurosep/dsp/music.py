"""Telling music from speech, by two things that speech lacks: a beat, and notes that return.

Both take up to a minute or so of audio that is not silent.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, unit_rows
from neurosep.dsp.stft import fast_length, magnitudes

# Mixtures of talkers stay well below both, in any room.
_BEAT, _REPETITION = 0.44, 0.65
_BEAT_SECONDS = (1, 4)  # syllables have a rhythm too, but it does not last a bar
_LAGS_SECONDS = (0.25, 4)
_PITCHED_HZ = (80, 3000)


def has_beat(audio: Floats, rate: int) -> bool:
    """Whether the onsets in eight bands of (samples, channels) recur at some interval."""
    n_fft = fast_length(0.064 * rate)
    hop = n_fft // 4
    spectrogram = magnitudes(audio / np.abs(audio).max(), n_fft, hop)
    edges = np.geomspace(4, len(spectrogram), 9).astype(int)
    levels = np.sqrt(np.add.reduceat(spectrogram, edges[:-1]))
    onsets = np.maximum(np.diff(levels), 0)
    onsets = unit_rows(onsets - uniform_filter1d(onsets, round(rate / hop)))
    power = np.abs(fft.rfft(onsets, 2 * onsets.shape[1])) ** 2
    shortest, longest = (round(lag * rate / hop) for lag in _BEAT_SECONDS)
    lags = slice(shortest, min(longest, onsets.shape[1]))
    autocorrelation = fft.irfft(power.mean(axis=0))[lags].max(initial=0)
    return bool(autocorrelation > _BEAT / np.sqrt(len(audio) / rate))  # as chance falls with time


def has_notes(audio: Floats, rate: int) -> bool:
    """Whether a typical frame's partials are heard again a little earlier or later."""
    n_fft = fast_length(0.256 * rate)
    hop = n_fft // 2
    lowest, highest = (round(hz * n_fft / rate) for hz in _PITCHED_HZ)
    spectra = np.sqrt(magnitudes(audio / np.abs(audio).max(), n_fft, hop, highest)[lowest:]).T
    heard = np.flatnonzero(spectra.sum(axis=1) > 0.3 * spectra.sum(axis=1).mean())
    partials = unit_rows(spectra - uniform_filter1d(spectra, 25))[heard]
    apart = np.abs(heard[:, None] - heard) * hop / rate
    near = (apart >= _LAGS_SECONDS[0]) & (apart <= _LAGS_SECONDS[1])
    return bool(np.median(np.max(partials @ partials.T * near, axis=1)) > _REPETITION)
