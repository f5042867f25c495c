"""From a recording to what the decoder sees."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import signal

from neurosep.arrays import Flags, Floats, divided
from neurosep.errors import InputError

RATE = 32.0  # cortex follows sound only up to about 14 Hz
Band = tuple[float, float]  # in Hz; a low edge of 0 is no high-pass
BANDS: tuple[Band, ...] = ((0.0, 14.0), (0.5, 14.0), (1.0, 8.0))

_FLAT, _WILD = 1e-3, 10.0  # times the median channel's amplitude
_CLIP = 4.0
_LOWEST_EDGE = 0.001  # Hz
_MAD_TO_SD = 1.4826


class Eeg(NamedTuple):
    data: Floats  # (channels, frames)
    usable: Flags  # (channels,)


class Preprocessing(NamedTuple):
    band: Band
    average_reference: bool = True

    def apply(self, eeg: Eeg) -> Floats:
        """Filter, re-reference, scale robustly and tame artefacts. Unusable channels become 0."""
        good = _filtered(eeg.data[eeg.usable], self.band)
        if self.average_reference and len(good) > 2:
            good -= good.mean(axis=0)
        good -= np.median(good, axis=1, keepdims=True)
        good = divided(good, _MAD_TO_SD * np.median(np.abs(good), axis=1, keepdims=True))
        good /= np.maximum(np.sqrt(np.mean(good**2, axis=0)), 1)  # frames loud on all channels
        prepared = np.zeros(eeg.data.shape)
        prepared[eeg.usable] = np.clip(good, -_CLIP, _CLIP)
        return prepared


def resampled(rows: Floats, rate: float) -> Floats:
    """At RATE, a few rows at a time so that a long recording is never copied whole."""
    up, down = (Fraction(RATE) / Fraction(rate)).limit_denominator(10_000).as_integer_ratio()
    parts = []
    for first in range(0, len(rows), 4):
        part = np.array(rows[first : first + 4], np.float64, order="C")
        part -= part[:, :1].copy()  # an amplifier's offset would come through as ripple
        parts.append(signal.resample_poly(part, up, down, axis=1, padtype="line"))
    return np.vstack(parts)


def screened(data: Floats, marked_bad: Flags) -> tuple[Eeg, dict[str, Flags]]:
    """Set aside the channels that are marked bad, flat or wild, and say which are which."""
    steps = np.diff(data)  # so that slow drift does not count
    amplitudes = np.median(np.abs(steps - np.median(steps, axis=1, keepdims=True)), axis=1)
    alive = (amplitudes > 0) & ~marked_bad
    if not alive.any():
        raise InputError("every channel is flat or marked bad")
    typical = np.median(amplitudes[alive])
    faults = {
        "marked bad": marked_bad,
        "flat": (amplitudes < _FLAT * typical) & ~marked_bad,
        "wild": (amplitudes > _WILD * typical) & ~marked_bad,
    }
    return Eeg(data, ~np.any(list(faults.values()), axis=0)), faults


def check_band(band: Band) -> None:
    if not 0 <= band[0] < band[1] < RATE / 2:
        raise InputError(f"the band must be LOW,HIGH with 0 <= LOW < HIGH < {RATE / 2:g} Hz")
    if any(0 < edge < _LOWEST_EDGE for edge in band):
        raise InputError(f"no filter has an edge under {_LOWEST_EDGE:g} Hz; give 0 for none")


def _filtered(data: Floats, band: Band) -> Floats:
    low, high = band
    sections = signal.butter(4, high, fs=RATE, output="sos")
    if low:
        sections = np.vstack([sections, signal.butter(2, low, "highpass", fs=RATE, output="sos")])
    padding = min(data.shape[1] - 1, int(3 * RATE))
    return signal.sosfiltfilt(sections, data, padtype="even", padlen=padding)
