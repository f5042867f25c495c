"""Intervals, tests and chance levels. Values come one for each independent unit, as a listener."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from neurosep.arrays import Floats

LEVEL = 0.05
LEAST_UNITS = 6  # with fewer, a two-sided permutation test cannot reach the level: 2 / 2⁵ > 0.05
_LEAST_FOR_INTERVAL = 3
_MANY_UNITS = 100


class Estimate(NamedTuple):
    """A mean across units, with its 95% interval if there are enough of them."""

    value: float
    low: float | None
    high: float | None
    units: int


def estimate(values: Sequence[float]) -> Estimate:
    mean = float(np.mean(values))
    if len(values) < _LEAST_FOR_INTERVAL:
        return Estimate(mean, None, None, len(values))
    low, high = _bootstrap(np.array(values), np.ones(len(values)))
    return Estimate(mean, low, high, len(values))


def paired_p(differences: Sequence[float]) -> float | None:
    """Two-sided, by flipping each difference's sign. It is exact for up to 13 units."""
    if len(differences) < 2:
        return None
    test = stats.permutation_test(
        (np.array(differences),),
        np.mean,
        permutation_type="samples",
        vectorized=True,
        n_resamples=_resamples(len(differences)),
        batch=1000,
        rng=0,
    )
    return float(test.pvalue)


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
