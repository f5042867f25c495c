"""Following attention through a recording, with a hidden Markov model over the blind groups.

The attended group carries over from second to second, unless the listener switches or a segment's
groups fail to match the previous one's. Each stretch thus borrows evidence from the others.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neurosep.arrays import Floats
from neurosep.separation.evidence import Traces, log_likelihood, weigh
from neurosep.separation.fitting import Segment

_SECONDS_BETWEEN_SWITCHES = 300
LEAST_DOUBT = 0.1  # that a segment's groups are the previous segment's, however well they match
DP = 1


class Second(NamedTuple):
    """About a second of a segment."""

    segment: int
    frame: int  # its first, in the segment
    doubt: float  # the chance that the attended group is drawn afresh at its start
    support: Floats  # (sources,) log-likelihoods


class Stretch(NamedTuple):
    """Frames of a segment in which the listener stays with one source."""

    frames: slice
    belief: Floats  # (sources,) probabilities, from the rest of the recording alone


def seconds_of(segment: Segment, traces: Sequence[Traces]) -> list[Second]:
    own = segment.span.own
    count = max(1, round((own.stop - own.start) / traces[0].frame_rate))
    borders = np.linspace(own.start, own.stop, count + 1).astype(int)
    pairs = zip(traces, segment.fits, strict=True)
    support = np.mean([_support(trace, fit.groups, borders) for trace, fit in pairs], axis=0)
    doubts = np.full(count, 2 / _SECONDS_BETWEEN_SWITCHES)
    doubts[0] = np.clip(1 - max(segment.continuity, 0) ** DP, LEAST_DOUBT, 1)
    return [
        Second(segment.span.number, int(frame), doubt, row)
        for frame, doubt, row in zip(borders[:-1], doubts, support, strict=True)
    ]


def follow(seconds: Sequence[Second]) -> tuple[list[list[Stretch]], Floats]:
    """Each segment's stretches, and each second's (sources,) posterior."""
    likelihoods = softmax([second.support for second in seconds], axis=1) + 1e-12
    doubts = [second.doubt for second in seconds]
    before = _predictions(likelihoods, doubts)
    after = _predictions(likelihoods[::-1], [1.0, *doubts[:0:-1]])[::-1]
    posteriors = _normalised(before * likelihoods * after)
    states = _best_path(likelihoods, doubts)
    stretches: list[list[Stretch]] = [[] for _ in range(seconds[-1].segment + 1)]
    runs = groupby(range(len(seconds)), key=lambda i: (seconds[i].segment, states[i]))
    for (segment, _), (first, *rest) in runs:
        last = max(rest, default=first)
        goes_on = last + 1 < len(seconds) and seconds[last + 1].segment == segment
        frames = slice(
            seconds[first].frame if stretches[segment] else 0,
            seconds[last + 1].frame if goes_on else None,
        )
        # Across a switch, the neighbour's evidence is for another source and must not be borrowed.
        past = 1.0 if stretches[segment] else before[first]
        future = np.ones(likelihoods.shape[1]) if goes_on else after[last]
        stretches[segment].append(Stretch(frames, _normalised(past * future)))
    return stretches, posteriors


def _support(traces: Traces, groups: Floats, borders: Sequence[int] | np.ndarray) -> Floats:
    """(seconds, sources): what each second adds to the likelihood of each group.

    A row's match with a component builds up over time, so that is measured on top of all the
    earlier seconds, and of all the later ones, and averaged.
    """

    def likelihoods(start: int, stop: int) -> list[float]:
        evidence = weigh(traces, slice(start, stop))
        return [log_likelihood(group, evidence) for group in groups]

    so_far = np.array([likelihoods(borders[0], border) for border in borders])
    to_come = np.array([likelihoods(border, borders[-1]) for border in borders])
    return np.diff(so_far - to_come, axis=0) / 2


def _predictions(likelihoods: Floats, doubts: Iterable[float]) -> Floats:
    """The forward algorithm: each step's state, given the steps before it."""
    state, predictions = _normalised(np.ones(likelihoods.shape[1])), []
    for likelihood, doubt in zip(likelihoods, doubts, strict=True):
        predictions.append((1 - doubt) * state + doubt / len(state))
        state = _normalised(predictions[-1] * likelihood)
    return np.array(predictions)


def _best_path(likelihoods: Floats, doubts: Sequence[float]) -> list[int]:
    """Viterbi's algorithm. Each second's own best state would flicker where evidence is weak."""
    sources = likelihoods.shape[1]
    best, origins = np.ones(sources), []
    for likelihood, doubt in zip(likelihoods, doubts, strict=True):
        moves = best * ((1 - doubt) * np.eye(sources) + doubt / sources)
        origins.append(moves.argmax(axis=1))
        best = _normalised(moves.max(axis=1) * likelihood)
    path = [int(best.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return path[::-1]


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)
