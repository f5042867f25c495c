"""Intervals, tests and chance levels. Values come one for each independent unit, as a listener."""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from neurosep.arrays import Flags, Floats

LEVEL = 0.05  # the field's usual level
LEAST_UNITS = 6  # with fewer, a two-sided permutation test cannot reach the level: 2 / 2⁵ > 0.05
_MOST_EXACT = 13  # 2¹³ flips of sign are fewer than we would draw
_MANY_UNITS = 100


class Estimate(NamedTuple):
    """A mean across units, with its 95% interval if there are enough of them."""

    value: float
    low: float | None
    high: float | None
    units: int


def estimate(values: Sequence[float]) -> Estimate:
    """The interval holds every mean that `paired_p` would not reject, so the two always agree."""
    mean = float(np.mean(values))
    if len(values) < LEAST_UNITS:
        return Estimate(mean, None, None, len(values))
    means = np.sort(_subset_means(values))
    rank = math.ceil(LEVEL / 2 * (len(means) + 1)) - 1
    return Estimate(mean, float(means[rank - 1]), float(means[-rank]), len(values))


def paired_p(differences: Sequence[float]) -> float | None:
    """Two-sided, by flipping the differences' signs. It is exact for up to 13 units.

    Flipping a subset raises the mean just if that subset's own mean is negative (Hartigan, 1969).
    """
    if len(differences) < 2:
        return None
    means = _subset_means(differences)
    as_extreme = 1 + min(np.sum(means <= 0), np.sum(means >= 0))
    return float(min(1, 2 * as_extreme / (len(means) + 1)))


def widened_for_folds(values: Sequence[float]) -> list[float]:
    """For units that were each scored by weights that were trained on the others.

    Two that agree by luck raise each other's score, so their mean has twice the variance that
    their spread suggests.
    """
    mean = np.mean(values)
    return list(mean + np.sqrt(2) * np.subtract(values, mean))


def unpaired(first: Sequence[float], second: Sequence[float]) -> tuple[Estimate, float]:
    """The difference and its p, by Welch's t-test, as groups may differ in size and in spread."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a constant group
        test = stats.ttest_ind(first, second, equal_var=False)
    low, high = map(float, test.confidence_interval(1 - LEVEL))
    difference = float(np.mean(first) - np.mean(second))
    return Estimate(difference, low, high, len(first) + len(second)), float(test.pvalue)


def hedges_g(first: Sequence[float], second: Sequence[float]) -> float:
    freedom = len(first) + len(second) - 2
    pooled = np.sqrt((len(first) * np.var(first) + len(second) * np.var(second)) / freedom)
    return float((np.mean(first) - np.mean(second)) / pooled * (1 - 3 / (4 * freedom - 1)))


def _subset_means(values: Sequence[float]) -> Floats:
    subsets = _subsets(len(values))
    means = np.einsum("su,u->s", subsets, np.array(values, float)) / subsets.sum(axis=1)
    return np.where(
        np.abs(means) > 1e-12 * np.abs(values).max(), means, 0
    )  # ties, but for rounding


@lru_cache(maxsize=8)
def _subsets(units: int) -> Flags:
    """(subsets, units): all but the empty one, or a seeded draw of them."""
    if units <= _MOST_EXACT:
        return (np.arange(1, 2**units)[:, None] >> np.arange(units)) % 2 == 1
    drawn = np.random.default_rng(0).integers(2, size=(_resamples(units), units), dtype=bool)
    return drawn[drawn.any(axis=1)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays under the level."""
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(rising, 1)[np.argsort(order)].tolist()


def chance_level(decisions: int, guessing: float) -> float:
    """The accuracy that guessing, at this rate of success, stays within 95% of the time."""
    return float(stats.binom.ppf(1 - LEVEL, decisions, guessing) / decisions)


def accuracy_interval(correct: Floats, decisions: Floats) -> tuple[float, float]:
    """For a pooled accuracy, from the (units,) counts of each trial or listener.

    The binomial interval takes windows to be independent, and a bootstrap of a few units is too
    narrow. So this spans both.
    """
    exact = stats.binomtest(round(correct.sum()), round(decisions.sum())).proportion_ci(1 - LEVEL)
    if len(correct) < 2:
        return float(exact.low), float(exact.high)
    low, high = _bootstrap(correct, decisions)
    return min(low, float(exact.low)), max(high, float(exact.high))


def _bootstrap(sums: Floats, counts: Floats) -> tuple[float, float]:
    """The percentile interval of Σ sums / Σ counts, as units are drawn again."""
    found = stats.bootstrap(
        (sums, counts),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        vectorized=True,
        n_resamples=_resamples(len(sums)),
        batch=1000,
        confidence_level=1 - LEVEL,
        method="percentile",
        rng=0,
    )
    low, high = found.confidence_interval
    return float(low), float(high)


def _resamples(units: int) -> int:
    return 9999 if units <= _MANY_UNITS else 1999
