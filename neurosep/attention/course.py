"""The course of attention through a whole recording, at the side's true timing."""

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

_CLEARLY = 0.95  # the probability at which another timing takes the stated one's place
_FAR_SECONDS = 0.25  # timings that are nearer point at the same source
_SETTLED = 0.8  # the probability that a source must reach, for a switch to it to count

Segments = Sequence[Candidates]  # which may be on the disk, as they are too many to hold at once


class Course(NamedTuple):
    side: Side  # with its timing corrected, if it was
    probabilities: Floats  # (seconds, sources): of each whole source, or of each blind group
    support: Floats  # (seconds,): the log-likelihood ratio of the likeliest source over the next
    shape: Response  # the rates at which the side follows
    log_evidence: float  # over a side that is only noise
    log_searched: float | None = None  # the same with the search paid for, if it was corrected
    timing_doubt: float = 0.0  # the probability that the side is really far out of step

    @property
    def switches(self) -> Ints:
        """The first second of each spell with another source, but for spells that stay in doubt."""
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
        """(sources, times): the probabilities, which pass smoothly from second to second."""
        middles = np.arange(len(self.probabilities)) + 0.5
        return np.array([np.interp(times, middles, each) for each in self.probabilities.T])


def envelopes_of(segments: Iterable[Candidates], with_bands: bool = False) -> Envelopes:
    """Join the segments' envelopes, and their mel bands if those are wanted and known."""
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
    """The stated timing and the best other one each count as far as they are likely."""
    stated = follow_as_timed(segments, envelopes, side, switch_every)
    summed = side.as_one_row()
    proposed = timing.search(summed, envelopes)
    if proposed is None:
        return stated

    def weigh_move(side: Side, stated: Course) -> tuple[Course, float]:
        """The course at the proposed timing, and the probability that that is the true one."""
        moved_side = side._replace(timing=proposed.timing)
        moved = follow_as_timed(segments, envelopes, moved_side, switch_every)
        paid = moved.log_evidence + proposed.log_price
        log_odds = paid - stated.log_evidence - np.log(timing.STATED_PRIOR)
        return moved._replace(log_searched=paid), float(expit(log_odds))

    if len(side.rows) > 1 and not side.matched:
        # Notes of any two pieces line up at some tempo, and every row counts that luck again.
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
    else:  # each row follows a sound of its own, at that sound's rates
        shape = responses.FLAT
        seconds, sources = envelopes.seconds[-1] + 1, len(envelopes.levels)
        weighed = weigh_rows(neighbourhoods(segments, side, shape), seconds, sources)
        found = markov.smooth(weighed.log_likelihoods, weighed.prior, switch_every)
    support = _support(found.responses @ weighed.log_likelihoods, found.probabilities)
    log_evidence = weighed.log_common + found.log_evidence
    return Course(side, found.probabilities, support, shape, log_evidence)


def _mean_shape(expected: responses.Responses, posterior: Floats) -> Response:
    """Of the shapes at one strength, by their (shapes × strengths,) posterior."""
    shares = posterior.reshape(expected.prior.shape).sum(axis=1)
    curves = [np.divide(shape.curves, shape.strength) for shape in expected.shapes]
    return Response(*np.tensordot(shares, curves, 1))


def _support(log_likelihoods: Floats, probabilities: Floats) -> Floats:
    """Both are (seconds, sources)."""
    if probabilities.shape[1] == 1:
        return np.zeros(len(probabilities))
    is_likeliest = np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)]
    others = log_likelihoods.max(axis=1, where=~is_likeliest, initial=-np.inf)
    return log_likelihoods[is_likeliest] - others
