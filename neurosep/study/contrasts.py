"""Compare a measure between two conditions of the same units, or between two groups of units."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neurosep.study import statistics
from neurosep.study.comparisons import Comparison, Question
from neurosep.study.labels import label_key
from neurosep.study.statistics import Estimate

# With more groups than this, each gets only the primary measure, and no pair of groups is tested.
DETAILED_GROUPS = 12
_LEAST_IN_A_GROUP = 3  # Fewer units give no usable estimate of the variance.


class Contrast(NamedTuple):
    """A Contrast holds the difference in one measure between two conditions or groups."""

    question: Question  # Its group is written as "first − second".
    first: str
    second: str
    is_paired: bool
    difference: Estimate
    effect_size: float | None  # Cohen's d_z if paired, and Hedges' g otherwise
    p_value: float
    p_holm: float | None = None  # adjusted for the other pairs and window lengths

    @property
    def test(self) -> str:
        """Return the name of the statistical test that was used."""
        return "paired permutation" if self.is_paired else "Welch"


def between_groups(comparisons: Sequence[Comparison]) -> list[Contrast]:
    """Test one measure between each pair of groups that has enough units, at each window length.

    The p-values of all the pairs are adjusted together by Holm's method.
    """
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
    """Test the difference between two groups, or return None if their values cannot be tested.

    The test is paired on the units that are in both groups, or unpaired on the units that are in
    only one. Whichever has more units is used.
    """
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
