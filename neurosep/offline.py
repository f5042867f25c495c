"""Turn a whole mixture into stems, in three steps: propose candidates, weigh them, and render.

mixture → separator → candidates → attention → weights → render → stems
          (no side)                (no audio)
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention import agreement
from neurosep.attention.agreement import SideFit
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, Spell, choose, decide, refitted
from neurosep.attention.course import Course, envelopes_of, follow, follow_as_timed
from neurosep.attention.parts import Parts
from neurosep.attention.side import Side
from neurosep.attention.summary import SegmentSummary, summarise_segment
from neurosep.dsp.segments import (
    AudioStream,
    Crossfade,
    Span,
    cut,
    lay_out,
    share_threads,
)
from neurosep.errors import InputError, Parameter
from neurosep.progress import Track, untracked
from neurosep.separators.interface import Rendered, Segment, Separator
from neurosep.threads import in_order

_LEAST_FRAMES = 20  # with fewer shifts than this, no p-value can fall below 0.05
# As the doubt that it is the source rises through this range, a target gives way to the mixture.
_HARMFUL = (0.7, 0.95)
_FOLLOWS_ALL = (
    "The side information follows the whole mixture better than any part of it that was found, so "
    "the target is the mixture. Check that it follows only the source that you want."
)


class Proposal(NamedTuple):
    """A Proposal holds all that is known without side information, so listeners can share it."""

    mixture: AudioStream
    spans: list[Span]
    candidates: Sequence[Candidates]  # These are read several times.
    fits: Sequence[object]  # These are far larger, and are read once.


class Attention(NamedTuple):
    """Attention holds two courses: by the side as given, and by the side after any refit."""

    given: Course
    steering: Course
    decisions: list[list[Spell]]  # for each segment, by the side that steers
    agreement: SideFit | None  # of the side as given with the target; None if it is not to count


class Part(NamedTuple):
    """A Part is the result for one segment of the mixture."""

    span: Span
    stems: Floats  # (stems, samples, channels), which follow on from the part before
    rendered: Rendered
    summary: SegmentSummary | None  # None if blind


def check(mixture: AudioStream, separators: Sequence[Separator]) -> None:
    """Refuse a mixture that is too short for a separator's frames."""
    for separator in separators:
        n_fft, hop = separator.window(mixture.rate)
        least = max(n_fft, _LEAST_FRAMES * hop)
        if mixture.samples < least:
            raise InputError(
                f"The mixture lasts {mixture.duration:.3g} s, which is too short to analyse. "
                f"Give at least {least / mixture.rate:.2f} s."
            )
        if min(span.stop - span.start for span in lay_out(mixture, hop)) < least:
            raise InputError(
                "The window or hop is too long for segments of about 25 s. Shorten it."
            )


def switching(separator: Separator, asked: float | None) -> float | None:
    """Return the mean seconds between switches: infinite for never, or None to infer it."""
    if asked is not None and not asked >= 2:
        raise InputError("Attention cannot switch that often. Give 2 seconds or more, or never.")
    if separator.follows_switches:
        return asked
    if asked not in (None, math.inf):
        raise InputError(
            f"The separator {separator.name} cannot follow switches of attention. Leave out ",
            Parameter("switch_every"),
            ".",
        )
    return math.inf


def spans_of(mixture: AudioStream, separator: Separator) -> list[Span]:
    """Divide the mixture into overlapping segments that line up with the separator's frames."""
    _, hop = separator.window(mixture.rate)
    return lay_out(mixture, hop)


def propose(
    mixture: AudioStream,
    separator: Separator,
    threads: int,
    track: Track = untracked,
    new_list: Callable[[], Any] = list,
) -> Proposal:
    """Find the candidates in each segment. `new_list` makes their store, which may be on disk."""
    spans, candidates, fits = spans_of(mixture, separator), new_list(), new_list()
    for segment in track(separator.propose(mixture, spans, threads), "fitting", len(spans)):
        candidates.append(segment.candidates)
        fits.append(segment.fit)
    return Proposal(mixture, spans, candidates, fits)


def attend(
    proposal: Proposal,
    separator: Separator,
    side: Side,
    switch_every: float | None,
    threads: int,
    first: SideFit | None = None,
) -> Attention:
    """Weigh the candidates by the side. For a rival set, `first` is the fit of the first set."""
    candidates = proposal.candidates
    switch_every = switching(separator, switch_every)
    if isinstance(candidates[0].sets[0], Parts):
        # Matched rows need a whole source's features. Those of its parts do not add up to them.
        side = side.estimates()
    envelopes = envelopes_of(candidates, with_bands=bool(side.matched))
    course = follow(candidates, envelopes, side, switch_every)
    decisions, agreed = decide(candidates, course, separator.seed, threads), None
    if separator.may_be_overruled:
        choices = choose(candidates, course, decisions)
        agreed = agreement.measure(choices, course.side, proposal.mixture, first)
    if side.refit is None or separator.refits_decoder:
        return Attention(course, course, decisions, agreed)
    again = refitted(course.side, choose(candidates, course, decisions))
    steering = follow_as_timed(candidates, envelopes, again, switch_every)
    return Attention(
        course, steering, decide(candidates, steering, separator.seed, threads), agreed
    )


def render(
    proposal: Proposal, separator: Separator, attention: Attention | None, threads: int
) -> Iterator[Part]:
    """Yield each segment's stems: the target and the residual, or else the blind sources."""
    mixture, spans, candidates, fits = proposal
    workers, threads_each = share_threads(threads, len(spans))
    choices: Iterable[Choice | None] = [None] * len(spans)
    if attention:
        choices = choose(candidates, attention.steering, attention.decisions)

    def render_one(inputs: tuple[Segment, Floats, Choice | None]) -> Part:
        segment, audio, choice = inputs
        rendered = separator.render(segment, audio, choice, threads_each)
        summary = None
        if attention and choice:
            rendered, doubt = _with_caution(rendered, audio, attention.agreement)
            summary = summarise_segment(choice, attention.given, rendered.shares)
            right = summary.right * (1 - doubt)
            if rendered.caveat:  # No choice was made, so it is no better than a guess.
                right = np.full_like(right, 1 / max(2, separator.source_count))
            summary = summary._replace(
                right=right, warnings=rendered.warnings, caveat=rendered.caveat
            )
        stems = np.stack([*rendered.stems, audio - sum(rendered.stems)])
        return Part(segment.candidates.span, stems, rendered, summary)

    segments = map(Segment, candidates, fits)
    inputs = zip(segments, cut(mixture.blocks(), spans), choices, strict=True)
    crossfade = Crossfade(spans)
    for part in in_order(render_one, inputs, workers):
        yield part._replace(stems=crossfade.next_block(part.stems))


def _with_caution(rendered: Rendered, audio: Floats, fit: SideFit | None) -> tuple[Rendered, float]:
    """Move the target towards the mixture, as far as separating is expected to do harm.

    Also return the probability that no candidate is the attended source.
    """
    if fit and fit.favours_the_mixture and not rendered.caveat:
        rendered = rendered._replace(caveat=_FOLLOWS_ALL, warnings=())
    doubt = 1 - fit.found_the_source if fit else 0.0
    if rendered.caveat:
        return rendered._replace(stems=[audio]), doubt
    if share := float(np.interp(doubt, _HARMFUL, (0, 1))):
        (target,) = rendered.stems
        rendered = rendered._replace(stems=[target + share * (audio - target)])
    return rendered, doubt
