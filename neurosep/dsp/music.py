"""Tell music from speech.

Music seldom pauses, and its beat and its recurring notes make one moment predictable from another.
A logistic model weighs these cues. The cues are measured on up to about a minute of (samples,
channels) audio, which must be at RATE and must not be silent.
"""

import numpy as np
import soxr
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, divided, unit_rows, weighed
from neurosep.dsp.stft import fast_length, magnitudes
from neurosep.fitted import fitted

WEIGHTS = fitted("routing")["music"]
RATE = 8000
_BEAT_SECONDS = (1, 4)  # Syllables have a rhythm too, but their rhythm does not last for a bar.
_LAGS_SECONDS = (0.25, 4)  # from the next note to about a bar
_PITCHED_HZ = (80, 3000)  # The partials of notes are resolved in this range.


def is_music(audio: Floats, rate: int) -> bool:
    """Say whether (samples, channels) audio at `rate` Hz is music. Silence is not music."""
    slow = soxr.resample(divided(audio, np.abs(audio).max()), rate, RATE, "LQ")
    return bool(slow.any()) and weighed(cues(slow), WEIGHTS) > 0


def cues(audio: Floats) -> dict[str, float]:
    """Measure the named inputs of the logistic model, on audio that is at RATE."""
    return {"notes": notes(audio), "beat": _beat(audio), "floor": floor(audio)}


def floor(audio: Floats) -> float:
    """Return the log of the quietest moments' power over the mean power, weighting bins equally."""
    n_fft = fast_length(0.128 * RATE)
    lowest, highest = (round(hz * n_fft / RATE) for hz in _PITCHED_HZ)
    powers = magnitudes(audio / np.abs(audio).max(), n_fft, n_fft // 2, highest)[lowest:] ** 2
    levels = divided(powers, powers.mean(axis=1, keepdims=True)).mean(axis=0)
    return float(np.log(np.quantile(levels, 0.03) + 0.01))


def _beat(audio: Floats) -> float:
    """Return the log of how well the onsets in eight bands predict the onsets 1 to 4 s later."""
    n_fft = fast_length(0.064 * RATE)
    hop = n_fft // 4
    spectrogram = magnitudes(audio / np.abs(audio).max(), n_fft, hop)
    edges = np.geomspace(4, len(spectrogram), 9).astype(int)
    levels = np.sqrt(np.add.reduceat(spectrogram, edges[:-1]))
    onsets = np.maximum(np.diff(levels), 0)
    onsets = unit_rows(onsets - uniform_filter1d(onsets, round(RATE / hop)))
    power = np.abs(fft.rfft(onsets, 2 * onsets.shape[1])) ** 2
    shortest, longest = (round(lag * RATE / hop) for lag in _BEAT_SECONDS)
    lags = slice(shortest, min(longest, onsets.shape[1]))
    autocorrelation = fft.irfft(power.mean(axis=0))[lags].max(initial=0)
    # Chance correlations fall with the square root of the duration, so scale by that root.
    return float(np.log(0.1 + autocorrelation * np.sqrt(len(audio) / RATE)))


def notes(audio: Floats) -> float:
    """Return how well a typical frame's partials match those of a frame 0.25 to 4 s away."""
    n_fft = fast_length(0.256 * RATE)
    hop = n_fft // 2
    lowest, highest = (round(hz * n_fft / RATE) for hz in _PITCHED_HZ)
    spectra = np.sqrt(magnitudes(audio / np.abs(audio).max(), n_fft, hop, highest)[lowest:]).T
    heard = np.flatnonzero(spectra.sum(axis=1) > 0.3 * spectra.sum(axis=1).mean())
    partials = unit_rows(spectra - uniform_filter1d(spectra, 25))[heard]
    apart = np.abs(heard[:, None] - heard) * hop / RATE
    near = (apart >= _LAGS_SECONDS[0]) & (apart <= _LAGS_SECONDS[1])
    return float(np.median(np.max(partials @ partials.T * near, axis=1)))
