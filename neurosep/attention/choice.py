"""Turn the course of attention into weights for each segment's candidates."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, Ints, correlations
from neurosep.attention.candidates import Candidates
from neurosep.attention.course import Course
from neurosep.attention.neighbours import Neighbourhood, neighbourhoods
from neurosep.attention.parts import GroupPosterior, Parts
from neurosep.attention.side import Side
from neurosep.seeds import Stage, random_stream
from neurosep.threads import in_order

_FADE_SECONDS = 1.0  # The target fades from one group of parts to the next over this time.


class Spell(NamedTuple):
    """A Spell says which parts are attended in the interval from one switch to the next."""

    posteriors: list[GroupPosterior]  # one for each candidate set
    side: Floats  # (rows, frames)
    share: Floats  # (frames,): 1 between the switches and 0 outside, with a short fade


class Choice(NamedTuple):
    """A Choice holds everything that the side information says about one segment."""

    candidates: Candidates
    side: Side  # without any matched rows
    probabilities: Floats  # (sources, frames): the probability that each whole source is attended
    decisions: list[Spell]  # empty if the candidates are whole sources

    @property
    def weights(self) -> Floats:
        """The share of the time for which each part of the first set is attended, as (K,)."""
        if not self.decisions:
            return self.probabilities.mean(axis=1) @ self.candidates.sets[0].groups
        return np.sum([d.share.mean() * d.posteriors[0].weights for d in self.decisions], axis=0)

    @property
    def envelopes(self) -> list[Floats]:
        """The target's expected (frames,) envelopes, as a sum of magnitudes and as their RMS.

        Whole sources without mel bands have only the first kind.
        """
        if not self.decisions:
            kinds, bands = [self.candidates.envelopes], self.candidates.bands
            kinds += [] if bands is None else [np.linalg.norm(bands, axis=1)]
            return [np.sum(self.probabilities * each, axis=0) for each in kinds]
        spectrogram = sum(
            spell.share * (cast(Parts, parts).spectra * posterior.weights @ parts.energies)
            for spell in self.decisions
            for posterior, parts in zip(spell.posteriors, self.candidates.sets, strict=True)
        )
        return [np.sum(spectrogram, axis=0), np.linalg.norm(spectrogram, axis=0)]


def decide(
    segments: Sequence[Candidates], course: Course, seed: int, threads: int
) -> list[list[Spell]]:
    """Work out which parts are attended between switches, and return each segment's spells.

    Whole sources get no spells, because the course already says which source is attended.
    """
    if not isinstance(segments[0].sets[0], Parts):
        return [[] for _ in range(len(segments))]
    each = neighbourhoods(segments, course.side, course.shape)
    return list(in_order(partial(_decide, switches=course.switches, seed=seed), each, threads))


def choose(
    segments: Iterable[Candidates], course: Course, decisions: Iterable[list[Spell]]
) -> Iterator[Choice]:
    """Yield each segment's choice lazily, so that its candidates stay on disk until needed."""
    side = course.side.estimates()
    for candidates, spells in zip(segments, decisions, strict=True):
        yield Choice(candidates, side, course.at(candidates.times), spells)


def refit_targets(side: Floats, energies: Floats, weights: Floats) -> Floats:
    """Return the (rows, frames) signals that the decoder should have produced, for refitting.

    A side of one row should have been the attended envelope. Otherwise, each row should have been
    the envelope of the candidate that it most likely follows.
    """
    if len(side) == 1:
        return weights[None] @ energies
    return energies[np.argmax((1 + correlations(side, energies)) * weights, axis=1)]


def refitted(side: Side, choices: Iterable[Choice]) -> Side:
    """Return the side decoded again, after refitting the decoder to each segment's choice."""
    pieces = []
    for choice in choices:
        candidates = choice.candidates
        times = candidates.times
        assert side.refit
        targets = refit_targets(choice.side.at(times), candidates.sets[0].energies, choice.weights)
        pieces.append(side.refit(targets, side.own_times(times))[:, candidates.span.own])
    return Side(np.hstack(pieces), candidates.frame_rate, response=side.response)


def _decide(around: Neighbourhood, switches: Ints, seed: int) -> list[Spell]:
    """Return the posterior over groups of parts for each spell that overlaps this segment.

    Each spell is weighed separately, with the neighbouring segments' evidence from the same spell.
    """
    here = around.here
    span, times, sets = here.candidates.span, here.candidates.times, here.candidates.sets
    ends = np.r_[0, switches, np.inf]
    spells = [(a, b) for a, b in pairwise(ends) if a <= here.seconds[-1] and b > here.seconds[0]]
    spell_of_frame = np.searchsorted([stop for _, stop in spells[:-1]], times, side="right")
    fade = round(_FADE_SECONDS * here.candidates.frame_rate) + 1
    decisions = []
    for spell, (first, stop) in enumerate(spells):
        rng = random_stream(seed, Stage.GROUP, span.number, spell)
        posteriors = [
            cast(Parts, parts).posterior(around.total(number, first, stop), rng)
            for number, parts in enumerate(sets)
        ]
        share = uniform_filter1d((spell_of_frame == spell).astype(np.float32), fade)
        decisions.append(Spell(posteriors, here.side, share))
    return decisions
