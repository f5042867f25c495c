"""What a decoder keeps of its training, so that it never decodes a stretch that it has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.decoding.sign_hashes import Match, SignHashes

UNSEEN = -1

_RUN = 8  # samples that one hash covers
_KEPT = 128  # one hash in this many
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Seen(Enum):
    """Whether a decoder was trained on some EEG, and what its user is told."""

    NEVER = ""
    HELD_OUT = (
        "the decoder was trained on some of this EEG, so that was decoded by the weights of its "
        "cross-validation, which never saw it"
    )
    LEARNT = (
        "the decoder was trained on some of this EEG, so the result is too good to be true; "
        "train it again, and it will know its training trials"
    )

    def findings(self) -> dict[str, bool]:
        return {"trained_on": self is not Seen.NEVER, "held_out": self is Seen.HELD_OUT}


@dataclass(frozen=True)
class Memory:
    """Decoders of formats 1 and 2, and those that take raw EEG, have only the fingerprints."""

    fingerprints: Ints
    sign_hashes: Sequence[Flags] = ()  # of each training trial
    folds: Sequence[Ints] = ()  # (frames,) for each: the fold in which a frame was held out

    def recall(
        self, samples: Floats, sign_hash: Flags | None, reach: int
    ) -> tuple[Seen, Ints | None]:
        """Say whether the decoder was trained on some of these (channels, samples).

        If their sketch is found, also return each frame's fold. A fold counts for `reach` frames
        past its end.
        """
        if self.sign_hashes and sign_hash is not None:
            folds = self.folds_in(sign_hash, reach)
            if np.any(folds != UNSEEN):
                return Seen.HELD_OUT, folds
        is_known = np.isin(fingerprints(samples), self.fingerprints).any()
        return Seen.LEARNT if is_known else Seen.NEVER, None

    def folds_in(self, sign_hash: Flags, reach: int) -> Ints:
        """Return the fold in which each of a sketch's frames was held out, or UNSEEN."""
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
    """Hashes of short runs of samples, chosen by their own value and so not by their position."""
    frames = np.zeros(eeg.shape[1], np.uint64)
    for channel in eeg:
        frames += channel.astype(np.float32).view(np.uint32)
    hashes = np.zeros(max(0, len(frames) - _RUN), np.uint64)
    for offset in range(_RUN):
        hashes = (hashes + frames[offset : offset + len(hashes)]) * _MIX
    moving = np.diff(frames)[: len(hashes)] != 0  # any two recordings may share a flat stretch
    return np.unique(hashes[moving & (hashes < 2**64 // _KEPT)])
