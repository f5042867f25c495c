"""Folds for cross-validation that share neither samples, nor neighbouring ones, nor a stimulus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints, correlations, runs
from neurosep.decoding.sign_hashes import Match
from neurosep.errors import InputError

MOST_FOLDS = 5  # each fit then has 80% of the data, and more folds cost time
MOST_LAG_MS = 5000  # far beyond any response to sound
_LEAST_FOLDS = 3  # two would give no spread to compare settings by
_MOST_GROUP_FOLDS = 10  # each fold keeps a covariance matrix
_GUARD_SECONDS = 0.5  # beyond the lags: sound and EEG both stay correlated for about this long
_OPENING_FRAMES = 320  # ten seconds, by which different pieces have parted
_SAME_STIMULUS = 0.9  # correlation, so that another level or encoding is still the same piece


class Piece(NamedTuple):
    """Frames of a trial."""

    fold: int
    frames: slice
    inner: slice  # those far enough from other folds to take part in cross-validation


class FoldPlan(NamedTuple):
    pieces: list[list[Piece]]  # for each trial
    folds: int
    by_time: bool
    shared_stimuli: int = 0  # those that are held out in one fold, and trained on in another

    @property
    def inner_frames(self) -> Floats:
        """(folds,): how many frames of each take part in cross-validation."""
        pieces = [piece for own in self.pieces for piece in own]
        lengths = [piece.inner.stop - piece.inner.start for piece in pieces]
        return np.bincount([piece.fold for piece in pieces], lengths, self.folds).astype(float)

    def folds_of(self, trial: int) -> Ints:
        """(frames,)"""
        pieces = self.pieces[trial]
        return np.repeat([p.fold for p in pieces], [p.frames.stop - p.frames.start for p in pieces])


def parts(pieces: Sequence[Piece], good: Flags, folds: int) -> Iterator[tuple[int, slice]]:
    """A trial's stretches of good frames, each with its fold. The guards' is one past the last."""
    indices = np.full(len(good), folds)
    for piece in pieces:
        indices[piece.inner] = piece.fold
    for index in np.unique(indices).tolist():
        yield from ((index, frames) for frames in runs(good & (indices == index)))


def check_lags(lags_ms: Sequence[float]) -> None:
    if not -MOST_LAG_MS <= lags_ms[0] <= lags_ms[1] <= MOST_LAG_MS:
        raise InputError(
            f"the lags must be FIRST,LAST in milliseconds, in order and within ±{MOST_LAG_MS}"
        )


def lag_range(lags_ms: Sequence[float], rate: float) -> range:
    """Return the frames at this rate in Hz that cover the first to the last lag."""
    first, last = (round(lag * rate / 1000, 6) for lag in lags_ms)
    return range(int(np.floor(first)), int(np.ceil(last)) + 1)


def guard_frames(lags: range, rate: float) -> int:
    """On each side of a border between folds."""
    return round((len(lags) + _GUARD_SECONDS * rate) / 2)


def plan_folds(
    trials: Iterable[tuple[Floats, Flags]],
    guard: int,
    groups: Sequence[int] | None = None,
    overlaps: Sequence[Match] = (),
) -> FoldPlan:
    """Whole stimuli, if there are three or more, or else the same blocks of time in each.

    A trial is its (rows, frames) target and which frames are good. `guard` is in frames. With
    `groups`, which number each trial's listener or session from 0, whole groups are held out
    instead. Where trials overlap, the shared frames have the earlier trial's fold in both.
    """
    good = []
    stimuli = []
    openings: list[Floats] = []
    for target, own_good in trials:
        good.append(own_good)
        stimuli.append(_identify(target[:, :_OPENING_FRAMES].sum(axis=0, keepdims=True), openings))

    if groups is None:
        whole, least = [stimulus % MOST_FOLDS for stimulus in stimuli], _LEAST_FOLDS
    else:
        whole, least = [group % _MOST_GROUP_FOLDS for group in groups], 2
    labels = [np.full(len(frames), fold) for frames, fold in zip(good, whole, strict=True)]
    pieces, folds = _settled(labels, good, guard, overlaps)
    if folds >= least:
        folds_of_stimulus = Counter(
            stimulus for stimulus, _ in set(zip(stimuli, whole, strict=True))
        )
        return FoldPlan(
            pieces, folds, False, sum(count > 1 for count in folds_of_stimulus.values())
        )
    if groups is not None:
        raise InputError("those to be left out all have the same recording; check the table")

    lengths = np.array(list(map(len, good)))
    longest = [lengths[np.equal(stimuli, stimulus)].max() for stimulus in range(len(openings))]
    labels = [
        np.arange(n) * MOST_FOLDS // longest[s] for s, n in zip(stimuli, lengths, strict=True)
    ]
    pieces, folds = _settled(labels, good, guard, overlaps)
    if folds < _LEAST_FOLDS:
        raise InputError(
            "too little distinct sound to cross-validate; give longer stimuli, or three or more"
        )
    return FoldPlan(pieces, folds, True)


def _settled(
    labels: list[Ints], good: list[Flags], guard: int, overlaps: Sequence[Match]
) -> tuple[list[list[Piece]], int]:
    """The pieces and the number of folds, from each frame's fold as it was meant to be."""
    for match in sorted(overlaps, key=lambda match: match.second):
        earlier, later = labels[match.first], labels[match.second]
        in_earlier, in_later = match.shared(len(earlier), len(later))
        later[in_later] = earlier[in_earlier]

    counts = np.zeros(_MOST_GROUP_FOLDS)
    for own, own_good in zip(labels, good, strict=True):
        for piece in _pieces(own, guard):
            counts[piece.fold] += own_good[piece.inner].sum()
    # A fold with next to nothing in it joins the one before.
    numbers = np.maximum(np.cumsum(counts > guard // 2 + 2) - 1, 0)
    return [_pieces(numbers[own], guard) for own in labels], int(numbers[-1]) + 1


def _pieces(labels: Ints, guard: int) -> list[Piece]:
    borders = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    pieces = []
    for start, stop in pairwise(borders):
        first = min(start + guard * (start > 0), stop)
        last = max(first, stop - guard * (stop < len(labels)))
        pieces.append(Piece(int(labels[start]), slice(start, stop), slice(first, last)))
    return pieces


def _identify(opening: Floats, known: list[Floats]) -> int:
    """The number of the stimulus that starts like this, which is added if it is new."""
    for number, other in enumerate(known):
        shared = min(opening.shape[1], other.shape[1])
        if correlations(opening[:, :shared], other[:, :shared]).item() > _SAME_STIMULUS:
            return number
    known.append(opening)
    return len(known) - 1
