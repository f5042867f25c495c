"""Describe candidates that are whole sources, such as talkers, of which exactly one is attended."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats, Ints


class WholeSources(NamedTuple):
    """WholeSources is a candidate set in which each part belongs to a known source.

    The parts are bands or notes, for example, which the rows of the side information may follow.
    """

    energies: Floats  # (K, frames), of the same parts in every segment
    names: Sequence[str]
    owners: Ints  # (K,): the source of each part
    # This spans five minutes in all, which is plenty to learn what each row follows.
    reach: int = 7

    @property
    def groups(self) -> Floats:
        """The (sources, K) memberships, with 1 where a part belongs to a source."""
        return np.eye(len(self.names))[:, self.owners].copy()

    def shares_of(self, other: Self) -> Floats:
        """Return the identity matrix, because every segment has the same parts."""
        return np.eye(len(self.owners))
