"""The probability that each component is attended, by Gibbs sampling."""

import numba
import numpy as np

from neurosep.arrays import Floats
from neurosep.separation.evidence import Evidence, log_likelihood

_CHAINS, _SWEEPS = 12, 45


def attended_probability(evidence: Evidence, coupling: Floats, rng: np.random.Generator) -> Floats:
    components = len(coupling)
    starts = rng.permuted(np.tile(np.arange(components) % 2.0, (_CHAINS, 1)), axis=1)
    thresholds = rng.logistic(size=(_CHAINS, _SWEEPS, components + 1))
    return _sample(evidence, coupling, starts, thresholds)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sample(evidence: Evidence, coupling: Floats, starts: Floats, thresholds: Floats) -> Floats:
    """A move is taken when its gain in log-posterior passes a logistic threshold."""
    components, kept = len(coupling), 0
    counts = np.zeros(components)
    for chain, members in enumerate(starts):
        current = log_likelihood(members, evidence)
        for sweep, threshold in enumerate(thresholds[chain]):
            for k in range(components):
                direction = 1 - 2 * members[k]
                if not 0 < members.sum() + direction < components:
                    continue
                pull = 0.0
                for other in range(components):
                    pull += coupling[k, other] * (2 * members[other] - 1)
                members[k] += direction
                proposed = log_likelihood(members, evidence)
                if proposed - current + direction * pull > threshold[k]:
                    current = proposed
                else:
                    members[k] -= direction
            # The coupling cannot tell a grouping from its complement, so offer that as a move.
            proposed = log_likelihood(1 - members, evidence)
            if proposed - current > threshold[-1]:
                members[:], current = 1 - members, proposed
            if 3 * sweep >= len(thresholds[chain]):
                counts += members
                kept += 1
    return counts / kept
