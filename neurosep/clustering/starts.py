"""Make first guesses at which rows belong together, for EM to start from."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from neurosep.arrays import Floats, Ints, standardised
from neurosep.clustering import lowrank

_LLOYD_STEPS = 20  # A start need not converge, as EM goes on from it.
_RESTARTS = 5
_MOST_AXES = 10  # A whitened view keeps this many axes, as further ones would be mostly noise.


class Partitions:
    """Partitions divides (rows, d) points by k-means and by Ward's method, in several views.

    Groups may differ along the leading principal axes, or along lesser axes that only whitening
    brings out. So three views show the points as they are, half whitened, and whitened. A fourth
    view weights the columns by their bimodality, for groups that show in a few columns among many.
    The last view holds the factors of the whole table, because groups that are far apart turn up as
    factors. Ward's trees are built once, and serve every k.
    """

    def __init__(self, points: Floats) -> None:
        centred = points - points.mean(axis=0)
        axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        kept = np.flatnonzero(sizes >= 1e-6 * sizes[0])[:_MOST_AXES]
        self._views = [axes * sizes, axes[:, kept] * np.sqrt(sizes[kept]), axes[:, kept]]
        self._views.append(centred * _bimodality(centred))
        factors = _whitened_factors(centred)
        if 1 < factors.shape[1] <= _MOST_AXES:
            self._views.append(factors)
        self._trees = [linkage(view, "ward") for view in self._views if len(view) > 1]

    def into(self, k: int, rng: np.random.Generator) -> list[Ints]:
        """Return the distinct partitions into k clusters, each as (rows,) labels."""
        runs = ([k_means(view, k, rng) for _ in range(_RESTARTS)] for view in self._views)
        found = [min(each, key=lambda run: run[1])[0] for each in runs]
        found += [fcluster(tree, k, "maxclust") - 1 for tree in self._trees]
        if k == 2 and self._views[2].shape[1] > 1:  # Crossing groups differ only in direction.
            x, y = self._views[2].T[:2]
            found += [1 * (x * y > 0), 1 * (x * x > y * y)]
        return list({_in_order_seen(labels).tobytes(): labels for labels in found}.values())


def k_means(points: Floats, k: int, rng: np.random.Generator) -> tuple[Ints, float]:
    """Return each row's cluster by k-means, and the sum of squared distances from the centres.

    We do not use scikit-learn's k-means, because it takes a second to load.
    """
    return lloyd(points, _spread_rows(points, k, rng), _LLOYD_STEPS)


def lloyd(points: Floats, centres: Floats, steps: int) -> tuple[Ints, float]:
    """Run k-means from these (k, d) centres, and return the labels and the sum of squares."""
    centres = centres.copy()
    labels = np.full(len(points), -1)
    for _ in range(steps):
        earlier = labels
        labels = np.argmin(np.sum(centres**2, axis=1) - 2 * (points @ centres.T), axis=1)
        if np.array_equal(labels, earlier):
            break
        members = (labels == np.arange(len(centres))[:, None]).astype(points.dtype)
        counts = members.sum(axis=1, keepdims=True)
        np.divide(members @ points, counts, out=centres, where=counts > 0)
    return labels, float(np.sum((points - centres[labels]) ** 2))


def _spread_rows(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Choose k rows that lie far apart as the first centres, by greedy k-means++."""
    chosen = list[Floats]()
    nearest = np.full(len(points), np.inf)
    squares = np.sum(points**2, axis=1)
    for _ in range(k):
        odds = nearest / nearest.sum() if 0 < nearest.sum() < np.inf else None
        tried = rng.choice(len(points), 2 + int(np.log(k)) if chosen else 1, p=odds)
        distances = squares[tried, None] + squares - 2 * points[tried] @ points.T
        distances = np.clip(distances, 0, nearest)
        best = distances.sum(axis=1).argmin()
        chosen.append(points[tried[best]])
        nearest = distances[best]
    return np.array(chosen)


def _bimodality(centred: Floats) -> Floats:
    """Return how far each column's kurtosis − skew² falls below a Gaussian's value of 3.

    A column with only two values gives the maximum, which is 2. Unlike Sarle's coefficient, this
    measure does not mistake a long tail for a second mode.
    """
    x = standardised(centred.T)
    squares = x * x
    shapes = np.mean(squares**2, axis=1) - np.mean(squares * x, axis=1) ** 2
    return np.maximum(3 - shapes, 0.05)


def _whitened_factors(centred: Floats) -> Floats:
    one = lowrank.start(np.ones(1), 0 * centred[:1], centred, np.full(centred.shape[1], 1e-6))
    assert one.loadings is not None
    return np.linalg.qr(centred / one.covariances[0] @ one.loadings)[0]


def _in_order_seen(labels: Ints) -> Ints:
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[places]
