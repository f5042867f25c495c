"""A covariance for wide tables, which all clusters share: Σ = WWᵀ + Ψ, with Ψ diagonal.

This is a mixture of factor analysers with common loadings (McNicholas and Murphy 2008). The few
factors take up what varies within every cluster, such as level or what is being said.
"""

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering.sweep import Gaussians, Moments, regression

_LEAST_NOISE = 0.005  # of a column's variance, or twin columns make the likelihood endless
_MOST_RANK = 40
_MOST_START_ROWS = 500  # if there are more columns than that


def n_parameters(d: int, rank: int) -> int:
    """W counts only up to a rotation."""
    return d + d * rank - rank * (rank - 1) // 2


def start(weights: Floats, means: Floats, residuals: Floats, floor: Floats) -> Gaussians:
    """Probabilistic PCA of the (rows, d) residuals' correlations, at the rank with the best BIC."""
    if min(residuals.shape) > _MOST_START_ROWS:
        residuals = residuals[:: len(residuals) // _MOST_START_ROWS]
    rows, d = residuals.shape
    variances = np.mean(residuals**2, axis=0) + floor
    x = residuals / np.sqrt(variances * rows)
    powers, axes = np.linalg.eigh(x.T @ x if d <= rows else x @ x.T)
    most = min(d // 2, max(0, rows - len(weights)) // 3, _MOST_RANK)
    powers = np.maximum(powers[::-1][:most], _LEAST_NOISE)
    axes = axes[:, ::-1][:, :most]
    if d > rows:
        axes = x.T @ axes / np.sqrt(powers)

    ranks = np.arange(most + 1)
    noises = np.maximum((d - np.cumsum([0, *powers])) / (d - ranks), _LEAST_NOISE)
    log_volumes = np.cumsum([0, *np.log(powers)]) + (d - ranks) * np.log(noises)
    costs = np.array([n_parameters(d, rank) for rank in ranks]) * np.log(rows)
    rank = np.argmin(rows * log_volumes + costs)

    lengths = np.sqrt(np.maximum(powers[:rank] - noises[rank], 0))
    loadings = np.sqrt(variances)[:, None] * axes[:, :rank] * lengths
    noise = np.maximum(variances - np.sum(loadings**2, axis=1), _LEAST_NOISE * variances)
    return Gaussians(weights, means, np.broadcast_to(noise, means.shape), loadings)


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
