"""Candidates that are parts of sources, such as NMF's components: any group may be attended."""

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

_CHAINS, _SWEEPS = 12, 45  # many short chains, as one alone stays with its first grouping
TYPICAL_STRENGTH = 0.5  # of a good decoder
_GUIDE_STRENGTH = 1.25  # beyond any decoder
_MOST_STRENGTH = 1.5  # past this, a side shows only how far parts are from being sources
_BURN_IN = _SWEEPS // 3
_MATCHING_ITERATIONS = 10


class GroupPosterior(NamedTuple):
    weights: Floats  # (K,)
    groups: Floats  # (draws, K), of 0 and 1
    probabilities: Floats  # (draws,): that each is the attended source
    loudness: Floats  # (K,)
    source_count: int

    def confidence(self, shares: Floats) -> float:
        """A target is right if it keeps more of the attended group than of the others."""
        kept_inside, kept_outside = (
            divided(members @ (self.loudness * shares), members @ self.loudness)
            for members in (self.groups, 1 - self.groups)
        )
        right = self.probabilities @ (1 + np.sign(kept_inside - kept_outside)) / 2
        return float(right / (right + (1 - right) * (self.source_count - 1)))  # any may win


class Parts(NamedTuple):
    energies: Floats  # (K, frames)
    groups: Floats  # (sources, K)
    coupling: Floats  # (K, K): what a pair adds to the log-prior by being in one group
    spectra: Floats  # (bands, K), with positive columns that sum to 1
    purity: float = 1.0  # scales the coupling, and the strongest side that is believed
    names: tuple[str, ...] = ()  # a blind group is no more than a guess at a source
    reach: int = 3  # further off, the music has changed too much

    def shares_of(self, other: Self) -> Floats:
        """M with their spectra ≈ ours · M, by NMF's own update. Its columns sum to 1."""
        shares = np.ones((len(self.energies), len(other.energies)), self.spectra.dtype)
        for _ in range(_MATCHING_ITERATIONS):
            shares *= self.spectra.T @ (other.spectra / (self.spectra @ shares))
        return shares

    def posterior(self, sums: CrossProducts, rng: np.random.Generator) -> GroupPosterior:
        """Groups that are drawn from the prior give the confidence, and the side's strength.

        Draws from the posterior would agree with the weights even if the side were noise.
        """
        coupling = self.purity * self.coupling
        silent = weigh(sums._replace(products=0 * sums.products[:1]), 0.0, Z_CAP)
        draws = sample_groups(silent, coupling, rng)[::6]
        draws = np.vstack([draws, 1 - draws])
        probabilities, strength = posterior(sums, draws)
        # One decoded row says too little of its strength to be worth more than the typical one.
        if len(sums.products) == 1 and strength < _GUIDE_STRENGTH:
            strength = TYPICAL_STRENGTH
        strength = max(min(strength, self.purity * _MOST_STRENGTH), TYPICAL_STRENGTH)
        weighed = weigh(sums, strength, Z_CAP)
        weights = sample_groups(weighed, coupling, rng).mean(axis=0)
        loudness = self.energies.sum(axis=1)
        return GroupPosterior(weights, draws, probabilities, loudness, len(self.groups))


def sample_groups(weighed: Weighed, coupling: Floats, rng: np.random.Generator) -> Floats:
    """(draws, K): which parts are attended, drawn from the posterior by Gibbs sampling."""
    parts = len(coupling)
    starts = rng.permuted(np.tile(np.arange(parts) % 2.0, (_CHAINS, 1)), axis=1)
    thresholds = rng.logistic(size=(_CHAINS, _SWEEPS, parts + 1))
    return _run_chains(weighed, coupling, starts, thresholds)[:, _BURN_IN:].reshape(-1, parts)


@vectorised
def _run_chains(weighed: Weighed, coupling: Floats, starts: Floats, thresholds: Floats) -> Floats:
    """(chains, sweeps, K). A move is taken when its gain in log-posterior passes its threshold."""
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
            # The coupling cannot tell a group from its complement, so offer that as a move.
            proposed = log_likelihood(1 - members, weighed)
            flipped = proposed - current > threshold[-1]
            if flipped:
                current = proposed
            for k in range(parts):
                members[k] = 1 - members[k] if flipped else members[k]
                states[chain, sweep, k] = members[k]
    return states
