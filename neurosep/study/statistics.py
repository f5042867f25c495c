"""Compute confidence intervals, significance tests and chance levels.

The functions expect one value for each independent unit, such as a listener.
"""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from neurosep.arrays import Flags, Floats

LEVEL = 0.05  # the usual significance level
# With fewer units, a two-sided permutation test cannot be significant, as 2 / 2⁵ > 0.05.
LEAST_UNITS = 6
_MOST_EXACT = 13  # Trying all 2¹³ sign flips is less work than drawing a random sample of them.
_MANY_UNITS = 100


class Estimate(NamedTuple):
    """An Estimate holds a mean across units, with its 95% interval if there are enough units."""

    value: float
    low: float | None
    high: float | None
    units: int


def estimate(values: Sequence[float]) -> Estimate:
    """Return the mean of the values, with its 95% interval if there are at least LEAST_UNITS.

    The interval contains every mean that `paired_p` would not reject, so the two always agree.
    """
    mean = float(np.mean(values))
    if len(values) < LEAST_UNITS:
        return Estimate(mean, None, None, len(values))
    means = np.sort(_subset_means(values))
    rank = math.ceil(LEVEL / 2 * (len(means) + 1)) - 1
    return Estimate(mean, float(means[rank - 1]), float(means[-rank]), len(values))


def paired_p(differences: Sequence[float]) -> float | None:
    """Return the two-sided p-value of a sign-flip permutation test on paired differences.

    The test is exact for up to 13 units, and the result is None for fewer than two. Flipping the
    signs of a subset raises the mean exactly when that subset's own mean is negative (Hartigan,
    1969).
    """
    if len(differences) < 2:
        return None
    means = _subset_means(differences)
    as_extreme = 1 + min(np.sum(means <= 0), np.sum(means >= 0))
    return float(min(1, 2 * as_extreme / (len(means) + 1)))


def widened_for_folds(values: Sequence[float]) -> list[float]:
    """Widen the values' spread by √2, for units that were scored by cross-validation.

    Each such unit was scored by weights that were trained on the others. Two units that agree by
    chance raise each other's score, so the mean has twice the variance that the spread suggests.
    """
    mean = np.mean(values)
    return list(mean + np.sqrt(2) * np.subtract(values, mean))


def unpaired(first: Sequence[float], second: Sequence[float]) -> tuple[Estimate, float]:
    """Return the difference between two groups' means, with its p-value from Welch's t-test.

    Welch's test is used because the groups may differ in size and in variance.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for a constant group
        test = stats.ttest_ind(first, second, equal_var=False)
    low, high = map(float, test.confidence_interval(1 - LEVEL))
    difference = float(np.mean(first) - np.mean(second))
    return Estimate(difference, low, high, len(first) + len(second)), float(test.pvalue)


def hedges_g(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the standardised difference between two groups' means, corrected for small samples."""
    freedom = len(first) + len(second) - 2
    pooled = np.sqrt((len(first) * np.var(first) + len(second) * np.var(second)) / freedom)
    return float((np.mean(first) - np.mean(second)) / pooled * (1 - 3 / (4 * freedom - 1)))


def _subset_means(values: Sequence[float]) -> Floats:
    subsets = _subsets(len(values))
    means = np.einsum("su,u->s", subsets, np.array(values, float)) / subsets.sum(axis=1)
    # A mean that differs from zero only by rounding error counts as a tie.
    return np.where(np.abs(means) > 1e-12 * np.abs(values).max(), means, 0)


@lru_cache(maxsize=8)
def _subsets(units: int) -> Flags:
    """Return (subsets, units) flags for all non-empty subsets, or for a seeded sample of them."""
    if units <= _MOST_EXACT:
        return (np.arange(1, 2**units)[:, None] >> np.arange(units)) % 2 == 1
    drawn = np.random.default_rng(0).integers(2, size=(_resamples(units), units), dtype=bool)
    return drawn[drawn.any(axis=1)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values, in their own order, adjusted by Holm's method.

    The adjustment keeps the chance of any false finding among them below the significance level.
    """
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(rising, 1)[np.argsort(order)].tolist()


def chance_level(decisions: int, guessing: float) -> float:
    """Return the 95th percentile of the accuracy from guessing this many decisions.

    `guessing` is the probability that one guess is right.
    """
    return float(stats.binom.ppf(1 - LEVEL, decisions, guessing) / decisions)


def accuracy_interval(correct: Floats, decisions: Floats) -> tuple[float, float]:
    """Return the 95% interval of an accuracy that is pooled over trials or listeners.

    `correct` and `decisions` are counts with shape (units,). The binomial interval assumes that
    windows are independent, and a bootstrap over a few units is too narrow. The result therefore
    spans both intervals.
    """
    exact = stats.binomtest(round(correct.sum()), round(decisions.sum())).proportion_ci(1 - LEVEL)
    if len(correct) < 2:
        return float(exact.low), float(exact.high)
    low, high = _bootstrap(correct, decisions)
    return min(low, float(exact.low)), max(high, float(exact.high))


def _bootstrap(sums: Floats, counts: Floats) -> tuple[float, float]:
    """Return the percentile bootstrap interval of Σ sums / Σ counts, by resampling the units."""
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
