"""Compute a sound's amplitude in a few mel bands."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.preprocessing import RATE, resampled
from neurosep.dsp.mel import mel_bank
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import mono_magnitudes
from neurosep.features.envelope import COMPRESSION

BANDS = 8  # Scalp EEG can tell only a few bands apart, and each band needs its own filter.
_ANALYSIS = Analysis(rate=16_000, n_fft=500, hop_length=125)


def analyse(sound: AudioStream, rate: float = RATE) -> Floats:
    """Return the compressed (BANDS, frames) amplitudes at this rate in Hz."""
    hz = np.fft.rfftfreq(_ANALYSIS.n_fft, 1 / _ANALYSIS.rate)
    bands = np.hstack([in_bands(part, hz) for part in mono_magnitudes(sound, _ANALYSIS)])
    return resampled(bands**COMPRESSION, _ANALYSIS.frame_rate, rate)


def in_bands(spectrogram: Floats, hz: Floats) -> Floats:
    """Pool (..., bins, frames) amplitudes at the frequencies `hz` into (..., BANDS, frames).

    The bands divide the power among them, so their root sum of squares is the sound's envelope.
    """
    bank = mel_bank(hz, BANDS, _ANALYSIS.rate / 2)
    return np.sqrt(bank.astype(spectrogram.dtype) @ spectrogram**2)
