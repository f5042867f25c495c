"""Compare the modes of steering in live sessions, across listeners."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from neurosep.study.claims import Claims, Finding, tested
from neurosep.study.comparisons import Comparison, Observation, Question, adjusted, compare
from neurosep.study.labels import CUE, EEG, OFF, SHAM, STEERING_MODES, grouped
from neurosep.study.measures import MEASURES, OF_SESSIONS
from neurosep.study.records import LISTENER, Design
from neurosep.study.sessions import LiveRecord
from neurosep.wording import counted

TOPIC, _GAIN, _BALANCED = "closed loop", "gain_db", "balanced_gain_db"
_NO_STEERING = "no steering"
_OVER_SHAM = Claims(
    "Steering by EEG raised the instructed source more than sham steering did.",
    "Steering by EEG raised the instructed source less than sham steering did. Check the names in "
    "the markers.",
    "There is no clear evidence that steering by EEG raised the instructed source more than sham "
    "steering did.",
    "steering by EEG beats sham steering",
)
_OVER_NOTHING = Claims(
    "Steering by EEG raised the instructed source above the others.",
    "Steering by EEG lowered the instructed source. Check the names in the markers.",
    "There is no clear evidence that steering by EEG raised the instructed source at all.",
    "steering by EEG raises the instructed source",
)

Scores = dict[str, Any]  # the scores of one mode of steering in one run


class ClosedLoop(NamedTuple):
    """A ClosedLoop holds the statistics of a study's live sessions."""

    design: Design
    runs: dict[str, list[LiveRecord]]  # the runs of each unit, which is usually a listener
    means: list[Comparison]  # each mode of steering by itself
    comparisons: list[Comparison]  # steering by EEG against each of the other modes

    def gain_over(self, control: str) -> Comparison | None:
        """Return the comparison of the gain with that under this control, if it could be made."""
        asked = (x for x in self.comparisons if x.question.measure in (_GAIN, _BALANCED))
        return next((each for each in asked if each.question.control == control), None)


def analyse(records: Sequence[LiveRecord]) -> ClosedLoop:
    """Pool each listener's sessions, and compare the modes within listeners."""
    noun, runs, caveats = _units(records)
    by_mode = {
        mode: {unit: own for unit in runs if (own := _scores(runs[unit], mode))}
        for mode in STEERING_MODES
    }
    means, comparisons = [], []
    for measure in OF_SESSIONS:
        pooled = {mode: _pooled(units, measure) for mode, units in by_mode.items()}
        means += [
            compare(Question(measure, mode, None), own.values())
            for mode, own in pooled.items()
            if own
        ]
        for control in (SHAM, OFF, CUE):
            both = [(x, pooled[control][u]) for u, x in pooled[EEG].items() if u in pooled[control]]
            if pairs := [ours._replace(control=theirs.value) for ours, theirs in both]:
                comparisons.append(compare(Question(measure, EEG, control), pairs))
    by_source = {unit: _gains_by_source(own) for unit, own in by_mode[EEG].items()}
    if balanced := [Observation(unit, fmean(gains)) for unit, gains in by_source.items()]:
        comparisons.append(compare(Question(_BALANCED, EEG, _NO_STEERING), balanced))
    if one_sided := sum(len(gains) == 1 for gains in by_source.values()):
        caveats.append(
            f"With steering by EEG, {counted(one_sided, noun)} only ever had to attend to one "
            "source. A source that is louder or easier to follow can then pass for attention."
        )
    caveats += _about_runs(records)
    design = Design(noun, noun, None, {}, caveats, {})
    return ClosedLoop(design, runs, means, adjusted(comparisons))


