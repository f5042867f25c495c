"""The shapes that a cluster's covariance may take.

Within the package every cluster has a covariance of its own, (k, d, d) or, if diagonal, (k, d).
The low-rank family is in lowrank.py.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats


class Family(NamedTuple):
    diagonal: bool
    constrain: Callable[[Floats, Floats], Floats]  # (each cluster's own, the pooled one)
    n_parameters: Callable[[int, int], int]  # (k, d)
    compact: Callable[[Floats], Floats]  # to scikit-learn's shape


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
