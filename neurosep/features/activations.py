"""Compute a sound's activations in an NMF dictionary that is learnt from the attended solos."""

from collections.abc import Iterable

import numpy as np

from neurosep.arrays import Floats, unit_rows
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.dsp.streaming import mono_magnitudes
from neurosep.features.envelope import COMPRESSION
from neurosep.nmf import kernel
from neurosep.nmf.updates import EPSILON, Factors, plain_penalty, rescaled

_ANALYSIS = Analysis(rate=16_000, n_fft=2048, hop_length=round(16_000 / RATE))
_LEARNING_FRAMES = 8000  # This is about four minutes, and limits the memory that is used.


def analyse(sound: AudioStream, rate: float = RATE) -> Floats:
    """Return the (bands, frames) spectrogram, with a mean of 1. Its frames are always at 32 Hz."""
    v = np.hstack([_ANALYSIS.pooled(part) for part in mono_magnitudes(sound, _ANALYSIS)])
    v /= v.mean() or 1  # Divide in place, as an hour's spectrogram is large.
    return np.maximum(v, EPSILON, out=v)


def learn(
    spectrograms: Iterable[Floats], count: int, components: int, rng: np.random.Generator
) -> Dictionary:
    """Learn an NMF dictionary from the (bands, frames) spectrograms of `count` solos.

    Each solo gives an equal share of a fixed number of frames, so that memory stays bounded.
    """
    share = max(1, _LEARNING_FRAMES // count)
    v = np.hstack([solo[:, rng.permutation(solo.shape[1])[:share]] for solo in spectrograms])
    start = rescaled(
        rng.random((len(v), components)) + 0.1, rng.random((components, v.shape[1])) + 0.1
    )
    w = kernel.iterate(kernel.tile(v), start, plain_penalty(start), 150).w
    return Dictionary(w / _ANALYSIS.widths[:, None], _ANALYSIS.frequencies)


def express(v: Floats, dictionary: Dictionary) -> Floats:
    """Return the compressed (components, frames) activations of a (bands, frames) spectrogram.

    The NMF runs on Vᵀ. The dictionary's spectra are then the rows of H, which can be held fixed.
    """
    spectra = unit_rows(dictionary.spectra.T * _ANALYSIS.widths)
    start = Factors(np.ones((v.shape[1], len(spectra))), spectra)
    held = plain_penalty(start)._replace(held=len(spectra))
    return kernel.iterate(kernel.tile(v.T), start, held, 50).w.T.astype(float) ** COMPRESSION
