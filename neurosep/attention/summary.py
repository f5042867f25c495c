"""What the side says about a whole recording: its p-value, the confidence and the switches."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention import evidence, switches
from neurosep.attention.choice import Choice

SIGNIFICANCE = 0.05
LOW_CONFIDENCE = 0.8


class SegmentSummary(NamedTuple):
    start: float  # in seconds, as are `end`, `switches` and `times`
    end: float
    shift_scores: Floats
    confidence: float
    attention: dict[str, float]  # empty unless the candidates are whole sources
    switches: list[float]
    times: Floats
    support: Floats
    warnings: Sequence[str]

    @property
    def p_value(self) -> float:
        return evidence.p_value(self.shift_scores)


class AttentionSummary(NamedTuple):
    p_value: float  # the chance that a side unrelated in time would fit as well
    confidence: float  # the probability that the target is mostly the attended source
    attention: dict[str, float] | None  # each whole source's probability, averaged over time
    switches: list[float]  # the seconds at which attention seems to move to another source
    times: Floats  # the start of each second or so
    support: Floats  # that second's log-likelihood ratio, for the followed group over the others
    segments: Sequence[SegmentSummary]

    def warnings(self) -> list[str]:
        by_segment = (warning for segment in self.segments for warning in segment.warnings)
        return self._doubts() + list(dict.fromkeys(by_segment))

    def _doubts(self) -> list[str]:
        if self.p_value >= SIGNIFICANCE:
            return [
                f"the side fits this mixture no better than chance (p = {self.p_value:.2f}, "
                f"confidence {self.confidence:.2f}), so the target may be any source, "
                "or a blend of them"
            ]
        if self.confidence < LOW_CONFIDENCE:
            return [
                f"low confidence ({self.confidence:.2f}): the side follows the mixture but "
                "hardly tells its sources apart, so the target may be another, or a blend of them"
            ]
        return []


def summarise_segment(
    choice: Choice, shares: Floats | None, warnings: Sequence[str]
) -> SegmentSummary:
    """`shares`, (K,), are the first set's in the target, if it was not made from the weights."""
    span, times, frame_rate, sets = choice.candidates
    energies = [each.energies for each in sets]
    scores = evidence.shift_scores(choice.side.at(times), energies, span.core, frame_rate)
    lengths = [decision.share[span.own].sum() for decision in choice.decisions]
    posteriors = [decision.posteriors for decision in choice.decisions]
    if shares is None:
        confidences = [fmean(p.confidence(p.weights) for p in each) for each in posteriors]
    else:
        confidences = [each[0].confidence(shares) for each in posteriors]
    weights = np.average([each[0].sources for each in posteriors], axis=0, weights=lengths)
    return SegmentSummary(
        start=float(times[span.own][0]),
        end=float(times[span.own][-1]),
        shift_scores=scores,
        confidence=float(np.average(confidences, weights=lengths)),
        attention=dict(zip(sets[0].names, weights.tolist(), strict=True)),
        switches=choice.path.switches,
        times=choice.path.times,
        support=choice.path.support,
        warnings=warnings,
    )


def summarise(segments: Sequence[SegmentSummary]) -> AttentionSummary:
    lengths = [segment.end - segment.start for segment in segments]

    def mean(values: list[float]) -> float:
        return min(1.0, float(np.average(values, weights=lengths)))

    names = segments[0].attention
    attention = {name: mean([segment.attention[name] for segment in segments]) for name in names}
    return AttentionSummary(
        p_value=evidence.p_value(np.sum([segment.shift_scores for segment in segments], axis=0)),
        confidence=mean([segment.confidence for segment in segments]),
        attention=attention or None,
        switches=switches.distinct([time for segment in segments for time in segment.switches]),
        times=np.concatenate([segment.times for segment in segments]),
        support=np.concatenate([segment.support for segment in segments]),
        segments=segments,
    )
