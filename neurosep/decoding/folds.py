"""Plan cross-validation folds that share no samples, neighbouring samples or stimuli."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints, correlations, runs
from neurosep.decoding.sign_hashes import Match
from neurosep.errors import InputError

MOST_FOLDS = 5  # Each fit then has 80% of the data, and more folds would take longer.
MOST_LAG_MS = 5000  # This is far beyond any response to sound.
_LEAST_FOLDS = 3  # Two folds would give no spread by which to compare settings.
_MOST_GROUP_FOLDS = 10  # Each fold keeps a covariance matrix in memory.
# The gap between folds exceeds the lags by this much, because both sound and EEG stay
# autocorrelated for about this long.
_GUARD_SECONDS = 0.5
_OPENING_FRAMES = 320  # This is ten seconds, within which different stimuli diverge.
# Openings that correlate above this are the same stimulus, even at another level or encoding.
_SAME_STIMULUS = 0.9


class Piece(NamedTuple):
    """A Piece is a run of a trial's frames that all belong to one fold."""

    fold: int
    frames: slice
    inner: slice  # the frames far enough from other folds to take part in cross-validation


class FoldPlan(NamedTuple):
    """A FoldPlan assigns every frame of every trial to a fold.

    `by_time` is true if the folds are blocks of time, and false if they are whole stimuli or
    groups.
    """

    pieces: list[list[Piece]]  # for each trial
    folds: int
    by_time: bool
    # This counts the stimuli that are held out in one fold but trained on in another.
    shared_stimuli: int = 0

    @property
    def inner_frames(self) -> Floats:
        """Return the (folds,) number of frames of each fold that cross-validation uses."""
        pieces = [piece for own in self.pieces for piece in own]
        lengths = [piece.inner.stop - piece.inner.start for piece in pieces]
        return np.bincount([piece.fold for piece in pieces], lengths, self.folds).astype(float)

    def folds_of(self, trial: int) -> Ints:
        """Return the (frames,) fold of each frame of the trial with this index."""
        pieces = self.pieces[trial]
        return np.repeat([p.fold for p in pieces], [p.frames.stop - p.frames.start for p in pieces])


def parts(pieces: Sequence[Piece], good: Flags, folds: int) -> Iterator[tuple[int, slice]]:
    """Yield the fold and the slice of each run of good frames in a trial.

    The guard frames between folds are given the index `folds`, which is one past the last fold.
    """
    indices = np.full(len(good), folds)
    for piece in pieces:
        indices[piece.inner] = piece.fold
    for index in np.unique(indices).tolist():
        yield from ((index, frames) for frames in runs(good & (indices == index)))


def check_lags(lags_ms: Sequence[float]) -> None:
    """Raise InputError unless the first and last lag, in ms, are in order and in range."""
    if not -MOST_LAG_MS <= lags_ms[0] <= lags_ms[1] <= MOST_LAG_MS:
        raise InputError(
            "The lags must be given as FIRST,LAST in milliseconds, with FIRST no later than LAST "
            f"and both within ±{MOST_LAG_MS}."
        )


def lag_range(lags_ms: Sequence[float], rate: float) -> range:
    """Return the frames at this rate in Hz that cover the first to the last lag."""
    first, last = (round(lag * rate / 1000, 6) for lag in lags_ms)
    return range(int(np.floor(first)), int(np.ceil(last)) + 1)


def guard_frames(lags: range, rate: float) -> int:
    """Return the number of frames to leave out on each side of a border between folds."""
    return round((len(lags) + _GUARD_SECONDS * rate) / 2)


def plan_folds(
    trials: Iterable[tuple[Floats, Flags]],
    guard: int,
    groups: Sequence[int] | None = None,
    overlaps: Sequence[Match] = (),
) -> FoldPlan:
    """Divide the trials into folds.

    If there are three or more stimuli, each fold holds whole stimuli. Otherwise each fold holds the
    same block of time in every trial.

    Each trial is given as its (rows, frames) target and the (frames,) flags of its good frames.
    `guard` is in frames. `groups` numbers each trial's listener or session from 0, and makes each
    fold hold whole groups instead. Where trials overlap, the shared frames get the earlier trial's
    fold in both trials.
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
        raise InputError(
            "The listeners or sessions to be left out all have the same recording, so none can "
            "be held out from the others. Check the EEG files in the table."
        )

    lengths = np.array(list(map(len, good)))
    longest = [lengths[np.equal(stimuli, stimulus)].max() for stimulus in range(len(openings))]
    labels = [
        np.arange(n) * MOST_FOLDS // longest[s] for s, n in zip(stimuli, lengths, strict=True)
    ]
    pieces, folds = _settled(labels, good, guard, overlaps)
    if folds < _LEAST_FOLDS:
        raise InputError(
            "There is too little distinct sound to cross-validate. Give longer stimuli, or at "
            "least three different ones."
        )
    return FoldPlan(pieces, folds, True)


def _settled(
    labels: list[Ints], good: list[Flags], guard: int, overlaps: Sequence[Match]
) -> tuple[list[list[Piece]], int]:
    """Return each trial's pieces and the number of folds, from each frame's intended fold."""
    for match in sorted(overlaps, key=lambda match: match.second):
        earlier, later = labels[match.first], labels[match.second]
        in_earlier, in_later = match.shared(len(earlier), len(later))
        later[in_later] = earlier[in_earlier]

    counts = np.zeros(_MOST_GROUP_FOLDS)
    for own, own_good in zip(labels, good, strict=True):
        for piece in _pieces(own, guard):
            counts[piece.fold] += own_good[piece.inner].sum()
    # A fold that is nearly empty is merged with the previous fold.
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
    """Return the index of the known stimulus that has this opening, adding it if it is new."""
    for number, other in enumerate(known):
        shared = min(opening.shape[1], other.shape[1])
        if correlations(opening[:, :shared], other[:, :shared]).item() > _SAME_STIMULUS:
            return number
    known.append(opening)
    return len(known) - 1
