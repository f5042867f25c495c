"""Candidates that are whole sources, such as talkers: exactly one of them is attended."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats, Ints, divided
from neurosep.attention import evidence


class SourcePosterior(NamedTuple):
    sources: Floats  # (sources,), summing to 1
    groups: Floats  # (sources, K)
    loudness: Floats  # (K,)

    @property
    def weights(self) -> Floats:
        return self.sources @ self.groups

    def confidence(self, shares: Floats) -> float:
        kept = divided(self.groups @ (self.loudness * shares), self.groups @ self.loudness)
        return float(self.sources[kept.argmax()])


class WholeSources(NamedTuple):
    """A source comes in parts, such as bands or notes, which a side's rows may follow."""

    energies: Floats  # (K, frames), of the same parts in every segment
    names: Sequence[str]
    owners: Ints  # (K,): the source of each part
    reach: int = 7  # five minutes in all, about as long as a listener stays with one source

    @property
    def groups(self) -> Floats:
        return np.eye(len(self.names))[:, self.owners].copy()

    def for_side(self, rows: int) -> "WholeSources":
        if rows > 1:
            return self
        return self._replace(energies=self.groups @ self.energies, owners=np.unique(self.owners))

    def shares_of(self, other: Self) -> Floats:
        return np.eye(len(self.owners))

    def posterior(self, sums: evidence.CrossProducts, rng: np.random.Generator) -> SourcePosterior:
        probabilities = evidence.posterior(sums, self.groups).groups
        return SourcePosterior(probabilities, self.groups, self.energies.sum(axis=1) + 1e-30)
