"""Fit a low-rank covariance that all clusters share, which suits tables with many columns.

The covariance is Σ = WWᵀ + Ψ, where Ψ is diagonal. This is a mixture of factor analysers with
common loadings (McNicholas and Murphy, 2008). The few factors absorb what varies within every
cluster, such as the sound's level or the words that are spoken.
"""

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering.gaussians import Gaussians, Moments, regression

# The noise is at least this share of a column's variance. Otherwise two identical columns would
# make the likelihood infinite.
_LEAST_NOISE = 0.005
_MOST_RANK = 40  # bounds the time of an iteration
_MOST_START_ROWS = 500  # The start uses about this many rows, if there are more columns than that.


def n_parameters(d: int, rank: int) -> int:
    """Return the number of free parameters in W and Ψ, given that W is defined up to a rotation."""
    return d + d * rank - rank * (rank - 1) // 2


def start(weights: Floats, means: Floats, residuals: Floats, floor: Floats) -> Gaussians:
    """Return a starting mixture, by probabilistic PCA of the (rows, d) residuals from the means.

    Each column is measured in units of its own noise. If it were measured in units of its SD, a
    column that shares little with the others would take a whole factor for itself.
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
    """Take the M-step, which updates the weights and the means, and then W and Ψ.

    The second part is one step of factor analysis on the pooled covariance S. It sets W = Sβᵀ
    E[zzᵀ]⁻¹ and Ψ = diag(S − WβS).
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
    """Return the (d, rank) principal axes, their variances, and the variance of what is left.

    The rank is the one with the best BIC, up to `most`.
    """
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
