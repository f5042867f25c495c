"""Other material from one source, and what has been learnt from it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream, cut
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import resampled

Learnt = TypeVar("Learnt")

_MOST_FRAMES = 4000  # spread over the solo, however long it is
_FRAMES_AT_ONCE = 64
_PAUSE = 0.15  # of the level at which the solo typically plays


def without_pauses(v: Floats) -> Floats:
    """The frames of (bands, frames) in which the source plays."""
    levels = v.sum(axis=0, dtype=np.float64)
    return v[:, levels >= _PAUSE * np.average(levels, weights=levels + 1e-300)]


class Solo:
    def __init__(self, audio: AudioStream) -> None:
        self.audio = audio
        self._learnt: dict[Hashable, Any] = {}
        self._learning = threading.Lock()

    def learnt(
        self, analysis: Analysis, learn: Callable[[Floats], Learnt], key: Hashable
    ) -> Learnt:
        """`learn` of the solo's spectrogram, done only once for each analysis and key."""
        with self._learning:
            if (analysis, key) not in self._learnt:
                self._learnt[analysis, key] = learn(self._spectrogram(analysis))
            return self._learnt[analysis, key]

    def _spectrogram(self, analysis: Analysis) -> Floats:
        """(bands, frames) with a mean of 1, and without the pauses."""
        samples = round(self.audio.duration * analysis.rate)
        hop = max(analysis.n_fft // 2, samples // (4 * _MOST_FRAMES))
        length = min(_FRAMES_AT_ONCE * hop, 10 * analysis.rate)
        pieces = [range(start, start + length) for start in range(0, samples, length)]
        parts = []
        for audio in cut(resampled(self.audio, analysis.rate), pieces):
            peak = np.abs(audio).max() or np.float32(1)
            parts.append(float(peak) * analysis.levels(audio / peak, hop).astype(np.float64))
        v = without_pauses(np.hstack(parts))
        v = v[:, :: 1 + v.shape[1] // _MOST_FRAMES]
        return (v / (v.mean() or 1) + 1e-9).astype(np.float32)
