"""The spectrogram of a recording of any length, a part at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain

import librosa
import numpy as np
import soxr

from neurosep.arrays import Floats
from neurosep.audio.spectrogram import Analysis


def mono_magnitudes(blocks: Iterable[Floats], rate: int, analysis: Analysis) -> Iterator[Floats]:
    """Consecutive (bins, frames) parts of the centred STFT, in mono at the analysis' rate."""
    n_fft, hop = analysis.n_fft, analysis.hop_length
    margin = held = np.zeros(n_fft // 2, np.float32)
    for samples in chain(_resampled(blocks, rate, analysis.rate), [margin]):
        held = np.concatenate([held, samples])
        if len(held) >= n_fft:
            part = np.abs(librosa.stft(held, n_fft=n_fft, hop_length=hop, center=False))
            held = held[part.shape[1] * hop :]
            yield part


def _resampled(blocks: Iterable[Floats], rate: int, new_rate: int) -> Iterator[Floats]:
    stream = soxr.ResampleStream(rate, new_rate, 1)
    for block in blocks:
        yield stream.resample_chunk(block.mean(axis=1))
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)
