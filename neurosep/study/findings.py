"""State in plain words what a study found, and how strong the evidence is.

Each claim rests on tests that are fixed in advance, which use the primary measure over all groups.
To count as attention, an effect must also beat the mixture control, which imitates a listener who
only follows the whole mixture.
"""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from neurosep.study import closed_loop
from neurosep.study.analysis import Results
from neurosep.study.claims import Claims, Finding, interval_and_p, tested
from neurosep.study.comparisons import Comparison
from neurosep.study.contrasts import Contrast
from neurosep.study.decoding import DecoderScore, Decoding
from neurosep.study.labels import MIXTURE, grouped, label_key
from neurosep.study.measures import MEASURES
from neurosep.study.records import Design
from neurosep.study.responses import MeanResponse
from neurosep.study.separation import Separations
from neurosep.study.statistics import LEVEL
from neurosep.wording import counted

_NO_MIXTURE_CONTROL = (
    "The {0} has no mixture control, so a stream that is louder or always attended can pass for "
    "attention. Run `{0}` again with this version."
)
_ALSO = "The effect also beats the mixture control, a listener who follows the whole mixture."


def findings(analysis: Results) -> list[Finding]:
    """Return the findings for every part of the study, in the order that the report shows them."""
    found: list[Finding] = []
    if analysis.closed_loop:
        found += closed_loop.findings(analysis.closed_loop)
    if analysis.separations:
        found += (
            _as_tested(x, analysis.separations) for x in _of_separations(analysis.separations)
        )
    if analysis.decoding:
        found.append(_of_decoding(analysis.decoding))
    elif analysis.study.trials:
        remedy = "Train the decoder again with this version, or test it on other trials."
        found.append(
            Finding(
                "decoding",
                "The decoder was trained on every test trial, so no trial can be scored.",
                remedy,
            )
        )
    if analysis.decoders:
        found.append(_of_decoders(analysis.decoders))
    found += map(_of_response, analysis.responses)
    for topic, part in {"steering": analysis.separations, "decoding": analysis.decoding}.items():
        contrasts = [x for x in part.contrasts if x.question.window is None] if part else []
        if part and contrasts:
            found.append(_of_contrasts(f"{topic} by group", contrasts, part.design))
    return found


def caveats(analysis: Results) -> list[str]:
    """Return warnings about anything that could make the findings misleading."""
    found = list(analysis.study.caveats)
    if analysis.closed_loop:
        found += analysis.closed_loop.design.caveats
    for noun, records in {"job": analysis.study.jobs, "trial": analysis.study.trials}.items():
        if learnt := {
            (record.folder, record.cells["id"]) for record in records if record.was_learnt
        }:
            found.append(
                "Some results are left out, because the decoder was trained on their EEG. "
                f"This affects {counted(len(learnt), noun)}."
            )
    if jobs := analysis.separations:
        controls = {each.question.control for each in jobs.comparisons}
        if jobs.primary == "si_sdr_improvement" and controls & {"other-trial", MIXTURE} == {
            "other-trial"
        }:
            found.append(_NO_MIXTURE_CONTROL.format("batch"))
        if jobs.failed:
            found.append(
                f"{counted(len(jobs.failed), 'job')} failed. A job and its control are left out of "
                "their comparison if either of them failed."
            )
        found += [*_left_out(jobs), *jobs.design.caveats]
    if decoded := analysis.decoding:
        if "ignored" in decoded.rivals and not decoded.advantages:
            found.append(_NO_MIXTURE_CONTROL.format("test"))
        if len(decoded.rivals) > 1:
            found.append(
                "Some trials compare the stimulus with an ignored source, and others compare it "
                "with itself at another time. The two kinds are pooled. Use --by rival to see "
                "them separately."
            )
        found += decoded.design.caveats
    if any(decoder.report.get("shared_stimuli") for decoder in analysis.study.decoders):
        found.append(
            "Some held-out stimuli were also used in training, so the held-out scores may be "
            "higher than they would be for a new stimulus."
        )
    return found


