"""Whiten side information and envelopes, so that each modulation frequency can be weighted."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from neurosep.arrays import Complexes, Floats, centred, divided, standardised

# Gain curves are given at these modulation frequencies, and are linear between them.
RATES_HZ = np.array([0, 0.15, 0.35, 0.6, 0.9, 1.3, 2, 3, 6, 9, 14])
_DRIFT_SECONDS = 10  # Drift on this time scale is slower than anything that a decoder follows.
_BURST_SECONDS = 0.35  # about the length of a blink
_MARGIN_SECONDS = 3  # The filters have decayed within this time.
_FLOOR = 0.01  # Below this share of the peak, a band holds only filter leakage and rounding errors.
# Power is averaged in bands of this width in log(frequency + knee), so that the bands are narrow at
# low frequencies.
_BAND_WIDTH, _KNEE_HZ, _BANDS = 0.3, 0.5, 24


class Whitened(NamedTuple):
    """Whitened holds the spectra of signals that have unit power at each frequency they contain."""

    spectra: Complexes  # (rows, bins)
    hz: Floats  # (bins,)
    # (bins,): the amplitude after whitening, which is 1 except at frequencies that the signals lack
    colour: Floats
    frames: slice  # the part of the padded signals that holds the original frames

    def gain(self, curve: Complexes) -> Complexes:
        """Interpolate a curve that is given at RATES_HZ, to get a (bins,) gain."""
        return np.interp(self.hz, RATES_HZ, curve, right=0)

    def rows(self, gain: Complexes | Floats | float = 1.0) -> Floats:
        """Return the whitened (rows, frames) signals, filtered by a gain for each bin."""
        return fft.irfft(self.spectra * gain)[:, self.frames]


def whitened(rows: Floats, frame_rate: float) -> Whitened:
    """Whiten (rows, frames) signals with one shared filter, which keeps their relative levels."""
    frames, margin = rows.shape[1], int(_MARGIN_SECONDS * frame_rate)
    length = 2 * fft.next_fast_len((frames + 1) // 2 + margin)
    # Pad by mirroring. A step at the ends would be in every signal, and would look like a match.
    padded = np.pad(centred(rows), [(0, 0), (margin, length - frames - margin)], "symmetric")
    spectra = fft.rfft(padded)
    hz = fft.rfftfreq(length, 1 / frame_rate)
    power = _smoothed(np.mean(np.abs(spectra) ** 2, axis=0) / length, hz)
    gains = flattening(power)
    own = slice(margin, margin + frames)
    return Whitened(spectra * gains, hz, np.sqrt(power) * gains, own)


def flattening(power: Floats) -> Floats:
    """Return the gains that bring each power to 1, except where it is negligible."""
    return 1 / np.sqrt(power + _FLOOR * (power.max() or 1))


def steadied(side: Floats, frame_rate: float, ceiling: float = 1.0) -> Floats:
    """Return standardised (rows, frames) signals with drift removed and bursts turned down.

    A blink or a loose electrode can throw a linear decoder's output off by fifty standard
    deviations. One such burst would outweigh minutes of evidence. `ceiling` is the most power that
    may remain, as a multiple of the usual power.
    """
    rows = standardised(side)
    rows = rows - np.median(rows, axis=1, keepdims=True)
    power = gaussian_filter1d(rows**2, _BURST_SECONDS * frame_rate)
    # A guide track may be silent most of the time, and its median power is then uninformative.
    usual = np.maximum(np.median(power, axis=1), power.mean(axis=1) / 10)[:, None]
    rows = rows / np.sqrt(np.maximum(1, divided(power, ceiling * usual)))
    drift = uniform_filter1d(rows, int(_DRIFT_SECONDS * frame_rate) + 2)
    return standardised(rows - drift)


def _smoothed(power: Floats, hz: Floats) -> Floats:
    places = np.log(hz + _KNEE_HZ)
    centres = np.linspace(places[0], places[-1], _BANDS)
    bands = (np.exp(-(((places - centre) / _BAND_WIDTH) ** 2) / 2) for centre in centres)
    means = np.array([band @ power / band.sum() for band in bands])
    if not means.all():
        return np.zeros_like(power)
    return np.exp(np.interp(places, centres, np.log(means)))
