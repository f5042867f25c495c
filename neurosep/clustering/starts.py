"""First guesses at which rows belong together, for EM to start from."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from neurosep.arrays import Floats, Ints, standardised
from neurosep.clustering import lowrank

_LLOYD_STEPS = 20  # a start need not converge, as EM goes on from it
_RESTARTS = 5
_MOST_AXES = 10  # of a whitened view, as further ones would be mostly noise


class Partitions:
    """k-means and Ward's tree, in several views of (rows, d) points. The trees serve every k.

    Groups may differ along the leading principal axes, or along lesser ones that only whitening
    brings out. So the points are seen as they are, half whitened, and whitened. One more view
    weights columns by their bimodality, for groups that show in a few columns among many. The last
    is the whole table's factors, among which groups hide when they are far apart.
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
        """Each row's cluster, in each of the partitions that differ."""
        runs = ([k_means(view, k, rng) for _ in range(_RESTARTS)] for view in self._views)
        found = [min(each, key=lambda run: run[1])[0] for each in runs]
        found += [fcluster(tree, k, "maxclust") - 1 for tree in self._trees]
        if k == 2 and self._views[2].shape[1] > 1:  # Groups that cross differ only in direction.
            x, y = self._views[2].T[:2]
            found += [1 * (x * y > 0), 1 * (x * x > y * y)]
        return list({_in_order_seen(labels).tobytes(): labels for labels in found}.values())


def k_means(points: Floats, k: int, rng: np.random.Generator) -> tuple[Ints, float]:
    """Each row's cluster, and the sum of squares. scikit-learn's takes a second to load."""
    return lloyd(points, _spread_rows(points, k, rng), _LLOYD_STEPS)


def lloyd(points: Floats, centres: Floats, steps: int) -> tuple[Ints, float]:
    """k-means from these (k, d) centres."""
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
    """Greedy k-means++."""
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
    """How far each column's kurtosis − skew² is below a Gaussian's 3. Two points would give 2.

    Unlike Sarle's coefficient, this does not take a long tail for a second mode.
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
