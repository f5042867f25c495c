"""Prepare recorded EEG for a decoder by resampling, screening, filtering and scaling it."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import signal

from neurosep.arrays import Flags, Floats, divided
from neurosep.errors import InputError

RATE = 32.0  # in Hz; the cortex follows sound only up to about 14 Hz
Band = tuple[float, float]  # in Hz; a low edge of 0 means no high-pass filter
BANDS: tuple[Band, ...] = ((0.0, 14.0), (0.5, 14.0), (1.0, 8.0))

_FLAT, _NOISY = 1e-3, 10.0  # times the median channel's amplitude
_CLIP = 4.0  # in standard deviations; EEG without artefacts hardly ever reaches this
_LOWEST_EDGE = 0.001  # Hz
_MAD_TO_SD = 1.4826


class Eeg(NamedTuple):
    """An Eeg holds EEG data, with flags for its usable channels and its bad frames."""

    data: Floats  # (channels, frames)
    usable: Flags  # (channels,)
    marked: Flags | None = None  # (frames,): the frames that are bad or missing, if any are

    @property
    def good(self) -> Flags:
        """Return (frames,) flags for the frames that are neither bad nor missing."""
        return np.ones(self.data.shape[1], bool) if self.marked is None else ~self.marked

    def slowed(self, rate: float) -> "Eeg":
        """Resample this EEG from `rate` Hz to the rate at which decoders work."""
        if rate == RATE:
            return self
        data = resampled(self.data, rate)
        return Eeg(data, self.usable, resampled_marks(~self.good, data.shape[1]))


class Preprocessing(NamedTuple):
    """A Preprocessing holds the band in Hz and the reference with which EEG is prepared."""

    band: Band
    average_reference: bool = True

    def apply(self, eeg: Eeg) -> Floats:
        """Filter, re-reference and robustly scale the EEG, and limit its artefacts.

        The result is (channels, frames). Unusable channels and bad frames are 0.
        """
        data = filtered(eeg.data[eeg.usable], self.band)[:, eeg.good]
        if self.average_reference and len(data) > 2:
            data -= data.mean(axis=0)
        data -= np.median(data, axis=1, keepdims=True)
        data = divided(data, _MAD_TO_SD * np.median(np.abs(data), axis=1, keepdims=True))
        # Scale down the frames that are loud on all channels.
        data /= np.maximum(np.sqrt(np.mean(data**2, axis=0)), 1)
        prepared = np.zeros(eeg.data.shape)
        prepared[np.ix_(eeg.usable, eeg.good)] = np.clip(data, -_CLIP, _CLIP)
        return prepared


def resampled(rows: Floats, rate: float, new_rate: float = RATE) -> Floats:
    """Resample (rows, samples) from `rate` to `new_rate` Hz, after removing each first value.

    A few rows are processed at a time, so that a long recording is never copied whole.
    """
    up, down = (Fraction(new_rate) / Fraction(rate)).limit_denominator(10_000).as_integer_ratio()
    parts = []
    for first in range(0, len(rows), 4):
        part = np.array(rows[first : first + 4], np.float64, order="C")
        part -= part[:, :1].copy()  # An amplifier's DC offset would come through as ripple.
        parts.append(signal.resample_poly(part, up, down, axis=1, padtype="line"))
    return np.vstack(parts)


def resampled_marks(marked: Flags, frames: int) -> Flags:
    """Turn (samples,) flags into (frames,) flags, marking a frame if any of its samples is."""
    return np.logical_or.reduceat(marked, np.arange(frames) * len(marked) // frames)


def screened(
    data: Floats, marked_bad: Flags, marked: Flags | None = None
) -> tuple[Eeg, dict[str, Flags]]:
    """Set aside the channels of (channels, frames) EEG that are marked bad, flat or noisy.

    `marked_bad` flags channels, and `marked` flags bad frames. Return the EEG, and (channels,)
    flags for each kind of fault. Raise InputError if no channel is left.
    """
    # Amplitudes are measured on the differences, so that slow drift does not count.
    steps = np.diff(data if marked is None else data[:, ~marked])
    amplitudes = np.median(np.abs(steps - np.median(steps, axis=1, keepdims=True)), axis=1)
    alive = (amplitudes > 0) & ~marked_bad
    if not alive.any():
        raise InputError(
            "The EEG cannot be used, as every channel is flat or marked bad. Check the recording "
            "and the choice of channels."
        )
    typical = np.median(amplitudes[alive])
    faults = {
        "marked bad": marked_bad,
        "flat": (amplitudes < _FLAT * typical) & ~marked_bad,
        "noisy": (amplitudes > _NOISY * typical) & ~marked_bad,
    }
    return Eeg(data, ~np.any(list(faults.values()), axis=0), marked), faults


def check_band(band: Band, rate: float = RATE) -> None:
    """Raise InputError unless EEG at `rate` Hz can be filtered to this band."""
    if not 0 <= band[0] < band[1] < rate / 2:
        raise InputError(
            f"The band must be given as LOW,HIGH, with 0 <= LOW < HIGH < {rate / 2:g} Hz."
        )
    if any(0 < edge < _LOWEST_EDGE for edge in band):
        raise InputError(
            f"An edge of the band cannot be under {_LOWEST_EDGE:g} Hz. Give a low edge of 0 for "
            "no high-pass filter."
        )


def filtered(data: Floats, band: Band, rate: float = RATE) -> Floats:
    """Filter the last axis to the band in Hz, with zero phase.

    A low edge of 0 gives no high-pass, and a high edge at or above half the rate gives no low-pass.
    """
    low, high = band
    sections = [signal.butter(4, high, fs=rate, output="sos")] if high < rate / 2 else []
    if low:
        sections.append(signal.butter(2, low, "highpass", fs=rate, output="sos"))
    if not sections:
        return data.copy()
    padding = min(data.shape[-1] - 1, int(3 * rate))
    return signal.sosfiltfilt(np.vstack(sections), data, padtype="even", padlen=padding)
