"""What the side says about a whole recording: its p-value, the confidence and the switches."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, mode
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints, divided
from neurosep.attention import significance
from neurosep.attention.choice import Choice
from neurosep.attention.course import Course
from neurosep.attention.side import Timing

SIGNIFICANCE = 0.05  # the field's usual level
LOW_CONFIDENCE = 0.8  # below it, the target is wrong for more than a fifth of the time


class SegmentSummary(NamedTuple):
    start: float  # in seconds
    end: float
    p_value: float
    shift_scores: Floats
    seconds: Ints  # (own frames,): of the recording, in which each lies
    right: Floats  # (own frames,): the probability that the target is the attended source
    attention: dict[str, float]  # empty unless the candidates are whole sources
    warnings: Sequence[str] = ()  # the separator's
    caveat: str | None = None

    @property
    def confidence(self) -> float:
        return float(self.right.mean())


class AttentionSummary(NamedTuple):
    p_value: float  # the chance that a side unrelated in time would fit as well
    confidence: float  # the share of the time in which the target is expected to be right
    attention: dict[str, float] | None  # each whole source's probability, averaged over time
    # (seconds,) for each whole source. Mere parts have only "target", the chance that it is right.
    by_second: dict[str, Floats]
    switches: list[float]  # the seconds at which attention seems to move to another source
    support: Floats  # (seconds,): the log-likelihood ratio of the likeliest source over the next
    timing: Timing
    segments: Sequence[SegmentSummary]

    @property
    def times(self) -> Floats:
        """The start of each second."""
        return np.arange(len(self.support), dtype=float)

    @property
    def caveat(self) -> str | None:
        """Why the target is the mixture, if it is in most segments."""
        caveats = [segment.caveat for segment in self.segments if segment.caveat]
        return mode(caveats) if len(caveats) > len(self.segments) / 2 else None

    def warnings(self) -> list[str]:
        by_segment = (warning for segment in self.segments for warning in segment.warnings)
        first = [self.caveat] if self.caveat else []
        return first + self._slips() + self._doubts() + list(dict.fromkeys(by_segment))

    def _slips(self) -> list[str]:
        offset, drift = self.timing
        slips = []
        if offset:
            slips.append(f"is {abs(offset):.2f} s {'late' if offset > 0 else 'early'}")
        if drift:
            slips.append(f"runs {abs(drift) * 1e6:.0f} ppm {'slow' if drift > 0 else 'fast'}")
        if not slips:
            return []
        return [f"the side {' and '.join(slips)}; that was corrected, but check its start and rate"]

    def _doubts(self) -> list[str]:
        if self.p_value >= SIGNIFICANCE:
            return [
                f"the side fits this mixture no better than chance (p = {self.p_value:.2f}, "
                f"confidence {self.confidence:.2f}), so the target may be any source, "
                "or a blend of them"
            ]
        if self.confidence < LOW_CONFIDENCE and not self.caveat:
            return [
                f"low confidence ({self.confidence:.2f}): the side follows the mixture, but no one "
                "source that was found stands out, so the target may be another, or a blend"
            ]
        return []


def summarise_segment(choice: Choice, course: Course, shares: Floats | None) -> SegmentSummary:
    """`shares`, (K,), are the first set's in the target, if it was not made from the weights."""
    span, times, sets = choice.candidates.span, choice.candidates.times, choice.candidates.sets
    scores = significance.shift_scores(course.side, choice.candidates)
    attention = choice.probabilities[:, span.own].mean(axis=1).tolist()
    return SegmentSummary(
        start=float(times[span.own][0]),
        end=float(times[span.own][-1]),
        p_value=significance.p_value(scores, course.log_searched),
        shift_scores=scores,
        seconds=times[span.own].astype(int),
        right=_chance_of_being_right(choice, course, shares)[span.own].clip(0, 1),
        attention=dict(zip(sets[0].names, attention, strict=False)),
    )


def _chance_of_being_right(choice: Choice, course: Course, shares: Floats | None) -> Floats:
    """(frames,). A target is right if it keeps more of the attended source than of any other."""
    if not choice.decisions:
        if shares is None:
            return choice.probabilities.max(axis=0)
        sources = choice.candidates.sets[0]
        loudness = sources.energies.sum(axis=1)
        kept = divided(sources.groups @ (loudness * shares), sources.groups @ loudness)
        return choice.probabilities[kept.argmax()]
    by_spell = [
        fmean(each.confidence(each.weights) for each in decision.posteriors)
        if shares is None
        else decision.posteriors[0].confidence(shares)
        for decision in choice.decisions
    ]
    right = np.array(by_spell) @ [decision.share for decision in choice.decisions]
    # Parts were weighed at one timing only, and if that is wrong the target is a guess.
    return (1 - course.timing_doubt) * right + course.timing_doubt / len(choice.probabilities)


def summarise(
    summaries: Iterable[SegmentSummary | None], course: Course, steered: Course
) -> AttentionSummary:
    """`steered` made the target. It is `course`, unless the side was refitted after that."""
    segments = [summary for summary in summaries if summary]
    scores = np.sum([segment.shift_scores for segment in segments], axis=0)
    right = np.concatenate([segment.right for segment in segments])
    by_second = dict(zip(segments[0].attention, steered.probabilities.T, strict=False))
    seconds = np.concatenate([segment.seconds for segment in segments])
    attention = {name: float(each[seconds].mean()) for name, each in by_second.items()}
    if not by_second:
        by_second = {"target": np.interp(np.arange(len(steered.support)), seconds, right)}
    begun = math.ceil(segments[-1].end)  # seconds: a frame at the very end begins none
    return AttentionSummary(
        p_value=significance.p_value(scores, course.log_searched),
        confidence=float(right.mean()),
        attention=attention or None,
        by_second={name: each[:begun] for name, each in by_second.items()},
        switches=steered.switches.astype(float).tolist(),
        support=steered.support[:begun],
        timing=course.side.timing,
        segments=segments,
    )
