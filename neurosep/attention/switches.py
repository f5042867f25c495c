"""Pooling evidence over a long recording, as far as the listener stays with one source.

The evidence of a segment's neighbours is shared out among its own candidates. A hidden Markov model
over its blind groups says where, in that neighbourhood, attention switches. Evidence is not
borrowed across a switch.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.attention.candidates import Candidates
from neurosep.attention.evidence import CrossProducts, cross_products, running_likelihoods

_SECONDS_PER_SWITCH = 300  # the prior
_SAME_SWITCH_SECONDS = 10


class Comparison(NamedTuple):
    """A segment's candidates against the side, second by second."""

    candidates: Candidates
    side: Floats  # (rows, frames)
    sums: list[CrossProducts]  # for each set
    borders: Ints  # the frames between which the seconds lie


class Stretch(NamedTuple):
    """Part of a segment in which the listener stays with one source."""

    frames: slice
    seconds: slice
    borrowed: list[CrossProducts]  # for each set, from the same stretch in other segments


class AttentionPath(NamedTuple):
    """How attention goes within a segment."""

    stretches: list[Stretch]
    switches: list[float]  # in seconds
    times: Floats  # the start of each second or so
    support: Floats  # that second's log-likelihood ratio, for the followed group over the others


def compare(candidates: Candidates, side: Floats) -> Comparison:
    own = candidates.span.own
    seconds = max(1, round((own.stop - own.start) / max(candidates.frame_rate, 1)))
    borders = np.linspace(own.start, own.stop, seconds + 1).astype(int)
    energies = [each.energies for each in candidates.sets]
    sums = cross_products(side, energies, borders, candidates.frame_rate)
    return Comparison(candidates, side, sums, borders)


def follow(
    segments: Iterable[Comparison], may_switch: bool
) -> Iterator[tuple[Comparison, AttentionPath]]:
    """Each segment with its path, holding only its neighbourhood in memory."""
    window = deque[Comparison]()
    index = 0  # in the window, of the next segment to be given out
    for segment in segments:
        reach = segment.candidates.sets[0].reach
        window.append(segment)
        if len(window) > 2 * reach + 1:
            window.popleft()
            index -= 1
        if len(window) - index > reach:
            yield window[index], _path(window, index, may_switch)
            index += 1
    for last in range(index, len(window)):
        yield window[last], _path(window, last, may_switch)


def distinct(switches: Sequence[float]) -> list[float]:
    """Two segments may each place a switch near their border on their own side of it."""
    gaps = np.diff(switches, prepend=-np.inf)
    return np.compress(gaps > _SAME_SWITCH_SECONDS, switches).tolist()


def _path(window: Sequence[Comparison], index: int, may_switch: bool) -> AttentionPath:
    here = window[index]
    sets = here.candidates.sets
    pooled = [_pooled(window, index, number) for number in range(len(sets))]
    supports = [_support(sums, each.groups) for sums, each in zip(pooled, sets, strict=True)]
    support = np.mean(supports, axis=0)
    throughout = np.full(len(support), support.sum(axis=0).argmax())
    followed = _viterbi(support) if may_switch else throughout
    runs = np.cumsum(np.diff(followed, prepend=followed[0]) != 0)

    first = sum(len(window[i].borders) - 1 for i in range(index))
    own = np.arange(first, first + len(here.borders) - 1)
    elsewhere = ~np.isin(np.arange(len(runs)), own)
    cuts = [0, *(np.flatnonzero(np.diff(runs[own])) + 1).tolist(), len(own)]
    frames = [0, *here.borders[cuts[1:-1]].tolist(), None]
    stretches = [
        Stretch(
            slice(*ends),
            slice(start, stop),
            [sums.total(elsewhere & (runs == runs[first + start])) for sums in pooled],
        )
        for ends, (start, stop) in zip(pairwise(frames), pairwise(cuts), strict=True)
    ]

    times = here.candidates.times[here.borders[:-1]]
    switched = np.diff(runs, prepend=0)[own] > 0
    is_followed = np.eye(support.shape[1])[followed] > 0
    ratios = support[is_followed] - support.max(axis=1, where=~is_followed, initial=-np.inf)
    return AttentionPath(stretches, times[switched].tolist(), times, ratios[own])


def _pooled(window: Sequence[Comparison], index: int, number: int) -> CrossProducts:
    """Every second of the neighbourhood, in terms of one set of one segment."""
    ours = window[index].candidates.sets[number]
    parts = [
        other.sums[number]
        if i == index
        else other.sums[number].mapped(ours.shares_of(other.candidates.sets[number]))
        for i, other in enumerate(window)
    ]
    return CrossProducts(*map(np.concatenate, zip(*parts, strict=True)))


def _support(by_second: CrossProducts, groups: Floats) -> Floats:
    """(seconds, sources): what each second adds to the log-likelihood of each group.

    A row's match with a candidate builds up over time, so that is measured on top of all the
    earlier seconds, and of all the later ones, and averaged.
    """

    def gains(order: slice) -> Floats:
        ordered = CrossProducts(*(sums[order].copy() for sums in by_second))
        return np.diff(running_likelihoods(ordered, groups), axis=0, prepend=0)[order]

    return (gains(slice(None)) + gains(slice(None, None, -1))) / 2


def _viterbi(support: Floats) -> Ints:
    """The likeliest group in each second."""
    moves = -np.log(_SECONDS_PER_SWITCH) * (1 - np.eye(support.shape[1]))
    best = support[0]
    origins = []
    for second in support[1:]:
        origins.append(np.argmax(best + moves, axis=1))
        best = np.max(best + moves, axis=1) + second
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])
