"""Hold a mixture's parameters, and the sums from which the M-step computes them."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering.hurdles import LEAST_GROUP, Hurdles


class Gaussians(NamedTuple):
    """Gaussians holds the parameters of a mixture of k clusters in d columns."""

    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), or (k, d) if diagonal
    loadings: Floats | None = None  # W, (d, rank); then Σ = WWᵀ + a diagonal that all share
    hurdles: Hurdles | None = None

    def reordered(self, order: np.ndarray) -> "Gaussians":
        """Return the same mixture with its clusters in the given order."""
        own = self.weights[order], self.means[order], self.covariances[order]
        hurdles = self.hurdles and self.hurdles._replace(odds=self.hurdles.odds[order])
        return Gaussians(*own, self.loadings, hurdles)

    def with_hurdles(self, hurdles: Hurdles, counts: Floats) -> "Gaussians":
        """Return the mixture after the M-step for its point masses (values that many rows share).

        `counts` is (k, 2 × values). It says how many of each cluster's rows have each point mass,
        and then how many have another value in that column.
        """
        having, lacking = np.hsplit(counts + 1e-9, 2)
        overall = having.sum(axis=0) / (having + lacking).sum(axis=0)
        own = (having + overall) / (having + lacking + 1)  # The prior weighs as much as one row.
        odds = [hurdles.weights * np.log(x) for x in (own / overall, (1 - own) / (1 - overall))]
        # If a cluster has hardly any other value in a column, its mean is put on the point mass.
        # Otherwise its Gaussian would be free to capture isolated rows.
        clusters, numbers = np.nonzero((lacking < LEAST_GROUP - 0.5) & (having > LEAST_GROUP))
        means = self.means.copy()
        means[clusters, hurdles.columns[numbers]] = hurdles.values[numbers]
        return self._replace(means=means, hurdles=hurdles._replace(odds=np.hstack(odds)))

    def deviations(self) -> Floats:
        """Return the (k, d) standard deviations of each column in each cluster."""
        own = self.covariances if self.covariances.ndim == 2 else self.covariances.diagonal(0, 1, 2)
        return np.sqrt(own if self.loadings is None else own + np.sum(self.loadings**2, axis=1))

    def projected(self, cluster: int, axes: Floats) -> Floats:
        """Return a cluster's (axes, axes) covariance along the given (axes, d) directions."""
        own = self.covariances[cluster]
        covariance = (axes * own if own.ndim == 1 else axes @ own) @ axes.T
        if self.loadings is None:
            return covariance
        return covariance + (axes @ self.loadings) @ (axes @ self.loadings).T


class Moments(NamedTuple):
    """Moments holds sums over the rows, weighted by responsibility and taken about `origins`."""

    counts: Floats  # (k,)
    firsts: Floats  # (k, d)
    seconds: Floats  # shaped as the covariances
    origins: Floats  # (k, d)
    factors: Floats | None = None  # (rank, d): βxxᵀ over all rows, if the model has loadings
    outcomes: Floats = np.zeros(())  # (k, 2 × point masses), if the model has any


def regression(loadings: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return β, which is (rank, d), and the (rank, rank) posterior covariance of the factors.

    Given a row x, the posterior mean of the factors is β(x − μ).
    """
    weighted = loadings.T / noise
    covariance = np.linalg.inv(np.eye(len(weighted)) + weighted @ loadings)
    return covariance @ weighted, covariance
