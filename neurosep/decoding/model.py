"""Define the values that pass between a decoder and the code that all decoders share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.decoding.folds import FoldPlan, Piece, parts
from neurosep.decoding.preprocessing import Eeg
from neurosep.progress import Track, untracked

Arrays = dict[str, np.ndarray]  # all that a decoder has learnt
# A Refit takes (rows, frames) targets and their times in seconds. It fits the decoder again, and
# returns the side information at those times.
Refit = Callable[[Floats, Floats], Floats]


class Listening(NamedTuple):
    """A Listening holds one trial's EEG, and the (rows, frames) features of what was heard."""

    eeg: Eeg
    sounds: Floats


@dataclass(frozen=True)
class TrainingSet:
    """A TrainingSet holds the trials to train a decoder on, and their division into folds."""

    trials: Sequence[Listening]  # The trials may be kept on disk.
    plan: FoldPlan
    rate: float  # of the frames, in Hz
    threads: int = 1
    track: Track = untracked
    matched: int = 0  # the number of the sounds' last rows that are features for the matched rows
    start: Arrays | None = None  # of the earlier decoder that is to be adapted

    def frames_without(self, fold: int, number: int, good: Flags) -> Flags:
        """Return (frames,) flags of a trial's frames to train on when `fold` is held out.

        These are the good frames that lie well inside the other folds. `number` is the trial's
        index.
        """
        used = np.zeros(len(good), bool)
        for index, frames in parts(self.plan.pieces[number], good, self.plan.folds):
            used[frames] = index not in (fold, self.plan.folds)
        return used

    def shortened(self, share: float) -> Self:
        """Return these trials, with only the first share of each fold's frames left to train on."""
        left = share * self.plan.inner_frames
        pieces: list[list[Piece]] = []
        for own in self.plan.pieces:
            pieces.append([])
            for piece in own:
                first, stop = piece.inner.start, piece.inner.stop
                kept = min(stop - first, round(left[piece.fold]))
                left[piece.fold] -= kept
                pieces[-1].append(piece._replace(inner=slice(first, first + kept)))
        return replace(self, plan=self.plan._replace(pieces=pieces), track=untracked)

    def only(self, numbers: Sequence[int]) -> Self:
        """Return a training set with only the trials at these indices, in the same folds."""
        plan = self.plan._replace(pieces=[self.plan.pieces[number] for number in numbers])
        return replace(self, trials=_Some(self.trials, numbers), plan=plan)


@dataclass(frozen=True)
class _Some(Sequence[Listening]):
    """A _Some is a subset of trials, which stay on disk until they are asked for."""

    trials: Sequence[Listening]
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return self.trials[self.numbers[index]]
