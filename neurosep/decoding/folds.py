"""Folds for cross-validation that leak neither neighbouring samples nor a repeated stimulus."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, correlations

MOST_FOLDS = 5
_MOST_GROUP_FOLDS = 10  # each fold keeps a covariance matrix
_OPENING_FRAMES = 320
_SAME_STIMULUS = 0.9  # correlation, so that another level or encoding is still the same piece


class Piece(NamedTuple):
    """Frames of a trial."""

    fold: int
    frames: slice
    inner: slice  # those far enough from other folds to take part in cross-validation


class Plan(NamedTuple):
    pieces: list[list[Piece]]  # for each trial
    folds: int
    by_time: bool
    shared_stimuli: int = 0  # those that are held out in one fold, and trained on in another


def plan_folds(targets: Iterable[Floats], guard: int, groups: Sequence[int] | None = None) -> Plan:
    """Whole stimuli, if there are three or more, or else the same blocks of time in each.

    `targets` are (rows, frames), and `guard` is in frames. With `groups`, which number each trial's
    listener or session from 0, whole groups are held out instead.
    """
    lengths = []
    stimuli = []
    openings: list[Floats] = []
    for target in targets:
        lengths.append(target.shape[1])
        stimuli.append(_identify(target[:, :_OPENING_FRAMES].sum(axis=0, keepdims=True), openings))
    if groups is not None:
        return _whole_trials([group % _MOST_GROUP_FOLDS for group in groups], lengths, stimuli)
    if len(openings) >= 3:
        return _whole_trials([stimulus % MOST_FOLDS for stimulus in stimuli], lengths, stimuli)
    longest = [max(np.compress(np.equal(stimuli, s), lengths)) for s in range(len(openings))]
    blocks = [_blocks(n, longest[s], guard) for s, n in zip(stimuli, lengths, strict=True)]
    return Plan(blocks, MOST_FOLDS, True)


def _whole_trials(folds: list[int], lengths: list[int], stimuli: list[int]) -> Plan:
    pieces = [[Piece(f, slice(0, n), slice(0, n))] for f, n in zip(folds, lengths, strict=True)]
    folds_of_stimulus = Counter(stimulus for stimulus, _ in set(zip(stimuli, folds, strict=True)))
    shared = sum(count > 1 for count in folds_of_stimulus.values())
    return Plan(pieces, max(folds) + 1, False, shared)


def _identify(opening: Floats, known: list[Floats]) -> int:
    """The number of the stimulus that starts like this, which is added if it is new."""
    for number, other in enumerate(known):
        shared = min(opening.shape[1], other.shape[1])
        if correlations(opening[:, :shared], other[:, :shared]).item() > _SAME_STIMULUS:
            return number
    known.append(opening)
    return len(known) - 1


def _blocks(length: int, longest: int, guard: int) -> list[Piece]:
    borders, pieces = np.linspace(0, longest, MOST_FOLDS + 1).astype(int), []
    for fold in range(MOST_FOLDS):
        start, stop = int(borders[fold]), min(int(borders[fold + 1]), length)
        first = min(start + guard * (start > 0), stop)
        last = max(first, min(borders[fold + 1] - guard * (fold < MOST_FOLDS - 1), stop))
        if start < stop:
            pieces.append(Piece(fold, slice(start, stop), slice(first, int(last))))
    return pieces