def _left_out(jobs: Separations) -> Iterator[str]:
    """Yield caveats about the jobs and units that the primary test leaves out."""
    if not jobs.primary:
        return
    if unscored := sum(jobs.primary not in job.numbers for job in jobs.steered):
        measure = MEASURES[jobs.primary].title
        yield f"The test leaves out {counted(unscored, 'finished job')} with no {measure}."
    tested = {label_key(unit.unit) for unit in jobs.comparisons[0].units}
    everyone = grouped([*jobs.steered, *jobs.failed], jobs.design.unit_of)
    lost = [label for label in everyone if label_key(label) not in tested]
    if lost and jobs.design.unit != "id":
        names = ", ".join(lost[:10]) + (", …" if len(lost) > 10 else "")
        yield (
            f"The test leaves out {counted(len(lost), jobs.design.noun)} with no usable job: "
            f"{names}."
        )


def _as_tested(finding: Finding, jobs: Separations) -> Finding:
    """Add to the claim that stems were given, if any job had them.

    Choosing among known streams gains far more than separating them does, so readers must be told.
    """
    given = sum(job.cells.get("separator") == "stems" for job in jobs.steered)
    if not given:
        return finding
    which = "" if given == len(jobs.steered) else f" in {given} of the {len(jobs.steered)} jobs"
    return finding._replace(
        claim=f"{finding.claim} Nothing was separated blindly{which}: the choice was among "
        "known streams."
    )


def _of_separations(jobs: Separations) -> Iterator[Finding]:
    if jobs.primary is None:
        yield Finding(
            "steering",
            "No steered job finished with a usable result.",
            "There is nothing to compare.",
        )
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
        names = "the trial's own decoded envelope", "another trial's"
        finding = tested("steering", other_trial, claims, names, noun)
        yield _beyond_the_mixture(finding, overall.get(MIXTURE), noun)
    else:
        mean = next(iter(overall.values())).mean
        yield Finding(
            "steering",
            "These jobs cannot show that attention steered the separation.",
            f"The mean score ({measure.title}) is {measure.amount(mean.value)}, over "
            f"{counted(mean.units, noun)}. The jobs have no other-trial control. Add one with "
            "batch --controls other-trial.",
        )
    if blind := overall.get("blind"):
        yield tested(
            "blind", blind, _BLIND, ("steering", "the best output of blind separation"), noun
        )


def _of_decoding(decoded: Decoding) -> Finding:
    claims, names = _DECODING, ("the attended sound", "the ignored sound")
    if "mismatch" in decoded.rivals:
        claims, names = _MATCHING, ("the stimulus", "the sound that it is compared with")
    finding = tested("decoding", decoded.correlations[0], claims, names, decoded.design.noun)
    finding = _beyond_the_mixture(
        finding, next(iter(decoded.advantages), None), decoded.design.noun
    )
    overall = [each for each in decoded.accuracies if each.question.group is None]
    ends = dict.fromkeys(
        f"{each.mean.value:.0%} in windows of {each.question.window:g}\u00a0s"
        for each in overall[:1] + overall[-1:]
    )
    accuracy = f" Accuracy is {', and '.join(ends)}." if ends else ""
    return finding._replace(evidence=finding.evidence + accuracy)


def _beyond_the_mixture(finding: Finding, comparison: Comparison | None, noun: str) -> Finding:
    """Keep a supported finding only if the effect also beats the mixture control.

    If it does not, the comparison with the mixture control becomes the finding.
    """
    if not (finding.supported and comparison):
        return finding
    names = "the decoded envelope", "the part of it that follows the whole mixture"
    stricter = tested(finding.topic, comparison, _BEYOND_MIXTURE, names, noun)
    if not stricter.supported:
        return stricter
    p_value = max(finding.p_value or 0, stricter.p_value or 0)
    return finding._replace(
        evidence=f"{finding.evidence} {_ALSO} {stricter.evidence}", p_value=p_value
    )


def _of_response(response: MeanResponse) -> Finding:
    record, by_role = response.record, response.weights[:, response.channel]
    lag = int(np.abs(by_role.sum(axis=0)).argmax())
    sizes = [f"{weight:.3g}".replace("-", "−") for weight in by_role[:, lag]]
    where = f" ({response.title})" if response.title else ""
    ignored = f", and {sizes[1]} for the ignored" if sizes[1:] else ""
    return Finding(
        "responses",
        f"The response{where} is largest at {record.lags_ms[lag]:.0f}\u00a0ms, in channel "
        f"{record.channels[response.channel]}.",
        f"Its weight in {response.unit} is {sizes[0]} for the attended sound{ignored}. This "
        "describes the response, and is not a statistical test.",
    )


