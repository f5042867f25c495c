"""Resample a recording of any length and compute its spectrogram, one block at a time."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import soxr

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.stft import magnitudes

# Channels cancel if their sum, with all at one level, has less than this share of the power that
# unrelated channels would give. Two channels then have a correlation below −0.5, as ordinary stereo
# does when one channel's polarity is reversed.
_CANCELLED = 0.5


def mono_magnitudes(sound: AudioStream, analysis: Analysis) -> Iterator[Floats]:
    """Yield consecutive (bins, frames) parts of the sound's mono magnitude spectrogram.

    The frames are centred, and the sound is first resampled to `analysis.rate`.
    """
    return (mean_magnitudes(part, analysis) for part in whole_frames(sound, analysis))


def whole_frames(sound: AudioStream, analysis: Analysis) -> Iterator[Floats]:
    """Yield overlapping (samples, channels) parts that hold each centred STFT frame exactly once.

    The parts are at `analysis.rate`.
    """
    n_fft, hop = analysis.n_fft, analysis.hop_length
    margin = held = np.zeros((n_fft // 2, sound.channels), np.float32)
    samples = round(sound.samples * analysis.rate / sound.rate)
    for block in chain(conformed(sound, analysis.rate, samples).blocks(), [margin]):
        held = np.concatenate([held, block])
        if len(held) >= n_fft:
            yield held
            held = held[(1 + (len(held) - n_fft) // hop) * hop :]


def mean_magnitudes(part: Floats, analysis: Analysis) -> Floats:
    """Return the (bins, frames) magnitudes of a part from `whole_frames`.

    The channels' powers are averaged.
    """
    peak = np.abs(part).max()  # Scaling to a peak of 1 keeps the squares within float32's range.
    total = magnitudes(divided(part, peak), analysis.n_fft, analysis.hop_length, centred=False)
    return total * (peak / part.shape[1] ** 0.5)


def resampled(sound: AudioStream, rate: int) -> Iterator[Floats]:
    """Yield (samples, channels) blocks at `rate` Hz, followed by endless silence."""
    stream = soxr.ResampleStream(sound.rate, rate, sound.channels)
    for block in sound.blocks():
        if rate != sound.rate:
            block = stream.resample_chunk(np.ascontiguousarray(block, np.float32))
        yield block
    silence = np.zeros((rate, sound.channels), np.float32)
    yield from chain([stream.resample_chunk(silence, last=True)], repeat(silence))


def conformed(sound: AudioStream, rate: int, samples: int) -> AudioStream:
    """Return the sound resampled to `rate` Hz, and cut or padded at its end to `samples`."""
    spans = [range(start, min(start + BLOCK, samples)) for start in range(0, samples, BLOCK)]
    return AudioStream(lambda: cut(resampled(sound, rate), spans), rate, samples, sound.channels)


def mixed_down(sound: AudioStream) -> AudioStream:
    """Return the mean of the channels, after inverting any that would otherwise cancel."""
    if sound.channels == 1:
        return sound
    products = np.zeros((sound.channels, sound.channels))
    for block in sound.blocks():
        products += block.T.astype(np.float64) @ block
    levels = np.sqrt(np.diag(products))
    correlations = divided(products, np.outer(levels, levels))
    weights = np.full((sound.channels, 1), 1 / sound.channels, np.float32)
    if correlations.sum() < _CANCELLED * np.trace(correlations):
        weights[np.linalg.eigh(correlations)[1][:, -1] < 0] *= -1

    def blocks() -> Iterator[Floats]:
        return (block @ weights for block in sound.blocks())

    return sound._replace(blocks=blocks, channels=1)
