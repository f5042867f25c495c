"""Weigh candidates that are parts of sources, such as NMF components.

Any group of the parts may be the attended source.
"""

from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.attention.groups import (
    Z_CAP,
    CrossProducts,
    Weighed,
    log_likelihood,
    posterior,
    weigh,
)
from neurosep.compiling import vectorised

# Many short chains are used, because a single chain gets stuck in its first grouping.
_CHAINS, _SWEEPS = 12, 45
TYPICAL_STRENGTH = 0.5  # the strength of a good decoder
_GUIDE_STRENGTH = 1.25  # No decoder is this strong, so a stronger side is taken for a guide track.
# Beyond this strength, a side shows only how imperfectly the parts make up the sources.
_MOST_STRENGTH = 1.5
_BURN_IN = _SWEEPS // 3
_MATCHING_ITERATIONS = 10


class GroupPosterior(NamedTuple):
    """A GroupPosterior says which parts are likely to make up the attended source."""

    weights: Floats  # (K,): the probability that each part is attended
    groups: Floats  # (draws, K): groups drawn from the prior, with 1 for a member and 0 otherwise
    probabilities: Floats  # (draws,): the probability that each group is the attended source
    loudness: Floats  # (K,)
    source_count: int

    def confidence(self, shares: Floats) -> float:
        """Return the probability that a target with these (K,) shares of the parts is right.

        A target is right if it keeps more of the attended group than of the other parts.
        """
        kept_inside, kept_outside = (
            divided(members @ (self.loudness * shares), members @ self.loudness)
            for members in (self.groups, 1 - self.groups)
        )
        right = self.probabilities @ (1 + np.sign(kept_inside - kept_outside)) / 2
        # Any of the other sources could win instead.
        return float(right / (right + (1 - right) * (self.source_count - 1)))


class Parts(NamedTuple):
    """Parts is a candidate set in which any group of the K parts may be the attended source."""

    energies: Floats  # (K, frames)
    groups: Floats  # (sources, K)
    coupling: Floats  # (K, K): what a pair adds to the log-prior by being in one group
    spectra: Floats  # (bands, K), with positive columns that sum to 1
    purity: float = 1.0  # This scales the coupling, and the upper limit on the side's strength.
    names: tuple[str, ...] = ()  # Blind groups have no names, as they are only guesses at sources.
    reach: int = 3  # In segments that are further away, the music has changed too much.

    def shares_of(self, other: Self) -> Floats:
        """Return (K, other's K) shares that divide another segment's parts among these parts.

        NMF's update finds the matrix M with other.spectra ≈ self.spectra · M. Each column of M sums
        to 1.
        """
        shares = np.ones((len(self.energies), len(other.energies)), self.spectra.dtype)
        for _ in range(_MATCHING_ITERATIONS):
            shares *= self.spectra.T @ (other.spectra / (self.spectra @ shares))
        return shares

    def posterior(self, sums: CrossProducts, rng: np.random.Generator) -> GroupPosterior:
        """Infer which parts are attended, from their cross products with the side.

        The confidence and the side's strength come from groups that are drawn from the prior. Draws
        from the posterior would agree with the weights even if the side were only noise.
        """
        coupling = self.purity * self.coupling
        silent = weigh(sums._replace(products=0 * sums.products[:1]), 0.0, Z_CAP)
        draws = sample_groups(silent, coupling, rng)[::6]
        draws = np.vstack([draws, 1 - draws])
        probabilities, strength = posterior(sums, draws)
        # One decoded row gives a poor estimate of its own strength, so the typical one is used.
        if len(sums.products) == 1 and strength < _GUIDE_STRENGTH:
            strength = TYPICAL_STRENGTH
        strength = max(min(strength, self.purity * _MOST_STRENGTH), TYPICAL_STRENGTH)
        weighed = weigh(sums, strength, Z_CAP)
        weights = sample_groups(weighed, coupling, rng).mean(axis=0)
        loudness = self.energies.sum(axis=1)
        return GroupPosterior(weights, draws, probabilities, loudness, len(self.groups))


def sample_groups(weighed: Weighed, coupling: Floats, rng: np.random.Generator) -> Floats:
    """Draw (draws, K) groups of attended parts from the posterior, by Gibbs sampling."""
    parts = len(coupling)
    starts = rng.permuted(np.tile(np.arange(parts) % 2.0, (_CHAINS, 1)), axis=1)
    thresholds = rng.logistic(size=(_CHAINS, _SWEEPS, parts + 1))
    return _run_chains(weighed, coupling, starts, thresholds)[:, _BURN_IN:].reshape(-1, parts)


@vectorised
def _run_chains(weighed: Weighed, coupling: Floats, starts: Floats, thresholds: Floats) -> Floats:
    """Run the Gibbs chains, and return their (chains, sweeps, K) states.

    A move is accepted if its gain in log-posterior exceeds its random threshold.
    """
    parts = len(coupling)
    states = np.empty((_CHAINS, _SWEEPS, parts))
    for chain, members in enumerate(starts):
        current = log_likelihood(members, weighed)
        for sweep, threshold in enumerate(thresholds[chain]):
            for k in range(parts):
                direction = 1 - 2 * members[k]
                if not 0 < members.sum() + direction < parts:
                    continue
                pull = 0.0
                for other in range(parts):
                    pull += coupling[k, other] * (2 * members[other] - 1)
                members[k] += direction
                proposed = log_likelihood(members, weighed)
                if proposed - current + direction * pull > threshold[k]:
                    current = proposed
                else:
                    members[k] -= direction
            # The prior cannot tell a group from its complement, so try swapping the two.
            proposed = log_likelihood(1 - members, weighed)
            flipped = proposed - current > threshold[-1]
            if flipped:
                current = proposed
            for k in range(parts):
                members[k] = 1 - members[k] if flipped else members[k]
                states[chain, sweep, k] = members[k]
    return states
