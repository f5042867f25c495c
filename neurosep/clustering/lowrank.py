"""A covariance for wide tables, which all clusters share: Σ = WWᵀ + Ψ, with Ψ diagonal.

This is a mixture of factor analysers with common loadings (McNicholas and Murphy 2008). The few
factors take up what varies within every cluster, such as level or what is being said.
"""

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering.gaussians import Gaussians, Moments, regression

_LEAST_NOISE = 0.005  # of a column's variance, or twin columns make the likelihood endless
_MOST_RANK = 40  # bounds the time of an iteration
_MOST_START_ROWS = 500  # if there are more columns than that


def n_parameters(d: int, rank: int) -> int:
    """W counts only up to a rotation."""
    return d + d * rank - rank * (rank - 1) // 2


def start(weights: Floats, means: Floats, residuals: Floats, floor: Floats) -> Gaussians:
    """Probabilistic PCA of the (rows, d) residuals, with each column in units of its own noise.

    In units of its SD, a column that shares little with the others would take a factor to itself.
    """
    if min(residuals.shape) > _MOST_START_ROWS:
        residuals = residuals[:: len(residuals) // _MOST_START_ROWS]
    most = min(residuals.shape[1] // 2, max(0, len(residuals) - len(weights)) // 3, _MOST_RANK)
    variances = np.mean(residuals**2, axis=0) + floor
    x = residuals / np.sqrt(variances)

    axes, powers, noise = _principal(x, most)
    explained = axes * (1 - noise / powers)
    unpredicted = (x - x @ axes @ explained.T) / (1 - np.sum(axes * explained, axis=1))
    shares = np.clip(np.mean(unpredicted**2, axis=0), _LEAST_NOISE, 1)

    axes, powers, noise = _principal(x / np.sqrt(shares), most)
    loadings = np.sqrt(variances * shares)[:, None] * axes * np.sqrt(powers - noise)
    own = np.maximum(variances - np.sum(loadings**2, axis=1), _LEAST_NOISE * variances)
    return Gaussians(weights, means, np.broadcast_to(own, means.shape), loadings)


def maximise(sums: Moments, model: Gaussians, floor: Floats) -> Gaussians:
    """The weights and means, then a step of factor analysis on S, the pooled covariance:

    W = Sβᵀ E[zzᵀ]⁻¹ and Ψ = diag(S − WβS).
    """
    assert model.loadings is not None and sums.factors is not None
    rows = sums.counts.sum()
    steps = sums.firsts / sums.counts[:, None]
    beta, uncertainty = regression(model.loadings, model.covariances[0])
    variances = np.sum(sums.seconds - steps * sums.firsts, axis=0) / rows
    beta_s = (sums.factors - (beta @ steps.T) @ sums.firsts) / rows
    loadings = np.linalg.solve(uncertainty + beta_s @ beta.T, beta_s).T
    noise = np.maximum(variances - np.sum(loadings * beta_s.T, axis=1), _LEAST_NOISE * variances)
    noise = np.broadcast_to(np.maximum(noise, 0) + floor, steps.shape)
    return Gaussians(sums.counts / rows, sums.origins + steps, noise, loadings)


def _principal(x: Floats, most: int) -> tuple[Floats, Floats, float]:
    """At the rank with the best BIC: the (d, rank) axes, their variances, and that of the rest."""
    rows, d = x.shape
    powers, axes = np.linalg.eigh((x.T @ x if d <= rows else x @ x.T) / rows)
    total = powers.sum()
    powers = np.maximum(powers[::-1][:most], _LEAST_NOISE)
    axes = axes[:, ::-1][:, :most]
    if d > rows:
        axes = x.T @ axes / np.sqrt(rows * powers)

    ranks = np.arange(most + 1)
    noises = np.maximum((total - np.cumsum([0, *powers])) / (d - ranks), _LEAST_NOISE)
    log_volumes = np.cumsum([0, *np.log(powers)]) + (d - ranks) * np.log(noises)
    costs = np.array([n_parameters(d, rank) for rank in ranks.tolist()]) * np.log(rows)
    rank = np.argmin(rows * log_volumes + costs)
    return axes[:, :rank], np.maximum(powers[:rank], noises[rank]), noises[rank]
