"""Resampling and spectrograms for a recording of any length, a part at a time."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import soxr

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.stft import magnitudes

# Of the power that the sum of unrelated channels would have, all at one level. Two channels then
# correlate under −0.5, as ordinary stereo does with one side wired the wrong way round.
_CANCELLED = 0.5


def mono_magnitudes(sound: AudioStream, analysis: Analysis) -> Iterator[Floats]:
    """Consecutive (bins, frames) parts of the centred STFT, at the analysis' rate."""
    return (mean_magnitudes(part, analysis) for part in whole_frames(sound, analysis))


def whole_frames(sound: AudioStream, analysis: Analysis) -> Iterator[Floats]:
    """(samples, channels) parts at the analysis' rate, which hold each centred frame once."""
    n_fft, hop = analysis.n_fft, analysis.hop_length
    margin = held = np.zeros((n_fft // 2, sound.channels), np.float32)
    samples = round(sound.samples * analysis.rate / sound.rate)
    for block in chain(conformed(sound, analysis.rate, samples).blocks(), [margin]):
        held = np.concatenate([held, block])
        if len(held) >= n_fft:
            yield held
            held = held[(1 + (len(held) - n_fft) // hop) * hop :]


def mean_magnitudes(part: Floats, analysis: Analysis) -> Floats:
    """(bins, frames) of one of `whole_frames`, with the channels' powers averaged."""
    peak = np.abs(part).max()  # at a peak of 1, float32 can hold the squares
    total = magnitudes(divided(part, peak), analysis.n_fft, analysis.hop_length, centred=False)
    return total * (peak / part.shape[1] ** 0.5)


def resampled(sound: AudioStream, rate: int) -> Iterator[Floats]:
    """(samples, channels) blocks at this rate, and then silence without end."""
    stream = soxr.ResampleStream(sound.rate, rate, sound.channels)
    for block in sound.blocks():
        if rate != sound.rate:
            block = stream.resample_chunk(np.ascontiguousarray(block, np.float32))
        yield block
    silence = np.zeros((rate, sound.channels), np.float32)
    yield from chain([stream.resample_chunk(silence, last=True)], repeat(silence))


def conformed(sound: AudioStream, rate: int, samples: int) -> AudioStream:
    """At this rate, and cut or padded at its end to this length."""
    spans = [range(start, min(start + BLOCK, samples)) for start in range(0, samples, BLOCK)]
    return AudioStream(lambda: cut(resampled(sound, rate), spans), rate, samples, sound.channels)


def mixed_down(sound: AudioStream) -> AudioStream:
    """The mean of the channels, with some inverted if they would otherwise cancel."""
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
