"""Define the families of covariance that the clusters may have.

Within the package every cluster has a covariance of its own, even if the covariances are tied. They
are stored as (k, d, d) or, if they are diagonal, as (k, d). The low-rank family is in lowrank.py.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats


class Family(NamedTuple):
    """A Family says how one form of covariance is constrained, counted and shown to the user."""

    diagonal: bool
    constrain: Callable[[Floats, Floats], Floats]  # takes the own and the pooled covariances
    n_parameters: Callable[[int, int], int]  # takes k and d
    compact: Callable[[Floats], Floats]  # converts the covariances to scikit-learn's shape


LOW_RANK = "lowrank"
FAMILIES = {
    "full": Family(
        diagonal=False,
        constrain=lambda own, pooled: own,
        n_parameters=lambda k, d: k * d * (d + 1) // 2,
        compact=lambda covariances: covariances,
    ),
    "tied": Family(
        diagonal=False,
        constrain=lambda own, pooled: np.broadcast_to(pooled, own.shape),
        n_parameters=lambda k, d: d * (d + 1) // 2,
        compact=lambda covariances: covariances[0],
    ),
    "diag": Family(
        diagonal=True,
        constrain=lambda own, pooled: own,
        n_parameters=lambda k, d: k * d,
        compact=lambda covariances: covariances,
    ),
    "spherical": Family(
        diagonal=True,
        constrain=lambda own, pooled: np.broadcast_to(own.mean(axis=1)[:, None], own.shape),
        n_parameters=lambda k, d: k,
        compact=lambda covariances: covariances[:, 0],
    ),
}
