"""A comparison becomes a finding: a claim in plain words, with its evidence."""

from typing import NamedTuple

from neurosep.study.comparisons import Comparison
from neurosep.study.measures import MEASURES, Measure, p_text
from neurosep.study.records import LISTENER
from neurosep.study.statistics import LEAST_UNITS, Estimate
from neurosep.wording import counted


class Finding(NamedTuple):
    topic: str  # such as steering, decoding, closed loop, or "decoding by group"
    claim: str
    evidence: str
    p_value: float | None = None
    supported: bool = False  # the test shows the effect that a study hopes for


class Claims(NamedTuple):
    above: str
    below: str
    neither: str
    question: str  # completes "too few to tell whether"


def tested(
    topic: str, comparison: Comparison, claims: Claims, names: tuple[str, str], noun: str
) -> Finding:
    measure = MEASURES[comparison.question.measure]
    difference = comparison.difference
    assert comparison.control and difference
    units = counted(difference.units, noun)
    evidence = (
        f"{measure.title}: {measure.amount(comparison.mean.value)} for {names[0]}, and "
        f"{measure.amount(comparison.control.value)} for {names[1]}. "
        f"The difference is {measure.amount(difference.value)}"
    )
    if difference.units < LEAST_UNITS:
        claim = f"With {units}, there are too few to tell whether {claims.question}."
        needed = f"No test across {noun}s can reach p < 0.05 with fewer than {LEAST_UNITS}."
        if difference.units == 1 and noun == LISTENER:
            needed += " For this listener alone, test across trials with --unit id."
        return Finding(topic, claim, f"{evidence}. {needed}", comparison.p_value)
    assert comparison.p_value
    evidence += f" {interval_and_p(measure, difference, comparison.p_value, noun)}"
    if not comparison.is_significant:
        return Finding(topic, claims.neither, evidence, comparison.p_value)
    above = difference.value > 0
    return Finding(
        topic, claims.above if above else claims.below, evidence, comparison.p_value, above
    )


def interval_and_p(measure: Measure, difference: Estimate, p_value: float, noun: str) -> str:
    """With enough digits to show on which side of zero, and of the level, each lies."""
    assert difference.low is not None and difference.high is not None
    low, high = map(measure.bound, (difference.low, difference.high))
    p = p_text(p_value)
    units = counted(difference.units, noun)
    return f"(95% interval {low} to {high}; p {'' if '<' in p else '= '}{p} across {units})."
