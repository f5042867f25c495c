"""Candidates that are whole sources, such as talkers: exactly one of them is attended."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats, Ints


class WholeSources(NamedTuple):
    """A source comes in parts, such as bands or notes, which a side's rows may follow."""

    energies: Floats  # (K, frames), of the same parts in every segment
    names: Sequence[str]
    owners: Ints  # (K,): the source of each part
    reach: int = 7  # five minutes in all, which is plenty to learn what each row follows

    @property
    def groups(self) -> Floats:
        return np.eye(len(self.names))[:, self.owners].copy()

    def shares_of(self, other: Self) -> Floats:
        return np.eye(len(self.owners))
