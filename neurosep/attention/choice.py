"""From a side and each segment's candidates to their weights."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, correlations
from neurosep.attention import switches
from neurosep.attention.candidates import Candidates, Posterior
from neurosep.attention.side import Side
from neurosep.attention.switches import AttentionPath, Comparison, Stretch
from neurosep.settings import Settings, Stage

_SWITCH_SECONDS = 1.0  # over which the target passes from one source to the other


class Decision(NamedTuple):
    """Which candidates are attended in one stretch of a segment."""

    posteriors: list[Posterior]  # for each set
    side: Floats  # (rows, frames), as refitted if it was
    share: Floats  # (frames,): 1 within the stretch and 0 outside, with a short fade


class Choice(NamedTuple):
    """All that the side says about one segment."""

    candidates: Candidates
    side: Side
    path: AttentionPath
    decisions: list[Decision]  # for each of the path's stretches


def choose(segments: Iterable[Candidates], side: Side, settings: Settings) -> Iterator[Choice]:
    def compare(segment: Candidates) -> Comparison:
        sets = [each.for_side(len(side.rows)) for each in segment.sets]
        return switches.compare(segment._replace(sets=sets), side.at(segment.times))

    for comparison, path in switches.follow(map(compare, segments), settings.follows_switches):
        decisions = [_decide(comparison, stretch, side, settings) for stretch in path.stretches]
        yield Choice(comparison.candidates, side, path, decisions)


def refit_targets(side: Floats, energies: Floats, weights: Floats) -> Floats:
    """What each row should have decoded: the attended envelope, or its likeliest candidate's."""
    if len(side) == 1:
        return weights[None] @ energies
    return energies[np.argmax((1 + correlations(side, energies)) * weights, axis=1)]


def _decide(comparison: Comparison, stretch: Stretch, side: Side, settings: Settings) -> Decision:
    candidates = comparison.candidates

    def posteriors(compared: Comparison) -> list[Posterior]:
        rng = settings.random(Stage.GROUP, candidates.span.number, stretch.frames.start)
        by_set = zip(candidates.sets, compared.sums, stretch.borrowed, strict=True)
        return [
            each.posterior(own.total(stretch.seconds).plus(borrowed), rng)
            for each, own, borrowed in by_set
        ]

    found = posteriors(comparison)
    if side.refit:
        targets = refit_targets(comparison.side, candidates.sets[0].energies, found[0].weights)
        comparison = switches.compare(candidates, side.refit(targets, candidates.times))
        found = posteriors(comparison)
    share = np.zeros(len(candidates.times), np.float32)
    share[stretch.frames] = 1
    fade = round(_SWITCH_SECONDS * candidates.frame_rate) + 1
    return Decision(found, comparison.side, uniform_filter1d(share, fade))
