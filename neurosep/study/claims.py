"""Turn a comparison into a finding, which is a claim in plain words with its evidence."""

from typing import NamedTuple

from neurosep.study.comparisons import Comparison
from neurosep.study.measures import MEASURES, Measure, p_text
from neurosep.study.records import LISTENER
from neurosep.study.statistics import LEAST_UNITS, Estimate
from neurosep.wording import counted


class Finding(NamedTuple):
    """A Finding holds one claim of a report, with the evidence for that claim."""

    topic: str  # such as steering, decoding, closed loop, or "decoding by group"
    claim: str
    evidence: str
    p_value: float | None = None
    supported: bool = False  # whether the test shows the effect that the study looks for


class Claims(NamedTuple):
    """Claims holds the wording for each possible outcome of one test."""

    above: str  # for a condition that scores significantly above its control
    below: str  # for one that scores significantly below
    neither: str  # for a difference that is not significant
    question: str  # completes "too few to tell whether"


def tested(
    topic: str, comparison: Comparison, claims: Claims, names: tuple[str, str], noun: str
) -> Finding:
    """Return the finding that a comparison supports, with the wording taken from `claims`.

    `names` describes the condition and its control. `noun` names one unit, such as "listener".
    """
    measure = MEASURES[comparison.question.measure]
    difference = comparison.difference
    assert comparison.control and difference
    units = counted(difference.units, noun)
    evidence = (
        f"The mean score ({measure.title}) is {measure.amount(comparison.mean.value)} for "
        f"{names[0]}, and {measure.amount(comparison.control.value)} for {names[1]}. "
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
    """Return the 95% interval, the p-value and the number of units, as text in brackets.

    The rounding never hides the sign of a bound, or whether the p-value is below 0.05.
    """
    assert difference.low is not None and difference.high is not None
    low, high = map(measure.bound, (difference.low, difference.high))
    p = p_text(p_value)
    units = counted(difference.units, noun)
    return f"(95% interval {low} to {high}; p {'' if '<' in p else '= '}{p} across {units})."
