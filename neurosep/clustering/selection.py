"""Fitting a table's mixture, and choosing the number of clusters by BIC."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering import em

MOST_AUTOMATIC = 10


class Candidate(NamedTuple):
    k: int
    bic: float
    result: em.Result


def automatic_sizes(points: Floats) -> range:
    """Few enough that a cluster does not close in on a single distinct row."""
    distinct = len(em.distinct_rows(points, 3 * MOST_AUTOMATIC))
    return range(1, max(1, min(MOST_AUTOMATIC, distinct // 3)) + 1)


def candidates(
    points: Floats, sizes: Iterable[int], covariance: str, seed: int
) -> Iterator[Candidate]:
    # Nothing is learnt by moving a mean further than a hundredth of its standard error.
    options = em.Options(covariance, tol=0.01 / np.sqrt(len(points)))
    for k in sizes:
        result = em.fit(points, k, options, np.random.default_rng([seed, k]))
        bic = em.bic(result.log_likelihood, len(points), result.model, options.family)
        yield Candidate(k, bic, result)
