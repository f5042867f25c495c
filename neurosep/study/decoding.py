"""Compute a study's decoding statistics: correlations, accuracies and each decoder's score.

The attended sound is compared with a rival. The rival is an ignored sound or, failing that, the
same sound at another time (a mismatch).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurosep.study.comparisons import Comparison, Observation, Question, adjusted, compare
from neurosep.study.contrasts import Contrast, between_groups
from neurosep.study.labels import MIXTURE
from neurosep.study.records import DecoderRecord, Design, Record, design
from neurosep.study.statistics import chance_level


class Decoding(NamedTuple):
    """Decoding holds the statistics of a study's decoded trials."""

    design: Design
    correlations: list[Comparison]  # over all groups, and then for each
    accuracies: list[Comparison]  # likewise at each window length, with guessing as the control
    trials: list[Record]  # one row for each trial
    advantages: list[Comparison]  # attended minus ignored correlation, against the mixture control
    contrasts: list[Contrast]  # between groups, in correlation and then in accuracy

    @property
    def rivals(self) -> list[str]:
        """Return the kinds of rival that the trials have, out of "ignored" and "mismatch"."""
        return sorted({trial.cells.get("rival", "ignored") for trial in self.trials})


class DecoderScore(NamedTuple):
    """A DecoderScore holds a decoder's correlation from cross-validation, with its chance level."""

    name: str
    correlation: float  # on held-out data
    chance: float  # the 95th percentile of the correlations that arise by chance
    decoder: DecoderRecord


def analyse(records: Sequence[Record], unit: str | None, by: str | None) -> Decoding:
    """Compare the attended sound with its rival, over all trials and within each group.

    `unit` and `by` name the columns that give the independent units and the groups.
    """
    plan = design(records, "trial", unit, by)
    correlations, advantages = [], []
    accuracies: list[Comparison] = []
    for group, rows in [(None, records), *plan.groups.items()]:
        pairs, beyond_mixture = [], []
        for trial in _one_row_each(rows):
            r, rival = trial.numbers["correlation"], trial.numbers["rival_correlation"]
            pairs.append(Observation(plan.unit_of(trial), r, rival))
            if (following := trial.numbers.get("mixture_advantage")) is not None:
                beyond_mixture.append(Observation(plan.unit_of(trial), r - rival, following))
        question = Question("correlation", "attended", "rival", group)
        correlations.append(compare(question, pairs, plan.shares_folds))
        if beyond_mixture:
            question = Question("advantage", "decoded", MIXTURE, group)
            advantages.append(compare(question, beyond_mixture, plan.shares_folds))
        accuracies += _by_window(rows, group, plan)
    return Decoding(
        plan,
        adjusted(correlations),
        adjusted(accuracies),
        _one_row_each(records),
        adjusted(advantages),
        between_groups(correlations) + between_groups(accuracies),
    )


def unit_chance(unit: Observation) -> float:
    """Return the 95th percentile of the accuracy from guessing, for one unit's decisions."""
    return chance_level(unit.weight, unit.control)


def pooled_chance(accuracy: Comparison) -> float:
    """Return the 95th percentile of the accuracy from guessing, for all units' decisions pooled."""
    decisions = sum(unit.weight for unit in accuracy.units)
    guessed = sum(unit.weight * unit.control for unit in accuracy.units)
    return chance_level(decisions, guessed / decisions)


def decoder_scores(decoders: Sequence[DecoderRecord]) -> list[DecoderScore]:
    """Return a score for each decoder, or for each listener if they were held out in turn."""
    scores = []
    for decoder in decoders:
        groups = decoder.report.get("groups", [])
        named = {f"{decoder.name}: {group['label']}": group for group in groups}
        for name, found in (named if len(named) > 1 else {decoder.name: decoder.report}).items():
            scores.append(DecoderScore(name, found["correlation"], found["chance"], decoder))
    return scores


def _one_row_each(records: Sequence[Record]) -> list[Record]:
    """Return one row for each trial, which is the row of its longest window."""
    rising = sorted(records, key=lambda record: record.numbers["window"])
    return list({(record.folder, record.cells["id"]): record for record in rising}.values())


def _by_window(records: Sequence[Record], group: str | None, plan: Design) -> Iterator[Comparison]:
    windows: dict[float, list[Observation]] = {}
    for record in records:
        numbers = record.numbers
        if "accuracy" in numbers:
            score = numbers["accuracy"], numbers["guessing"], round(numbers["decisions"])
            windows.setdefault(numbers["window"], []).append(
                Observation(plan.unit_of(record), *score)
            )
    for seconds in sorted(windows):
        question = Question("accuracy", "decoded", "guessing", group, seconds)
        yield compare(question, windows[seconds], plan.shares_folds)
