"""What a study found and how sure that is, in plain words.

Each claim rests on tests that are fixed in advance: of the primary measure, over all groups. To
count as attention, an effect must also beat that of a listener who only follows the mixture.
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


def findings(analysis: Results) -> list[Finding]:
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
            Finding("decoding", "Every test trial was trained on, so none counts.", remedy)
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
    """What could make the findings mislead."""
    found = list(analysis.study.caveats)
    if analysis.closed_loop:
        found += analysis.closed_loop.design.caveats
    for noun, records in {"job": analysis.study.jobs, "trial": analysis.study.trials}.items():
        if learnt := {
            (record.folder, record.cells["id"]) for record in records if record.was_learnt
        }:
            found.append(
                f"{len(learnt)} {noun}(s) are left out, as the decoder was trained on their EEG."
            )
    if jobs := analysis.separations:
        controls = {each.question.control for each in jobs.comparisons}
        if jobs.primary == "si_sdr_improvement" and controls & {"other-trial", MIXTURE} == {
            "other-trial"
        }:
            found.append(_NO_MIXTURE_CONTROL.format("batch"))
        if jobs.failed:
            found.append(f"{len(jobs.failed)} job(s) failed, and are left out with their partners.")
        found += [*_left_out(jobs), *jobs.design.caveats]
    if decoded := analysis.decoding:
        if "ignored" in decoded.rivals and not decoded.advantages:
            found.append(_NO_MIXTURE_CONTROL.format("test"))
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
    everyone = grouped([*jobs.steered, *jobs.failed], jobs.design.unit_of)
    lost = [label for label in everyone if label_key(label) not in tested]
    if lost and jobs.design.unit != "id":
        names = ", ".join(lost[:10]) + (", …" if len(lost) > 10 else "")
        yield f"No job counts for {counted(len(lost), jobs.design.noun)}: {names}."


def _as_tested(finding: Finding, jobs: Separations) -> Finding:
    """A choice among known streams gains far more than a separation does, so the claim says so."""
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
            "steering", "No steered job finished, or counts.", "There is nothing to compare."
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
            f"{measure.title}: {measure.amount(mean.value)}, over {counted(mean.units, noun)}. "
            "They have no other-trial control; add one with batch --controls other-trial.",
        )
    if blind := overall.get("blind"):
        yield tested("blind", blind, _BLIND, ("steering", "blind, at its best pairing"), noun)


def _of_decoding(decoded: Decoding) -> Finding:
    claims, names = _DECODING, ("the attended sound", "its rival")
    if "mismatch" in decoded.rivals:
        claims, names = _MATCHING, ("the stimulus", "its rival")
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
    """Both tests must show the effect. If this one does not, it is the evidence."""
    if not (finding.supported and comparison):
        return finding
    names = "the decoded envelope", "its part that follows the whole mixture"
    stricter = tested(finding.topic, comparison, _BEYOND_MIXTURE, names, noun)
    if not stricter.supported:
        return stricter
    p_value = max(finding.p_value or 0, stricter.p_value or 0)
    return finding._replace(evidence=f"{finding.evidence} {stricter.evidence}", p_value=p_value)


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
        "describes the response, and is no test.",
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
    difference, pair = first.difference, f"{design.by} {first.first} and {first.second}"
    evidence = f"The difference is {measure.amount(difference.value)}"
    if difference.low is None:
        units = counted(difference.units, design.noun)
        claim = f"With {units}, there are too few to tell whether {pair} differ."
        return Finding(topic, claim, f"{evidence}.", first.p_value)
    evidence += f" {interval_and_p(measure, difference, first.p_value, design.noun)}"
    if first.effect_size is not None:
        size = "Paired, Cohen's d(z)" if first.is_paired else "Unpaired, Hedges' g"
        evidence += f" {size} is {first.effect_size:.2f}.".replace("-", "−")
    if first.p_value >= LEVEL:
        claim = f"{measure.title} does not clearly differ between {pair}."
        return Finding(topic, claim, evidence, first.p_value)
    more = "higher" if difference.value > 0 else "lower"
    claim = f"{measure.title} is {more} for {design.by} {first.first} than for {first.second}."
    return Finding(topic, claim, evidence, first.p_value, True)


def _of_decoders(scores: list[DecoderScore]) -> Finding:
    above = sum(score.correlation > score.chance for score in scores)
    mean = MEASURES["correlation"].amount(fmean(score.correlation for score in scores))
    return Finding(
        "decoders",
        f"In training, {above} of {counted(len(scores), 'held-out score')} beat chance.",
        f"The mean held-out correlation is {mean}. By luck alone, one in twenty would.",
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
    "The effect is more than following the whole mixture gives.",
    "There is no evidence of attention: following the whole mixture would favour the attended "
    "stream even more, as it is the louder or is never ignored.",
    "There is no clear evidence of attention: following the whole mixture might favour the "
    "attended stream as much.",
    "the effect is more than following the whole mixture gives",
)
_BLIND = Claims(
    "Steering beat blind separation, even with the best blind output picked afterwards.",
    "Steering fell short of the best blind output, which only the true source can pick out.",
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
    "The decoded EEG follows the stimulus more than a mismatch. Without ignored sources, that does "
    "not show attention.",
    "The decoded EEG follows a mismatch more than the stimulus. Check the timing.",
    "There is no clear evidence that the decoded EEG follows the stimulus.",
    "the decoded EEG follows the stimulus",
)
