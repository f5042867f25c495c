"""Analyse a solo, which is a separate recording of one source, and cache what is learnt from it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.segments import AudioStream, cut
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import resampled

Learnt = TypeVar("Learnt")

_MOST_FRAMES = 4000  # These frames are spread over the whole solo, however long it is.
_FRAMES_AT_ONCE = 64
_PAUSE = 0.15  # A frame below this share of the solo's typical playing level is a pause.

# The key is a solo's `blocks`, so that the cached results are dropped when the solo is closed.
_learnt: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


def learn_once(
    solo: AudioStream, analysis: Analysis, learn: Callable[[Floats], Learnt], key: Hashable
) -> Learnt:
    """Return the result of `learn` on the solo's (bands, frames) spectrogram.

    The result is cached, and is reused for later mixtures with the same `analysis` and `key`.
    """
    known = _learnt.setdefault(solo.blocks, {})
    if (analysis, key) not in known:
        known[analysis, key] = learn(_spectrogram(solo, analysis))
    return known[analysis, key]


def without_pauses(v: Floats) -> Floats:
    """Return the frames of a (bands, frames) spectrogram in which the source is playing."""
    levels = v.sum(axis=0, dtype=np.float64)
    return v[:, levels >= _PAUSE * np.average(levels, weights=levels + 1e-300)]


def _spectrogram(solo: AudioStream, analysis: Analysis) -> Floats:
    """Return the solo's (bands, frames) spectrogram without its pauses, scaled to a mean of 1."""
    samples = round(solo.duration * analysis.rate)
    hop = max(analysis.n_fft // 2, samples // (4 * _MOST_FRAMES))
    length = min(_FRAMES_AT_ONCE * hop, 10 * analysis.rate)
    pieces = [range(start, start + length) for start in range(0, samples, length)]
    parts = []
    for audio in map(without_offset, cut(resampled(solo, analysis.rate), pieces)):
        peak = np.abs(audio).max() or np.float32(1)
        parts.append(float(peak) * analysis.levels(audio / peak, hop).astype(np.float64))
    v = without_pauses(np.hstack(parts))
    v = v[:, :: 1 + v.shape[1] // _MOST_FRAMES]
    return (v / (v.mean() or 1) + 1e-9).astype(np.float32)
