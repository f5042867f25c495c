"""Measure what sets each cluster apart, and how stable each cluster is."""

from collections.abc import Iterator

import numpy as np

from neurosep.arrays import Floats, Ints, divided
from neurosep.clustering import em, selection
from neurosep.clustering.sweep import assign

RESAMPLES = 30  # enough to tell a stable cluster from an unstable one
_SHARE = 2 / 3  # A bootstrap sample has about this share of the rows, but with duplicates.
_MOST_ROWS = 20_000


def contrasts(points: Floats, clusters: Ints, k: int) -> Floats:
    """Return each cluster's mean minus the other rows' mean, as (k, d) in each column's SDs."""
    totals, sizes = np.stack([sums_by_cluster(x, clusters, k) for x in points.T], axis=2)
    others = sizes.sum(axis=0) - sizes
    differences = divided(totals, sizes) - divided(totals.sum(axis=0) - totals, others)
    return (sizes > 0) * (others > 0) * differences / np.sqrt(em.column_variances(points))


def sums_by_cluster(column: Floats, clusters: Ints, k: int) -> Floats:
    """Return the sum and the count of each cluster's values as (2, k), leaving out NaN."""
    clusters = np.where(np.isnan(column), k, clusters)
    return np.array([np.bincount(clusters, column, k)[:k], np.bincount(clusters, minlength=k)[:k]])


def recoveries(
    points: Floats, clusters: Ints, k: int, options: em.Options, seed: int
) -> Iterator[Floats]:
    """Refit the mixture to random subsets of the rows, and yield how well each cluster recurs.

    Each subset gives a (k,) array of each cluster's Jaccard index with the most similar refitted
    cluster. The index is NaN for a cluster with no row in the subset. The method is Hennig's
    (2007).
    """
    for resample in range(RESAMPLES):
        rng = np.random.default_rng([seed, k, resample])
        size = min(_MOST_ROWS, int(np.ceil(_SHARE * len(points))))
        rows = rng.choice(len(points), size, replace=False)
        fitted = min(k, len(em.distinct_rows(points[rows], k)))
        (refit,) = selection.candidates(points[rows], [fitted], options, seed + resample)
        again = assign(points[rows], refit.result.model).clusters
        shared = np.bincount(clusters[rows] * k + again, minlength=k * k).reshape(k, k)
        sizes = shared.sum(axis=1)
        either = sizes[:, None] + shared.sum(axis=0) - shared
        yield np.where(sizes > 0, (shared / np.maximum(either, 1)).max(axis=1), np.nan)
