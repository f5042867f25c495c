"""Propose, choose, render: the one way from a mixture to its stems.

mixture → separator → candidates → attention → weights → render → stems
          (no side)                (no audio)
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple, cast

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, choose, refitted
from neurosep.attention.course import Course, envelopes_of, follow, follow_as_timed
from neurosep.attention.side import Side
from neurosep.attention.summary import (
    AttentionSummary,
    SegmentSummary,
    summarise,
    summarise_segment,
)
from neurosep.dsp.segments import AudioStream, Span, cut, join, lay_out, share_threads
from neurosep.errors import InputError
from neurosep.separators import BY_INPUT, SEPARATORS
from neurosep.separators.interface import Given, Rendered, Segment, Separator
from neurosep.settings import Settings
from neurosep.threads import in_order

_LEAST_FRAMES = 20  # with fewer shifts than this, no p-value can fall below 0.05


class Proposal(NamedTuple):
    """All that can be known about a mixture without a side, so that listeners can share it."""

    separator: str
    reason: str | None  # why the separator before it in the table did not take the mixture
    warnings: list[str]
    spans: list[Span]
    segments: Sequence[Segment]

    def candidates(self) -> Iterator[Candidates]:
        return (segment.candidates for segment in self.segments)


def check_length(mixture: AudioStream, settings: Settings) -> None:
    least = max(settings.n_fft, _LEAST_FRAMES * settings.hop_length)
    shortest = min(span.stop - span.start for span in lay_out(mixture, settings.hop_length))
    if mixture.samples < least:
        raise InputError(
            f"the mixture lasts {mixture.duration:.3g} s, which is too short to analyse; "
            f"it needs {least / mixture.rate:.2f} s"
        )
    if shortest < least:
        raise InputError("the window or hop is too long for segments of about 25 s; shorten it")


def propose(
    mixture: AudioStream,
    settings: Settings,
    given: Given,
    threads: int,
    keep: Callable[[Iterator[Segment], int], Sequence[Segment]] = lambda each, count: list(each),
) -> Proposal:
    """Run the first separator that has no objection. `keep` stores its segments as they come."""
    asked = settings.separator
    reason = None
    for name in SEPARATORS if asked == "auto" else (*BY_INPUT, asked, SEPARATORS[-1]):
        separator = cast(Separator, import_module(f"neurosep.separators.{name}"))
        objection = separator.objection(mixture, settings, given)
        if objection is None:
            break
        reason = objection or reason
    warnings = (
        [f"{reason}, so {name} ran in place of {asked}"] if reason and asked != "auto" else []
    )
    spans = lay_out(mixture, settings.hop_length)
    segments = keep(separator.propose(mixture, spans, settings, given, threads), len(spans))
    return Proposal(name, reason, warnings, spans, segments)


def separate(
    mixture: AudioStream,
    proposal: Proposal,
    side: Side | None,
    settings: Settings,
    threads: int,
    write: Callable[[Iterator[Floats]], object],
    observe: Callable[[Span, Rendered], object] = lambda span, rendered: None,
) -> AttentionSummary | None:
    """Give `write` consecutive (stems, samples, channels) blocks, which add up to the mixture.

    The stems are the target and the residual or, with no side, the blind sources.
    """
    spans = proposal.spans
    workers, threads_each = share_threads(threads, len(spans))
    choices: Iterable[Choice | None] = [None] * len(spans)
    if side is not None:
        course, steered = _follow(proposal, side, settings)
        choices = choose(proposal.candidates(), steered, settings)
    summaries: list[SegmentSummary] = []

    def render(part: tuple[Segment, Floats, Choice | None]) -> _Part:
        segment, audio, choice = part
        rendered = segment.render(audio, choice, settings, threads_each)
        stems = np.stack([*rendered.stems, audio - sum(rendered.stems)])
        summary = choice and summarise_segment(choice, course, rendered.shares, rendered.warnings)
        return _Part(stems, rendered, summary)

    def stems() -> Iterator[Floats]:
        parts = zip(proposal.segments, cut(mixture.blocks(), spans), choices, strict=True)
        for span, part in zip(spans, in_order(render, parts, workers), strict=True):
            observe(span, part.rendered)
            if part.summary:
                summaries.append(part.summary)
            yield part.stems

    write(join(stems(), spans))
    return summarise(summaries, course, steered) if summaries else None


def _follow(proposal: Proposal, side: Side, settings: Settings) -> tuple[Course, Course]:
    """The course of attention by the side as given, and by the side that steers.

    They differ only if the decoder is refitted. The paper's method does that as it goes.
    """
    envelopes = envelopes_of(proposal.candidates())
    course = follow(proposal.candidates, envelopes, side, settings.switch_every)
    if side.refit is None or settings.method == "paper":
        return course, course
    again = refitted(choose(proposal.candidates(), course, settings))
    return course, follow_as_timed(proposal.candidates, envelopes, again, settings.switch_every)


class _Part(NamedTuple):
    stems: Floats
    rendered: Rendered
    summary: SegmentSummary | None
