"""Compute a sound's envelope, and prepare a user's own features, which may also be envelopes."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.preprocessing import RATE, resampled
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import mono_magnitudes

COMPRESSION = 0.6  # Loudness grows as this power of the amplitude.
_RIPPLE = 0.05  # Filtering can take an envelope below zero by up to this share of its peak.
_BRIEF = Analysis(rate=16_000, n_fft=512, hop_length=round(8000 / RATE))


def analyse(sound: AudioStream, rate: float = RATE) -> Floats:
    """Return the compressed envelope, as (1, frames) at this rate in Hz."""
    fine_rate = 4 * rate
    power, done = np.zeros(round(sound.samples * fine_rate / sound.rate) + 1), 0
    for block in sound.blocks():
        frames = np.rint(np.arange(done, done + len(block)) * fine_rate / sound.rate).astype(int)
        sums = np.bincount(frames - frames[0], np.square(block, dtype=np.float64).sum(axis=1))
        power[frames[0] : frames[-1] + 1] += sums
        done += len(block)
    power *= fine_rate / sound.rate / sound.channels  # This makes levels comparable between files.
    return resampled(power[None] ** (COMPRESSION / 2), fine_rate, rate)


def band_sums(sound: AudioStream) -> Floats:
    """Return two other kinds of envelope, as (2, frames) at twice RATE.

    The first row is the sum of the spectrogram's magnitudes, and the second is the sum of the
    compressed magnitudes. Soft, high sounds count for more in these than in the usual envelope.
    """
    parts = mono_magnitudes(sound, _BRIEF)
    return np.hstack([[v.sum(axis=0), np.sum(v**COMPRESSION, axis=0)] for v in parts])


def is_amplitude(rows: Floats) -> bool:
    """Say whether the rows look like amplitudes, which dip at most slightly below zero."""
    return bool(rows.min() >= -_RIPPLE * rows.max())


def given(rows: Floats, rate: float, compress: bool, new_rate: float = RATE) -> Floats:
    """Resample a user's own (rows, samples) features from `rate` to `new_rate`, both in Hz.

    With `compress`, the rows are first rectified and compressed like our own envelopes.
    """
    return resampled(np.maximum(rows, 0) ** COMPRESSION if compress else rows, rate, new_rate)