def findings(study: ClosedLoop) -> Iterator[Finding]:
    """Yield the finding on whether steering by EEG raised the instructed source.

    An effect is claimed only if steering by EEG beats no steering at all, and also beats sham
    steering where the study has any. The test against no steering guards against a sham that is
    unlucky in the same way for every listener.
    """
    noun = study.design.noun
    if not (over_nothing := study.gain_over(_NO_STEERING)):
        yield Finding(
            TOPIC,
            "These sessions cannot show whether steering by EEG works.",
            "No session was steered by EEG while the listener had an instruction. Run `live` with "
            "--markers, and use markers such as 'attend a.wav'.",
        )
        return
    names = "steering by EEG", "no steering"
    helped = tested(TOPIC, over_nothing, _OVER_NOTHING, names, noun)
    if not (over_sham := study.gain_over(SHAM)):
        no_sham = f" No {noun} also had sham steering, so that comparison is missing."
        yield helped._replace(evidence=helped.evidence + no_sham)
        return
    beat = tested(TOPIC, over_sham, _OVER_SHAM, ("steering by EEG", "sham steering"), noun)
    if beat.supported and not helped.supported:
        yield helped
    elif beat.supported:
        p_value = max(beat.p_value or 0, helped.p_value or 0)
        yield beat._replace(evidence=f"{beat.evidence} {helped.evidence}", p_value=p_value)
    else:
        yield beat


def _units(records: Sequence[LiveRecord]) -> tuple[str, dict[str, list[LiveRecord]], list[str]]:
    """Return the noun for an independent unit, each unit's runs, and caveats."""
    labels = [record.report["settings"].get(LISTENER) for record in records]
    unnamed = [record for record, label in zip(records, labels, strict=True) if not label]
    folders = Counter(record.parent for record in unnamed)
    by_folder = len(folders) > 1 and min(folders.values()) > 1
    noun, caveats = LISTENER, []
    if by_folder:
        caveats.append(
            "Some sessions name no listener, so those in the same folder count as one listener. "
            "Run `live` with --listener to record who is listening."
        )
    elif len(unnamed) > 1:
        noun = "session"
        caveats.append(
            f"{len(unnamed)} sessions name no listener, so each counts as a different person. "
            "That overstates the evidence if one person had several sessions. Run `live` with "
            "--listener to record who is listening."
        )
    first_with: dict[str, str] = {}
    units, merged = {}, 0
    for record, label in zip(records, labels, strict=True):
        own = label or (record.parent if by_folder else record.name)
        units[record.name] = first_with.setdefault(
            record.report.get("signal_id") or record.name, own
        )
        merged += units[record.name] != own
    if merged:
        caveats.append(
            f"{counted(merged, 'run')} had the same EEG as another run. Runs on the same EEG count "
            f"as one {noun}."
        )
    return noun, grouped(records, lambda record: units[record.name]), caveats


def _about_runs(records: Sequence[LiveRecord]) -> Iterator[str]:
    reports = [record.report for record in records]
    if unscored := sum(not record.conditions for record in records):
        yield f"{counted(unscored, 'session')} had no instruction, and cannot be scored."
    if broken := sum(bool(x.get("failure") or x.get("interrupted")) for x in reports):
        yield (
            f"{counted(broken, 'session')} failed or ended early. Each session is scored up to the "
            "point where it stopped."
        )
    if len(boosts := {report["settings"]["boost"] for report in reports}) > 1:
        amounts = ", ".join(map(MEASURES[_GAIN].amount, sorted(boosts)))
        yield f"The sessions differ in --boost ({amounts}), so their gains are not comparable."
    for record in records:
        if any("decoder was trained on" in warning for warning in record.report["warnings"]):
            yield (
                f"In {record.name}, the decoder was trained on the session's own EEG, so the "
                "scores are too high."
            )


def _scores(runs: Sequence[LiveRecord], mode: str) -> list[Scores]:
    return [run.conditions[mode] for run in runs if mode in run.conditions]


def _pooled(units: dict[str, list[Scores]], measure: str) -> dict[str, Observation]:
    """Average each unit's runs, weighted by their instructed time or their number of switches."""
    pooled = {}
    for unit, runs in units.items():
        if scored := [run for run in runs if run[measure] is not None]:
            weight = "switches" if measure.endswith("switch_seconds") else "instructed_seconds"
            mean = fmean([run[measure] for run in scored], [run[weight] for run in scored])
            pooled[unit] = Observation(unit, mean, weight=len(scored))
    return pooled


def _gains_by_source(runs: Sequence[Scores]) -> list[float]:
    """Return the mean gain in dB for each source that the listener was told to attend to.

    A bias towards one source cancels in the mean of these gains.
    """
    pairs = [pair for run in runs for pair in run["gain_db_by_source"].items()]
    return [fmean(gain for _, gain in own) for own in grouped(pairs, lambda x: x[0]).values()]
