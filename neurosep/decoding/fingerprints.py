"""Recognising EEG that a decoder was trained on, even as an excerpt or in another file."""

import numpy as np

from neurosep.arrays import Floats, Ints

_RUN = 8  # samples that one hash covers
_KEPT = 128  # one hash in this many
_MIX = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(eeg: Floats) -> Ints:
    """Hashes of short runs of samples, chosen by their own value and so not by their position."""
    frames = np.zeros(eeg.shape[1], np.uint64)
    for channel in eeg:
        frames += channel.astype(np.float32).view(np.uint32)
    hashes = np.zeros(max(0, len(frames) - _RUN), np.uint64)
    for offset in range(_RUN):
        hashes = (hashes + frames[offset : offset + len(hashes)]) * _MIX
    moving = np.diff(frames)[: len(hashes)] != 0  # any two recordings may share a flat stretch
    return np.unique(hashes[moving & (hashes < 2**64 // _KEPT)])
