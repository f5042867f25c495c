"""Compare clusters with known classes."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats, Ints, divided


class Agreement(NamedTuple):
    """An Agreement holds the scores of a clustering against known classes."""

    confusion: Ints  # (classes, clusters)
    partners: Ints  # each class's cluster, or -1 where there are too few clusters
    accuracy: float
    precision: Floats  # for each class; 0 where undefined
    recall: Floats
    ari: float  # the adjusted Rand index


def compare(classes: Ints, clusters: Ints, n_classes: int, k: int) -> Agreement:
    """Pair classes with clusters one to one, for the best accuracy, and score that pairing.

    `classes` and `clusters` are both (rows,), and are counted from 0.
    """
    confusion = np.bincount(classes * k + clusters, minlength=n_classes * k).reshape(n_classes, k)
    paired, chosen = linear_sum_assignment(confusion, maximize=True)
    partners, hits, claimed = np.full(n_classes, -1), np.zeros(n_classes), np.zeros(n_classes)
    partners[paired], hits[paired] = chosen, confusion[paired, chosen]
    claimed[paired] = confusion.sum(axis=0)[chosen]
    return Agreement(
        confusion,
        partners,
        accuracy=float(hits.sum() / len(classes)),
        precision=divided(hits, claimed),
        recall=divided(hits, confusion.sum(axis=1)),
        ari=_adjusted_rand_index(confusion),
    )


def numbering(sizes: Ints, partners: Ints | None = None) -> Ints:
    """Return the order in which to number the clusters.

    Clusters that are paired with a class come first, in the order of their classes. The rest follow
    from the largest to the smallest.
    """
    first = [] if partners is None else partners[partners >= 0].tolist()
    return np.array(first + [c for c in np.argsort(-sizes, kind="stable") if c not in first])


def _adjusted_rand_index(confusion: Ints) -> float:
    both, by_class, by_cluster, every = (
        float(np.sum(n * (n - 1.0))) for n in map(confusion.sum, [(), 1, 0, None])
    )
    expected, most = by_class * by_cluster / max(every, 1), (by_class + by_cluster) / 2
    return 1.0 if most == expected else (both - expected) / (most - expected)