def _of_contrasts(topic: str, contrasts: list[Contrast], design: Design) -> Finding:
    first = contrasts[0]
    measure = MEASURES[first.question.measure]
    if len(contrasts) > 1:
        differing = [str(each.question.group) for each in contrasts if (each.p_holm or 1) < LEVEL]
        return Finding(
            topic,
            f"{measure.title} differs in {len(differing)} of {len(contrasts)} pairs "
            f"by {design.by}.",
            f"After Holm's adjustment, these differ: {'; '.join(differing) or 'none'}.",
            min(each.p_holm or 1 for each in contrasts),
            bool(differing),
        )
    difference, column = first.difference, f" in the column {design.by}"
    pair = f"{first.first} and {first.second}{column}"
    evidence = f"The difference is {measure.amount(difference.value)}"
    if difference.low is None:
        units = counted(difference.units, design.noun)
        claim = f"With {units}, there are too few to tell whether {pair} differ."
        return Finding(topic, claim, f"{evidence}.", first.p_value)
    evidence += f" {interval_and_p(measure, difference, first.p_value, design.noun)}"
    if first.effect_size is not None:
        kind = "paired, Cohen's d(z)" if first.is_paired else "unpaired, Hedges' g"
        evidence += f" The effect size ({kind}) is {first.effect_size:.2f}.".replace("-", "−")
    if first.p_value >= LEVEL:
        claim = f"{measure.title} does not clearly differ between {pair}."
        return Finding(topic, claim, evidence, first.p_value)
    more = "higher" if difference.value > 0 else "lower"
    claim = f"{measure.title} is {more} for {first.first} than for {first.second}{column}."
    return Finding(topic, claim, evidence, first.p_value, True)


def _of_decoders(scores: list[DecoderScore]) -> Finding:
    above = sum(score.correlation > score.chance for score in scores)
    mean = MEASURES["correlation"].amount(fmean(score.correlation for score in scores))
    return Finding(
        "decoders",
        f"In training, {above} of {counted(len(scores), 'held-out score')} beat chance.",
        f"The mean held-out correlation is {mean}. By luck alone, one score in twenty would "
        "exceed its chance level.",
    )


_STEERING = Claims(
    "The listener's decoded envelope steered the separation towards the attended source.",
    "The listener's own decoded envelope did worse than another trial's. "
    "Check which source is the reference.",
    "There is no clear evidence that the listener's decoded envelope steered the separation.",
    "the decoded envelope steered the separation",
)
_STEERING_UNSCORED = Claims(
    "Decoded envelopes fit their own audio better than other audio. Without references, it is "
    "not known whether the right source won.",
    "Decoded envelopes fit other audio better than their own. Check how they are paired.",
    "There is no clear evidence that decoded envelopes fit their own audio better than other "
    "audio.",
    "decoded envelopes fit their own audio",
)
_BEYOND_MIXTURE = Claims(
    "The effect is larger than it would be from following the whole mixture.",
    "There is no evidence of attention: following the whole mixture would favour the attended "
    "stream even more, because that stream is the louder one or is never ignored.",
    "There is no clear evidence of attention: following the whole mixture might favour the "
    "attended stream as much.",
    "the effect is larger than it would be from following the whole mixture",
)
_BLIND = Claims(
    "Steering beat blind separation, even with the best blind output picked afterwards.",
    "Steering fell short of the best blind output. However, that output can be picked only if the "
    "true source is known.",
    "Steering did not clearly differ from the best blind output.",
    "steering differs from the best blind output",
)
_DECODING = Claims(
    "The decoded EEG follows the attended sound more than its rival.",
    "The decoded EEG follows the rival more than the attended sound. Check the tables' columns.",
    "There is no clear evidence that the decoded EEG favours the attended sound.",
    "the decoded EEG follows the attended sound",
)
_MATCHING = Claims(
    "The decoded EEG follows the stimulus more than a mismatched stretch of sound. Without ignored "
    "sources, that does not show attention.",
    "The decoded EEG follows a mismatched stretch of sound more than the stimulus. "
    "Check the timing.",
    "There is no clear evidence that the decoded EEG follows the stimulus.",
    "the decoded EEG follows the stimulus",
)
