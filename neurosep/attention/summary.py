"""Summarise a recording by the side information's p-value, the confidence and the switches."""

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
LOW_CONFIDENCE = 0.8  # Below this, the target is expected to be wrong over a fifth of the time.


class SegmentSummary(NamedTuple):
    """A SegmentSummary holds the p-value and the attention in one segment of the recording."""

    start: float  # in seconds
    end: float
    p_value: float
    shift_scores: Floats
    seconds: Ints  # (own frames,): the second of the recording in which each frame lies
    right: Floats  # (own frames,): the probability that the target is the attended source
    attention: dict[str, float]  # empty unless the candidates are whole sources
    warnings: Sequence[str] = ()  # from the separator
    caveat: str | None = None

    @property
    def confidence(self) -> float:
        """The share of this segment in which the target is expected to be right."""
        return float(self.right.mean())


class AttentionSummary(NamedTuple):
    """An AttentionSummary holds what the side information says about the whole recording."""

    p_value: float  # the chance that a side unrelated in time would fit as well
    confidence: float  # the share of the time in which the target is expected to be right
    attention: dict[str, float] | None  # each whole source's probability, averaged over time
    # Each whole source has its (seconds,) probabilities. If the candidates are parts, the only key
    # is "target", which holds the probability that the target is right.
    by_second: dict[str, Floats]
    switches: list[float]  # the seconds at which attention seems to move to another source
    support: Floats  # (seconds,): the log-likelihood ratio of the likeliest source over the next
    timing: Timing
    segments: Sequence[SegmentSummary]

    @property
    def times(self) -> Floats:
        """The time at which each second starts, in seconds."""
        return np.arange(len(self.support), dtype=float)

    @property
    def caveat(self) -> str | None:
        """The reason why the target is the whole mixture, if that is so in most segments."""
        caveats = [segment.caveat for segment in self.segments if segment.caveat]
        return mode(caveats) if len(caveats) > len(self.segments) / 2 else None

    def warnings(self) -> list[str]:
        """Return the warnings about the target, the timing, the confidence and the separator."""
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
        return [
            f"The side information {' and '.join(slips)}. The timing was corrected, but check the "
            "start time and the rate of the side information."
        ]

    def _doubts(self) -> list[str]:
        if self.p_value >= SIGNIFICANCE:
            return [
                "The side information fits this mixture no better than chance "
                f"(p = {self.p_value:.2f}, confidence {self.confidence:.2f}), so the target may be "
                "any source or a blend of sources. Check that the side information belongs to "
                "this mixture."
            ]
        if self.confidence < LOW_CONFIDENCE and not self.caveat:
            return [
                f"The result has low confidence ({self.confidence:.2f}). The side information "
                "follows the mixture, but none of the sources that were found stands out, so the "
                "target may be the wrong source or a blend of sources."
            ]
        return []


def summarise_segment(choice: Choice, course: Course, shares: Floats | None) -> SegmentSummary:
    """Compute one segment's p-value, confidence and mean attention.

    If the target was not made from the choice's weights, `shares` gives the (K,) share that the
    target has of each candidate in the first set.
    """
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
    """Return the (frames,) probability that the target is right.

    A target is right if it keeps more of the attended source than of any other source.
    """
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
    # The parts were weighed at only one timing. If that timing is wrong, the target is a guess.
    return (1 - course.timing_doubt) * right + course.timing_doubt / len(choice.probabilities)


def summarise(
    summaries: Iterable[SegmentSummary | None], course: Course, steered: Course
) -> AttentionSummary:
    """Combine the segments' summaries into a summary of the whole recording.

    `steered` is the course from which the target was made. It is the same as `course`, unless the
    side was refitted.
    """
    segments = [summary for summary in summaries if summary]
    scores = np.sum([segment.shift_scores for segment in segments], axis=0)
    right = np.concatenate([segment.right for segment in segments])
    by_second = dict(zip(segments[0].attention, steered.probabilities.T, strict=False))
    seconds = np.concatenate([segment.seconds for segment in segments])
    attention = {name: float(each[seconds].mean()) for name, each in by_second.items()}
    if not by_second:
        by_second = {"target": np.interp(np.arange(len(steered.support)), seconds, right)}
    begun = math.ceil(segments[-1].end)  # A frame at the very end does not start a new second.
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
