"""Pooling evidence over a long recording, as far as the listener stays with one source.

A segment's components are matched to its neighbours' by their spectra, so that the neighbours'
evidence counts for them too. A hidden Markov model over the segment's blind groups says where, in
that neighbourhood, attention switches. Evidence is not borrowed across a switch.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints, divided
from neurosep.nmf.spectrogram import Analysis
from neurosep.separation.evidence import Tally, running_likelihoods, tallies
from neurosep.separation.fitting import Segment

_REACH = 3  # segments on each side; further off, the music has changed too much
_SECONDS_PER_SWITCH = 300  # the prior
_MATCHING_ITERATIONS = 10
_SAME_SWITCH_SECONDS = 10


class Tallied(NamedTuple):
    segment: Segment
    tallies: list[Tally]  # for each fit, second by second
    spectra: list[Floats]  # for each fit, (bands, K), with columns that sum to 1
    borders: Ints  # the frames between which its seconds lie


class Stretch(NamedTuple):
    """Part of a segment in which the listener stays with one source."""

    frames: slice
    seconds: slice
    borrowed: list[Tally]  # for each fit, from the same stretch in other segments


class Course(NamedTuple):
    """How attention goes within a segment."""

    stretches: list[Stretch]
    switches: list[float]
    times: Floats
    support: Floats


def tally_seconds(segment: Segment, side: Floats, frame_rate: float) -> list[Tally]:
    fits = [fit.factors for fit in segment.fits]
    return tallies(side, fits, _borders(segment, frame_rate), frame_rate)


def tallied(segment: Segment, side: Floats, analysis: Analysis) -> Tallied:
    spectra = (np.linalg.norm(analysis.by_view(fit.factors.w), axis=0) for fit in segment.fits)
    return Tallied(
        segment,
        tally_seconds(segment, side, analysis.frame_rate),
        [divided(w, w.sum(axis=0)) + 1e-9 for w in spectra],
        _borders(segment, analysis.frame_rate),
    )


def follow(segments: Iterable[Tallied]) -> Iterator[Course]:
    """Each segment's course, holding only its neighbourhood in memory."""
    window, waiting = deque[Tallied](maxlen=2 * _REACH + 1), 0
    for segment in segments:
        window.append(segment)
        if waiting == _REACH:
            yield _course(window, len(window) - 1 - _REACH)
        else:
            waiting += 1
    for index in range(len(window) - waiting, len(window)):
        yield _course(window, index)


def distinct(switches: Sequence[float]) -> list[float]:
    """Two segments may each place a switch near their border on their own side of it."""
    gaps = np.diff(switches, prepend=-np.inf)
    return np.compress(gaps > _SAME_SWITCH_SECONDS, switches).tolist()


def _course(window: Sequence[Tallied], index: int) -> Course:
    here, fits = window[index], window[index].segment.fits
    pooled = [_pooled(window, index, number) for number in range(len(fits))]
    support = np.mean([_support(t, fit.groups) for t, fit in zip(pooled, fits, strict=True)], 0)
    path = _best_path(support)
    runs = np.cumsum(np.diff(path, prepend=path[0]) != 0)
    first = sum(len(window[i].borders) - 1 for i in range(index))
    own = np.arange(first, first + len(here.borders) - 1)
    elsewhere = ~np.isin(np.arange(len(path)), own)
    cuts = [0, *(np.flatnonzero(np.diff(path[own])) + 1).tolist(), len(own)]
    frames = [0, *here.borders[cuts[1:-1]].tolist(), None]
    stretches = [
        Stretch(
            slice(*ends),
            slice(start, stop),
            [tally.total(elsewhere & (runs == runs[first + start])) for tally in pooled],
        )
        for ends, (start, stop) in zip(pairwise(frames), pairwise(cuts), strict=True)
    ]
    times, is_followed = here.segment.times[here.borders[:-1]], np.eye(support.shape[1])[path] > 0
    ratios = support[is_followed] - support.max(axis=1, where=~is_followed, initial=-np.inf)
    switched = np.diff(runs, prepend=0)[own] > 0
    return Course(stretches, times[switched].tolist(), times, ratios[own])


def _pooled(window: Sequence[Tallied], index: int, fit: int) -> Tally:
    """Every second of the neighbourhood, in terms of one fit's components."""
    ours = window[index].spectra[fit]
    parts = [
        other.tallies[fit]
        if i == index
        else other.tallies[fit].mapped(_shares(ours, other.spectra[fit]))
        for i, other in enumerate(window)
    ]
    return Tally(*map(np.concatenate, zip(*parts, strict=True)))


def _shares(ours: Floats, theirs: Floats) -> Floats:
    """M with theirs ≈ ours · M, by NMF's own update. Its columns sum to 1."""
    shares = np.ones((ours.shape[1], theirs.shape[1]), ours.dtype)
    for _ in range(_MATCHING_ITERATIONS):
        shares *= ours.T @ (theirs / (ours @ shares))
    return shares


def _support(tally: Tally, groups: Floats) -> Floats:
    """(seconds, sources): what each second adds to the log-likelihood of each group.

    A row's match with a component builds up over time, so that is measured on top of all the
    earlier seconds, and of all the later ones, and averaged.
    """

    def gains(order: slice) -> Floats:
        likelihoods = running_likelihoods(Tally(*(sums[order].copy() for sums in tally)), groups)
        return np.diff(likelihoods, axis=0, prepend=0)[order]

    return (gains(slice(None)) + gains(slice(None, None, -1))) / 2


def _best_path(support: Floats) -> Ints:
    """The likeliest group in each second, by Viterbi's algorithm."""
    moves = -np.log(_SECONDS_PER_SWITCH) * (1 - np.eye(support.shape[1]))
    best, origins = support[0], []
    for second in support[1:]:
        origins.append(np.argmax(best + moves, axis=1))
        best = np.max(best + moves, axis=1) + second
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def _borders(segment: Segment, frame_rate: float) -> Ints:
    own = segment.span.own
    seconds = max(1, round((own.stop - own.start) / max(frame_rate, 1)))
    return np.linspace(own.start, own.stop, seconds + 1).astype(int)
