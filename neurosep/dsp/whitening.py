"""Flattening the spectra of sides and envelopes, so that each rate can be given its due."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from neurosep.arrays import Complexes, Floats, centred, divided, standardised

# The rates of an envelope at which a gain is given. Between them it is a straight line.
RATES_HZ = np.array([0, 0.15, 0.35, 0.6, 0.9, 1.3, 2, 3, 6, 9, 14])
_DRIFT_SECONDS = 10  # slower than any rate that a decoder follows
_BURST_SECONDS = 0.35  # about the length of a blink
_MARGIN_SECONDS = 3  # the filters have died away by then
_FLOOR = 0.01  # of the peak. Below it, a band holds only what filters and rounding have left
# Power is averaged in bands of this width in log(rate + knee), so they are narrow at slow rates.
_BAND_WIDTH, _KNEE_HZ, _BANDS = 0.3, 0.5, 24


class Whitened(NamedTuple):
    """Signals with unit power at every rate that they have."""

    spectra: Complexes  # (rows, bins)
    hz: Floats  # (bins,)
    colour: Floats  # (bins,): their amplitude, which is 1 but at rates that they lack
    frames: slice  # of the padded signals, those that are their own

    def gain(self, curve: Complexes) -> Complexes:
        """(bins,), from a curve at RATES_HZ."""
        return np.interp(self.hz, RATES_HZ, curve, right=0)

    def rows(self, gain: Complexes | Floats | float = 1.0) -> Floats:
        """(rows, frames), filtered by a gain for each bin."""
        return fft.irfft(self.spectra * gain)[:, self.frames]


def whitened(rows: Floats, frame_rate: float) -> Whitened:
    """One filter serves all the (rows, frames), so they keep their levels against each other."""
    frames, margin = rows.shape[1], int(_MARGIN_SECONDS * frame_rate)
    length = 2 * fft.next_fast_len((frames + 1) // 2 + margin)
    # Mirrored, as a step at the ends would be there in every signal, and they would seem to match.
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
    """A (rows, frames) side without its drift, and with its bursts turned down.

    A blink or a loose electrode can throw a linear decoder out by fifty deviations. Left in, one
    of those outweighs minutes of evidence. `ceiling` is the most power left, over the usual.
    """
    rows = standardised(side)
    rows = rows - np.median(rows, axis=1, keepdims=True)
    power = gaussian_filter1d(rows**2, _BURST_SECONDS * frame_rate)
    # A guide track may be silent most of the time, and then its median says nothing.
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
