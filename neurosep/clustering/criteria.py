"""Score mixtures for comparison. Each score is −2 log L plus a penalty, so lower is better.

docs/method.md gives the reasons for the departures from the Bayesian information criterion (BIC).
"""

import numpy as np
from scipy.special import entr

from neurosep.arrays import Floats
from neurosep.clustering import em
from neurosep.clustering.families import LOW_RANK
from neurosep.clustering.gaussians import Gaussians

_MOST_SHARED_PRICE = 4.0  # This caps the penalty for a shared parameter. BIC charges log N.
# The integrated completed likelihood (ICL) uses 1, which merges groups whose means are 3 SD apart.
_OVERLAP_WEIGHT = 0.2
_MOST_SURCHARGED_COLUMNS = 10  # Without this cap, a wide table could never gain another cluster.


def of_form(result: em.Result, options: em.Options, rows: int) -> float:
    """Return the score that compares covariance forms among mixtures with the same k."""
    model = result.model
    k, d = model.means.shape
    name = "tied" if options.covariance_type == "full" else options.covariance_type
    parameters = em.n_parameters(model, name)
    if name == "spherical":  # This form relies on the column scales that standardising has fitted.
        parameters += d - 1
    shared = parameters - (k - 1 + k * d) if name in ("tied", LOW_RANK) else d
    rebate = shared * max(0.0, np.log(rows) - _MOST_SHARED_PRICE)
    score = em.bic(result.log_likelihood, rows, parameters) - rebate
    if options.covariance_type == "full":
        score += _price_of_differing(model, options.shrinkage, rows)
    return float(score)


def surcharge(points: Floats, model: Gaussians) -> float:
    """Return the extra penalty that is added when mixtures with different k are compared.

    Without this penalty, a group that is not quite Gaussian would be cut into several clusters.
    """
    rows, d = points.shape
    entropy = entr(em.responsibilities(points, model)).sum()
    parameters = len(model.weights) * min(d, _MOST_SURCHARGED_COLUMNS)
    return float(_OVERLAP_WEIGHT * 2 * entropy + parameters * np.log(rows))


def _price_of_differing(model: Gaussians, shrinkage: float, rows: int) -> float:
    """Return the penalty for letting each cluster have its own full covariance.

    The penalty is Laplace's approximation, under a prior that is worth ν rows of the pooled
    covariance P. Each cluster adds ½ d (d + 1) log(1 + Nₖ / ν) + 2ν KL(P ‖ Σₖ).
    """
    d = model.means.shape[1]
    prior_rows = shrinkage * d
    ratios = np.linalg.solve(model.covariances, np.tensordot(model.weights, model.covariances, 1))
    divergences = (np.trace(ratios, axis1=1, axis2=2) - d - np.linalg.slogdet(ratios)[1]) / 2
    freedom = d * (d + 1) / 2 * np.log1p(rows * model.weights / prior_rows)
    return float(np.sum(freedom + 2 * prior_rows * divergences))
