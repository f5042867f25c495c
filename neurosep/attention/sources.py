"""Candidates that are whole sources, such as talkers: exactly one of them is attended."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention import evidence


class SourcePosterior(NamedTuple):
    weights: Floats  # (sources,), summing to 1

    def confidence(self, shares: Floats) -> float:
        return float(self.weights[shares.argmax()])


class WholeSources(NamedTuple):
    energies: Floats  # (sources, frames), in the same order in every segment
    names: Sequence[str]
    reach: int = 7  # five minutes in all, about as long as a listener stays with one source

    @property
    def groups(self) -> Floats:
        return np.eye(len(self.names))

    def shares_of(self, other: Self) -> Floats:
        return np.eye(len(self.names))

    def posterior(self, sums: evidence.CrossProducts, rng: np.random.Generator) -> SourcePosterior:
        return SourcePosterior(evidence.probabilities(sums, self.groups))
