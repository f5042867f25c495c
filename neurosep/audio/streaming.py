"""Resampling and spectrograms for a recording of any length, a part at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import librosa
import numpy as np
import soxr

from neurosep.arrays import Floats
from neurosep.audio.segments import BLOCK, AudioStream, cut
from neurosep.audio.spectrogram import Analysis


def mono_magnitudes(blocks: Iterable[Floats], rate: int, analysis: Analysis) -> Iterator[Floats]:
    """Consecutive (bins, frames) parts of the centred STFT, in mono at the analysis' rate."""
    n_fft, hop = analysis.n_fft, analysis.hop_length
    margin = held = np.zeros(n_fft // 2, np.float32)
    for samples in chain(_mono(blocks, rate, analysis.rate), [margin]):
        held = np.concatenate([held, samples])
        if len(held) >= n_fft:
            part = np.abs(librosa.stft(held, n_fft=n_fft, hop_length=hop, center=False))
            held = held[part.shape[1] * hop :]
            yield part


def resampled(sound: AudioStream, rate: int) -> Iterator[Floats]:
    """(samples, channels) blocks at this rate, and then silence without end."""
    stream = soxr.ResampleStream(sound.rate, rate, sound.channels)
    for block in sound.blocks():
        yield block if rate == sound.rate else stream.resample_chunk(np.ascontiguousarray(block))
    silence = np.zeros((rate, sound.channels), np.float32)
    yield from chain([stream.resample_chunk(silence, last=True)], repeat(silence))


def conformed(sound: AudioStream, rate: int, samples: int) -> AudioStream:
    """At this rate, and cut or padded at its end to this length."""
    spans = [range(start, min(start + BLOCK, samples)) for start in range(0, samples, BLOCK)]
    return AudioStream(lambda: cut(resampled(sound, rate), spans), rate, samples, sound.channels)


def mixed_down(sound: AudioStream) -> AudioStream:
    def blocks() -> Iterator[Floats]:
        return (block.mean(axis=1, keepdims=True) for block in sound.blocks())

    return sound._replace(blocks=blocks, channels=1)


def _mono(blocks: Iterable[Floats], rate: int, new_rate: int) -> Iterator[Floats]:
    stream = soxr.ResampleStream(rate, new_rate, 1)
    for block in blocks:
        yield stream.resample_chunk(block.mean(axis=1))
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)
