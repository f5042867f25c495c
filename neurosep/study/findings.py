"""What a study found and how sure that is, in plain words.

Each claim rests on one test, which is fixed in advance: the primary measure, over all groups.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from neurosep.study.analysis import Results
from neurosep.study.comparisons import Comparison
from neurosep.study.decoding import DecoderScore, Decoding
from neurosep.study.labels import grouped, label_key
from neurosep.study.measures import MEASURES, p_text
from neurosep.study.records import LISTENER
from neurosep.study.separation import Separations, was_trained_on
from neurosep.study.statistics import LEAST_UNITS


class Finding(NamedTuple):
    topic: str  # steering, blind, decoding or decoders
    claim: str
    evidence: str
    p_value: float | None = None
    supported: bool = False  # the test shows the effect that a study hopes for


def findings(analysis: Results) -> list[Finding]:
    found: list[Finding] = []
    if analysis.separations:
        found += _of_separations(analysis.separations)
    if analysis.decoding:
        found.append(_of_decoding(analysis.decoding))
    if analysis.decoders:
        found.append(_of_decoders(analysis.decoders))
    return found


def caveats(analysis: Results) -> list[str]:
    """What could make the findings mislead."""
    found = list(analysis.study.caveats)
    if jobs := analysis.separations:
        if seen := sum(map(was_trained_on, jobs.steered)):
            found.append(
                f"{seen} job(s) were steered by EEG that the decoder was trained on, so the "
                "separation looks better than it is."
            )
        if jobs.failed:
            found.append(f"{len(jobs.failed)} job(s) failed, and are left out with their partners.")
        found += [*_left_out(jobs), *jobs.design.caveats]
    if decoded := analysis.decoding:
        if seen := sum(bool(trial.numbers.get("trained_on")) for trial in decoded.trials):
            found.append(
                f"{seen} test trial(s) were trained on, so the decoding looks better than it is."
            )
        if len(decoded.rivals) > 1:
            found.append(
                "Some trials set the stimulus against an ignored source, and some against itself "
                "at another time. These are pooled; --by rival parts them."
            )
        found += decoded.design.caveats
    if any(decoder.report.get("shared_stimuli") for decoder in analysis.study.decoders):
        found.append(
            "Those who were held out heard the same stimuli as those trained on, so their scores "
            "may be too good for a new stimulus."
        )
    return found


def _left_out(jobs: Separations) -> Iterator[str]:
    """What the primary test does not rest on."""
    if not jobs.primary:
        return
    if unscored := sum(jobs.primary not in job.numbers for job in jobs.steered):
        measure = MEASURES[jobs.primary].title
        yield f"{unscored} finished job(s) have no {measure}, and are left out."
    tested = {label_key(unit.unit) for unit in jobs.comparisons[0].units}
    everyone = grouped([*jobs.steered, *jobs.failed], lambda job: job.label(jobs.design.unit))
    lost = [label for label in everyone if label_key(label) not in tested]
    if lost and jobs.design.unit != "id":
        names = ", ".join(lost[:10]) + (", …" if len(lost) > 10 else "")
        yield f"No job counts for {_count(len(lost), jobs.design.noun)}: {names}."


def _of_separations(jobs: Separations) -> Iterator[Finding]:
    if jobs.primary is None:
        yield Finding("steering", "No steered job finished.", "There is nothing to compare.")
        return
    measure = MEASURES[jobs.primary]
    noun = jobs.design.noun
    overall = {
        each.question.control: each
        for each in jobs.comparisons
        if each.question.measure == jobs.primary and each.question.group is None
    }
    if other_trial := overall.get("other-trial"):
        claims = _STEERING if jobs.primary == "si_sdr_improvement" else _STEERING_UNSCORED
        yield _tested("steering", other_trial, claims, ("own side", "another trial's"), noun)
    else:
        mean = next(iter(overall.values())).mean
        yield Finding(
            "steering",
            "These jobs cannot show that attention steered the separation.",
            f"{measure.title}: {measure.amount(mean.value)}, over {_count(mean.units, noun)}. They "
            "have no other-trial control; add one with batch --controls other-trial.",
        )
    if blind := overall.get("blind"):
        yield _tested("blind", blind, _BLIND, ("steering", "blind, at its best pairing"), noun)


def _of_decoding(decoded: Decoding) -> Finding:
    claims, names = _DECODING, ("the attended sound", "its rival")
    if "mismatch" in decoded.rivals:
        claims, names = _MATCHING, ("the stimulus", "its rival")
    finding = _tested("decoding", decoded.correlations[0], claims, names, decoded.design.noun)
    overall = [each for each in decoded.accuracies if each.question.group is None]
    ends = dict.fromkeys(
        f"{each.mean.value:.0%} in windows of {each.question.window:g}\u00a0s"
        for each in overall[:1] + overall[-1:]
    )
    accuracy = f" Accuracy is {', and '.join(ends)}." if ends else ""
    return finding._replace(evidence=finding.evidence + accuracy)


def _of_decoders(scores: list[DecoderScore]) -> Finding:
    above = sum(score.correlation > score.chance for score in scores)
    mean = MEASURES["correlation"].amount(fmean(score.correlation for score in scores))
    return Finding(
        "decoders",
        f"In training, {above} of {_count(len(scores), 'held-out score')} beat chance.",
        f"The mean held-out correlation is {mean}. By luck alone, one in twenty would.",
    )


class _Claims(NamedTuple):
    above: str
    below: str
    neither: str
    question: str  # completes "too few to tell whether"


_STEERING = _Claims(
    "The listener's side steered the separation towards the attended source.",
    "The listener's own side did worse than another trial's. Check which source is the reference.",
    "There is no clear evidence that the listener's side steered the separation.",
    "the side steered the separation",
)
_STEERING_UNSCORED = _Claims(
    "Sides fit their own audio better than other audio. Without references, it is not known "
    "whether the right source won.",
    "Sides fit other audio better than their own. Check how they are paired.",
    "There is no clear evidence that sides fit their own audio better than other audio.",
    "sides fit their own audio",
)
_BLIND = _Claims(
    "Steering beat blind separation, even with the best blind output picked afterwards.",
    "Steering fell short of the best blind output, which only the true source can pick out.",
    "Steering did not clearly differ from the best blind output.",
    "steering differs from the best blind output",
)
_DECODING = _Claims(
    "The decoded EEG follows the attended sound more than its rival.",
    "The decoded EEG follows the rival more than the attended sound. Check the tables' columns.",
    "There is no clear evidence that the decoded EEG favours the attended sound.",
    "the decoded EEG follows the attended sound",
)
_MATCHING = _Claims(
    "The decoded EEG follows the stimulus more than a mismatch. Without ignored sources, that does "
    "not show attention.",
    "The decoded EEG follows a mismatch more than the stimulus. Check the timing.",
    "There is no clear evidence that the decoded EEG follows the stimulus.",
    "the decoded EEG follows the stimulus",
)


def _tested(
    topic: str, comparison: Comparison, claims: _Claims, names: tuple[str, str], noun: str
) -> Finding:
    measure = MEASURES[comparison.question.measure]
    difference = comparison.difference
    assert comparison.control and difference
    units = _count(difference.units, noun)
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
    assert comparison.p_value and difference.low is not None and difference.high is not None
    p = p_text(comparison.p_value)
    evidence += (
        f" (95% interval {measure.figure(difference.low)} to {measure.figure(difference.high)}; "
        f"p {'' if '<' in p else '= '}{p} across {units})."
    )
    if not comparison.is_significant:
        return Finding(topic, claims.neither, evidence, comparison.p_value)
    above = difference.value > 0
    return Finding(
        topic, claims.above if above else claims.below, evidence, comparison.p_value, above
    )


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
