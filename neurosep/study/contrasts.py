"""A measure between two conditions of the same units, or between two groups of them."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neurosep.study import statistics
from neurosep.study.comparisons import Comparison, Question
from neurosep.study.labels import label_key
from neurosep.study.statistics import Estimate

DETAILED_GROUPS = 12  # with more, each gets only the primary measure, and no pair is tested
_LEAST_IN_A_GROUP = 3  # fewer give no usable variance


class Contrast(NamedTuple):
    question: Question  # whose group is "first − second"
    first: str
    second: str
    is_paired: bool
    difference: Estimate
    effect_size: float | None  # Cohen's d_z if paired, and else Hedges' g
    p_value: float
    p_holm: float | None = None  # adjusted for the other pairs and window lengths

    @property
    def test(self) -> str:
        return "paired permutation" if self.is_paired else "Welch"


def between_groups(comparisons: Sequence[Comparison]) -> list[Contrast]:
    """Of one measure: each pair of groups that has enough units, at each window length."""
    by_window: dict[float | None, dict[str, Comparison]] = {}
    for each in comparisons:
        if each.question.group is not None:
            by_window.setdefault(each.question.window, {}).setdefault(each.question.group, each)
    found = [
        contrast
        for groups in by_window.values()
        if len(groups) <= DETAILED_GROUPS
        for pair in combinations(groups.values(), 2)
        if (contrast := _contrast(*pair))
    ]
    adjusted = statistics.holm([contrast.p_value for contrast in found])
    return [contrast._replace(p_holm=p) for contrast, p in zip(found, adjusted, strict=True)]


def _contrast(first: Comparison, second: Comparison) -> Contrast | None:
    """Paired on the units that are in both, or else unpaired on the others: whichever are more."""
    a, b = ({label_key(x.unit): x.value for x in each.units} for each in (first, second))
    differences = np.array([a[unit] - b[unit] for unit in a if unit in b])
    only_a, only_b = ([x[unit] for unit in x if unit not in y] for x, y in [(a, b), (b, a)])
    names = str(first.question.group), str(second.question.group)
    question = first.question._replace(control=None, group=" − ".join(names))

    if len(differences) >= max(min(len(only_a), len(only_b)), 2):
        spread = differences.std(ddof=1)
        size = float(differences.mean() / spread) if spread > 1e-12 else None
        p = statistics.paired_p(differences.tolist()) or 1.0
        return Contrast(question, *names, True, statistics.estimate(differences.tolist()), size, p)
    if min(len(only_a), len(only_b)) < _LEAST_IN_A_GROUP or not (np.ptp(only_a) or np.ptp(only_b)):
        return None
    difference, p = statistics.unpaired(only_a, only_b)
    return Contrast(question, *names, False, difference, statistics.hedges_g(only_a, only_b), p)
