"""Compare a measure with its control, paired within each job or trial and tested across units.

A unit is whatever is taken to be independent, which is usually a listener.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.study import statistics
from neurosep.study.labels import grouped
from neurosep.study.statistics import Estimate


class Question(NamedTuple):
    """A Question says which measure is compared, between which conditions, and for which rows."""

    measure: str
    condition: str
    control: str | None  # None if the measure is only described, and not tested
    group: str | None = None  # None for all groups together
    window: float | None = None  # in seconds


class Observation(NamedTuple):
    """An Observation holds a value and its control, for one job or trial or as a unit's mean."""

    unit: str
    value: float
    control: float = 0.0
    weight: int = 1  # the number of jobs, trials or decisions behind the value


class Comparison(NamedTuple):
    """A Comparison holds the answer to a Question: the means, their difference and its p-value."""

    question: Question
    units: list[Observation]
    mean: Estimate
    control: Estimate | None = None
    difference: Estimate | None = None
    p_value: float | None = None
    p_holm: float | None = None  # adjusted for the other groups and window lengths

    @property
    def is_significant(self) -> bool:
        """Return whether the p-value, before Holm's adjustment, is below 0.05."""
        return self.p_value is not None and self.p_value < statistics.LEVEL


def compare(
    question: Question, observations: Iterable[Observation], shares_folds: bool = False
) -> Comparison:
    """Average the observations within each unit, and test them against their controls.

    Every unit has the same weight, however many jobs or trials it has. Set `shares_folds` if each
    unit was decoded by a model that was trained on the other units.
    """
    units = []
    for unit, own in grouped(observations, lambda observation: observation.unit).items():
        weights = [observation.weight for observation in own]
        pairs = [(observation.value, observation.control) for observation in own]
        value, control = np.average(pairs, axis=0, weights=weights).tolist()
        units.append(Observation(unit, value, control, sum(weights)))
    mean = statistics.estimate([unit.value for unit in units])
    if question.control is None:
        return Comparison(question, units, mean)
    differences = [unit.value - unit.control for unit in units]
    if shares_folds:
        differences = statistics.widened_for_folds(differences)
    return Comparison(
        question,
        units,
        mean,
        control=statistics.estimate([unit.control for unit in units]),
        difference=statistics.estimate(differences),
        p_value=statistics.paired_p(differences),
    )


def adjusted(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Return the comparisons with their p-values adjusted by Holm's method, in `p_holm`.

    Comparisons are adjusted together if they ask the same question of several groups or window
    lengths.
    """
    families: dict[object, dict[int, float]] = {}
    for place, comparison in enumerate(comparisons):
        measure, _, control, group, _ = comparison.question
        if comparison.p_value is not None:
            families.setdefault((measure, control, group is None), {})[place] = comparison.p_value
    found = list(comparisons)
    for family in families.values():
        for place, p in zip(family, statistics.holm(list(family.values())), strict=True):
            found[place] = found[place]._replace(p_holm=p)
    return found
