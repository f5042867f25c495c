"""Recognise a decoder's training EEG, so that no stretch is decoded by weights fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.decoding.sign_hashes import Match, SignHashes

UNSEEN = -1

_RUN = 8  # samples that one hash covers
_KEPT = 128  # One hash in this many is kept.
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Seen(Enum):
    """Seen says whether a decoder was trained on some EEG. Each value is the user's warning."""

    NEVER = ""
    HELD_OUT = (
        "The decoder was trained on some of this EEG. That part was therefore decoded with weights "
        "from cross-validation, which never saw it."
    )
    LEARNT = (
        "The decoder was trained on some of this EEG, so the result is too good to be true. Train "
        "the decoder again, so that it can decode its training trials with weights from "
        "cross-validation."
    )

    def findings(self) -> dict[str, bool]:
        """Return the report's `trained_on` and `held_out` entries."""
        return {"trained_on": self is not Seen.NEVER, "held_out": self is Seen.HELD_OUT}


@dataclass(frozen=True)
class Memory:
    """A Memory holds the hashes by which a decoder recognises the EEG that it was trained on.

    Decoders of formats 1 and 2, and decoders that take raw EEG, have only the fingerprints.
    """

    fingerprints: Ints
    sign_hashes: Sequence[Flags] = ()  # of each training trial
    folds: Sequence[Ints] = ()  # (frames,) for each: the fold in which a frame was held out

    def recall(
        self, samples: Floats, sign_hash: Flags | None, reach: int
    ) -> tuple[Seen, Ints | None]:
        """Return whether the decoder was trained on any of these (channels, samples).

        If their sign hash matches a training trial, also return each frame's fold, and otherwise
        None. A trial's first and last folds extend `reach` frames beyond its ends.
        """
        if self.sign_hashes and sign_hash is not None:
            folds = self.folds_in(sign_hash, reach)
            if np.any(folds != UNSEEN):
                return Seen.HELD_OUT, folds
        is_known = np.isin(fingerprints(samples), self.fingerprints).any()
        return Seen.LEARNT if is_known else Seen.NEVER, None

    def folds_in(self, sign_hash: Flags, reach: int) -> Ints:
        """Return the fold in which each frame of a sign hash was held out, or UNSEEN."""
        found = np.full(sign_hash.shape[1], UNSEEN)
        matches = self._searchable.matches(SignHashes([sign_hash]))
        for margin in (reach, 0):
            for trial, _, shift in matches:
                folds = np.pad(self.folds[trial], margin, "edge")
                theirs, ours = Match(trial, 0, shift + margin).shared(len(folds), len(found))
                found[ours] = folds[theirs]
        return found

    @cached_property
    def _searchable(self) -> SignHashes:
        return SignHashes(self.sign_hashes)


def fingerprints(eeg: Floats) -> Ints:
    """Return hashes of short runs of the (channels, samples) EEG, to recognise exact copies.

    Only some hashes are kept. They are chosen by their value and not by their position, so an
    excerpt keeps the same hashes as the whole recording.
    """
    frames = np.zeros(eeg.shape[1], np.uint64)
    for channel in eeg:
        frames += channel.astype(np.float32).view(np.uint32)
    hashes = np.zeros(max(0, len(frames) - _RUN), np.uint64)
    for offset in range(_RUN):
        hashes = (hashes + frames[offset : offset + len(hashes)]) * _MIX
    # Flat stretches are skipped, as any two recordings may share one.
    moving = np.diff(frames)[: len(hashes)] != 0
    return np.unique(hashes[moving & (hashes < 2**64 // _KEPT)])
