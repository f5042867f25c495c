"""Expectation-maximisation for a Gaussian mixture: starts, the M-step and restarts."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from neurosep import limits
from neurosep.arrays import Floats, divided
from neurosep.clustering.families import FAMILIES, Family
from neurosep.clustering.sweep import Gaussians, Moments, moments, posteriors
from neurosep.errors import InputError

_TRIAL_ROWS = 20_000  # restarts compete on a sample, and only the winner meets every row
_TRIAL_TOLERANCE, _TRIAL_ITERATIONS = 1e-3, 15
_EMPTY = 1e-10  # rows


@dataclass(frozen=True)
class Options:
    covariance_type: str = "full"
    reg_covar: float = 1e-6  # as a share of each column's variance
    shrinkage: float = 4.0  # pseudo-rows of the pooled covariance, for each column of a matrix
    n_init: int = 10
    max_iter: int = 500
    tol: float = 1e-8  # on the means' movement, in each column's standard deviations

    @property
    def family(self) -> Family:
        return FAMILIES[self.covariance_type]


class Result(NamedTuple):
    model: Gaussians
    log_likelihood: float  # of a row, on average
    n_iter: int
    converged: bool


def fit(points: Floats, k: int, options: Options, rng: np.random.Generator) -> Result:
    """The best of several starts from k-means."""
    if not options.family.diagonal:
        limits.check("columns with full or tied covariances", points.shape[1])
    variances, sample = _variances(points), _trial_rows(points, k, rng)
    starts = [_k_means_start(sample, k, options, variances, rng) for _ in range(options.n_init)]
    if len(starts) > 1:
        brief = replace(
            options,
            tol=max(options.tol, _TRIAL_TOLERANCE),
            max_iter=min(options.max_iter, _TRIAL_ITERATIONS),
        )
        trials = (_converge(sample, start, brief, variances) for start in starts)
        starts = [max(trials, key=lambda trial: trial.log_likelihood).model]
    return _converge(points, starts[0], options, variances)


def fit_from(points: Floats, means: Floats, options: Options) -> Result:
    """Start from these means, identity covariances and equal weights."""
    k, d = means.shape
    identity = np.ones((k, d)) if options.family.diagonal else np.tile(np.eye(d), (k, 1, 1))
    start = Gaussians(np.full(k, 1 / k), means, identity)
    return _converge(points, start, options, _variances(points))


def bic(log_likelihood: float, rows: int, model: Gaussians, family: Family) -> float:
    return -2 * rows * log_likelihood + n_parameters(model, family) * float(np.log(rows))


def n_parameters(model: Gaussians, family: Family) -> int:
    k, d = model.means.shape
    return k - 1 + k * d + family.n_parameters(k, d)


def responsibilities(points: Floats, model: Gaussians) -> Floats:
    return np.concatenate([block for block, _ in posteriors(points, model)])


def distinct_rows(points: Floats, enough: int) -> Floats:
    """At least `enough` distinct rows if there are that many, and otherwise all of them."""
    found = points[:0]
    for start in range(0, len(points), _TRIAL_ROWS):
        found = np.unique(np.vstack([found, points[start : start + _TRIAL_ROWS]]), axis=0)
        if len(found) >= enough:
            break
    return found


def maximise(sums: Moments, options: Options, variances: Floats) -> Gaussians:
    """πₖ = Nₖ / N, then μₖ, then Σₖ about the new μₖ, drawn towards the pooled covariance.

    A cluster that has emptied takes the pooled covariance, and may fill again.
    """
    counts, diagonal = np.maximum(sums.counts, _EMPTY), options.family.diagonal
    steps = sums.firsts / counts[:, None]
    scatters = sums.seconds - (steps * sums.firsts if diagonal else _outer(steps, sums.firsts))
    pooled = scatters.sum(axis=0) / counts.sum()
    borrowed = options.shrinkage * (1 if diagonal else len(variances)) + (counts == _EMPTY)
    own = ((scatters.T + np.multiply.outer(pooled.T, borrowed)) / (counts + borrowed)).T
    floor = options.reg_covar * (variances if diagonal else np.diag(variances))
    covariances = options.family.constrain(own + floor, pooled + floor)
    return Gaussians(counts / counts.sum(), sums.origins + steps, covariances)


def _converge(points: Floats, model: Gaussians, options: Options, variances: Floats) -> Result:
    sums, likelihood = moments(points, model)
    for done in range(1, options.max_iter + 1):
        earlier, model = model, maximise(sums, options, variances)
        sums, likelihood = moments(points, model)
        if np.max(np.abs(model.means - earlier.means) / np.sqrt(variances)) < options.tol:
            return Result(model, likelihood, done, converged=True)
    return Result(model, likelihood, options.max_iter, converged=False)


def _trial_rows(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    distinct = distinct_rows(points, k)
    if len(distinct) < k:
        raise InputError(f"{k} clusters need {k} distinct rows, but there are {len(distinct)}")
    if len(points) <= _TRIAL_ROWS:
        return points
    return np.vstack([distinct[:k], points[rng.choice(len(points), _TRIAL_ROWS, replace=False)]])


def _k_means_start(
    points: Floats, k: int, options: Options, variances: Floats, rng: np.random.Generator
) -> Gaussians:
    scaled = (points - points.mean(axis=0)) / np.sqrt(variances)
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which EM survives
        labels = kmeans2(scaled, _spread_rows(scaled, k, rng), iter=20, minit="matrix")[1]
    members = [points[labels == cluster] for cluster in range(k)]
    counts = np.array([len(rows) for rows in members], float)
    means = divided(np.array([rows.sum(axis=0) for rows in members]), counts[:, None])
    offsets = [rows - mean for rows, mean in zip(members, means, strict=True)]
    seconds = [np.sum(x**2, axis=0) if options.family.diagonal else x.T @ x for x in offsets]
    return maximise(Moments(counts, 0 * means, np.array(seconds), means), options, variances)


def _spread_rows(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++. SciPy's plain one starts worse, and scikit-learn takes a second to load."""
    chosen, nearest = list[Floats](), np.full(len(points), np.inf)
    for _ in range(k):
        odds = nearest / nearest.sum() if 0 < nearest.sum() < np.inf else None
        tried = points[rng.choice(len(points), 2 + int(np.log(k)) if chosen else 1, p=odds)]
        distances = np.minimum(nearest, cdist(tried, points, "sqeuclidean"))
        best = distances.sum(axis=1).argmin()
        chosen.append(tried[best])
        nearest = distances[best]
    return np.array(chosen)


def _variances(points: Floats) -> Floats:
    """Each column's variance. A constant column has no scale of its own, and takes 1."""
    return np.array([column.var() if np.ptp(column) else 1.0 for column in points.T])


def _outer(a: Floats, b: Floats) -> Floats:
    return a[:, :, None] * b[:, None, :]
