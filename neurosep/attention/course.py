"""Infer the course of attention through a recording, and correct the side information's timing."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from neurosep.arrays import Floats, Ints
from neurosep.attention import evidence, markov, responses, timing
from neurosep.attention.candidates import Candidates
from neurosep.attention.evidence import Envelopes
from neurosep.attention.matched import weigh_matched
from neurosep.attention.neighbours import neighbourhoods
from neurosep.attention.rows import weigh_rows
from neurosep.attention.side import Side
from neurosep.decoding.response import Response

_CLEARLY = 0.95  # Another timing replaces the stated one when it reaches this probability.
_FAR_SECONDS = 0.25  # Two timings that differ by less than this point to the same source.
_SETTLED = 0.8  # A switch counts only if the new source reaches this probability.

# These may be stored on disk, as a long recording has too many to hold in memory.
Segments = Sequence[Candidates]


class Course(NamedTuple):
    """A Course holds each source's probability of being attended in every second of a recording."""

    side: Side  # with any correction of its timing applied
    probabilities: Floats  # (seconds, sources), for whole sources or for blind groups
    support: Floats  # (seconds,): the log-likelihood ratio of the likeliest source over the next
    shape: Response  # the modulation frequencies at which the side follows the sound
    log_evidence: float  # the log-likelihood ratio over a side that is only noise
    # If the timing was corrected, this is the same ratio after the penalty for searching.
    log_searched: float | None = None
    timing_doubt: float = 0.0  # the probability that the side's timing is far from correct

    @property
    def switches(self) -> Ints:
        """The seconds at which attention moves to another source, omitting uncertain switches."""
        likeliest = self.probabilities.argmax(axis=1)
        settled = np.flatnonzero(self.probabilities.max(axis=1) >= _SETTLED)
        found = []
        for before, after in pairwise(settled):
            if likeliest[before] != likeliest[after]:
                between = self.probabilities[before:after]
                stayed = between[:, likeliest[before]] >= between[:, likeliest[after]]
                found.append(before + stayed.sum())
        return np.array(found, int)

    def at(self, times: Floats) -> Floats:
        """Return (sources, times) probabilities, interpolated linearly between the seconds."""
        middles = np.arange(len(self.probabilities)) + 0.5
        return np.array([np.interp(times, middles, each) for each in self.probabilities.T])


def envelopes_of(segments: Iterable[Candidates], with_bands: bool = False) -> Envelopes:
    """Join the segments' envelopes, and also their mel bands if requested and available."""
    levels, times, bands = [], [], []
    for segment in segments:
        levels.append(segment.envelopes[:, segment.span.own])
        times.append(segment.times[segment.span.own])
        if with_bands and segment.bands is not None:
            bands.append(segment.bands[..., segment.span.own])
    joined = np.dstack(bands) if bands else None
    return Envelopes(np.hstack(levels), np.concatenate(times), segment.frame_rate, joined)


def follow(
    segments: Segments, envelopes: Envelopes, side: Side, switch_every: float | None
) -> Course:
    """Infer the course of attention, allowing for an offset or a drift in the side's timing.

    The courses at the stated timing and at the best other timing are averaged, weighted by the
    probabilities of the two timings.
    """
    stated = follow_as_timed(segments, envelopes, side, switch_every)
    summed = side.as_one_row()
    proposed = timing.search(summed, envelopes)
    if proposed is None:
        return stated

    def weigh_move(side: Side, stated: Course) -> tuple[Course, float]:
        """Return the course at the proposed timing, and the probability of that timing."""
        moved_side = side._replace(timing=proposed.timing)
        moved = follow_as_timed(segments, envelopes, moved_side, switch_every)
        paid = moved.log_evidence + proposed.log_price
        log_odds = paid - stated.log_evidence - np.log(timing.STATED_PRIOR)
        return moved._replace(log_searched=paid), float(expit(log_odds))

    if len(side.rows) > 1 and not side.matched:
        # The notes of any two pieces line up by chance at some tempo, and every row would count
        # that coincidence again. So the sum of the rows must support the new timing first.
        _, by_sum = weigh_move(summed, follow_as_timed(segments, envelopes, summed, switch_every))
        if by_sum < _CLEARLY:
            return stated
    moved, probability = weigh_move(side, stated)
    both = probability * moved.probabilities + (1 - probability) * stated.probabilities
    slips = moved.side.own_times(envelopes.times) - side.own_times(envelopes.times)
    is_far = bool(np.abs(slips).max() > _FAR_SECONDS)
    if probability < _CLEARLY:
        return stated._replace(probabilities=both, timing_doubt=is_far * probability)
    doubt = is_far * (1 - probability)
    return moved._replace(probabilities=both, timing_doubt=doubt)


def follow_as_timed(
    segments: Segments, envelopes: Envelopes, side: Side, switch_every: float | None
) -> Course:
    """Infer the course of attention at the side's current timing, without any search."""
    times, expected = envelopes.times, responses.expected(side.response)
    if side.response and side.matched:
        rows = side.at(times)[-len(side.matched) :]
        weighed = weigh_matched(rows, side.response, side.covers(times), envelopes)
        usual = markov.WITH_MATCHED_ROWS
        found = markov.smooth(weighed.log_likelihoods, weighed.prior, switch_every, usual)
        shape = _mean_shape(expected, expected.prior)
    elif len(side.rows) == 1:
        weighed = evidence.weigh_envelope(side.at(times), side.covers(times), envelopes, expected)
        found = markov.smooth(weighed.log_likelihoods, weighed.prior, switch_every)
        shape = _mean_shape(expected, found.responses)
    else:  # Each row follows a sound of its own, at all of that sound's modulation frequencies.
        shape = responses.FLAT
        seconds, sources = envelopes.seconds[-1] + 1, len(envelopes.levels)
        weighed = weigh_rows(neighbourhoods(segments, side, shape), seconds, sources)
        found = markov.smooth(weighed.log_likelihoods, weighed.prior, switch_every)
    support = _support(found.responses @ weighed.log_likelihoods, found.probabilities)
    log_evidence = weighed.log_common + found.log_evidence
    return Course(side, found.probabilities, support, shape, log_evidence)


def _mean_shape(expected: responses.Responses, posterior: Floats) -> Response:
    """Average the shapes at unit strength, weighted by their (shapes × strengths,) posterior."""
    shares = posterior.reshape(expected.prior.shape).sum(axis=1)
    curves = [np.divide(shape.curves, shape.strength) for shape in expected.shapes]
    return Response(*np.tensordot(shares, curves, 1))


def _support(log_likelihoods: Floats, probabilities: Floats) -> Floats:
    """Return each second's log-likelihood ratio of the likeliest source over the best other one.

    Both inputs are (seconds, sources).
    """
    if probabilities.shape[1] == 1:
        return np.zeros(len(probabilities))
    is_likeliest = np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)]
    others = log_likelihoods.max(axis=1, where=~is_likeliest, initial=-np.inf)
    return log_likelihoods[is_likeliest] - others
