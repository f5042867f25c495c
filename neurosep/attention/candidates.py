"""What a separator offers for one segment of the mixture."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import Span
from neurosep.nmf.updates import Factors


class CandidateSet(Protocol):
    """K parts that a segment divides into, with a prior on which belong together."""

    @property
    def energies(self) -> Floats:
        """(K, frames): each candidate's envelope, on one scale that is the same in all segments."""

    @property
    def groups(self) -> Floats:
        """(sources, K): the sources as guessed blindly, numbered alike in all segments."""

    @property
    def names(self) -> Sequence[str]:
        """Of candidates that are whole sources. Empty for mere parts."""

    @property
    def reach(self) -> int:
        """Segments on each side whose evidence still counts for this one."""

    def shares_of(self, other: Self) -> Floats:
        """(K, other's K): how another segment's candidates divide among these."""


class Candidates(NamedTuple):
    span: Span
    times: Floats  # (frames,), in seconds from the mixture's start
    rate: int  # of the samples
    hop: int
    sets: Sequence[CandidateSet]  # other ways to divide the same sound; each is weighed alone
    bands: Floats | None = None  # (sources, mel bands, frames): whole sources' amplitudes

    @classmethod
    def of(cls, span: Span, rate: int, hop: int, sets: Sequence[CandidateSet]) -> Self:
        times = span.start / rate + np.arange(sets[0].energies.shape[1]) / (rate / hop)
        return cls(span, times, rate, hop, sets)

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @property
    def envelopes(self) -> Floats:
        """(sources, frames): of the whole sources, or of the blind groups."""
        return np.mean([each.groups @ each.energies for each in self.sets], axis=0, dtype=float)

    def factors(self, fit: Factors, groups: Floats, hz: Floats) -> dict[str, Floats]:
        """This segment's arrays in factors.npz."""
        arrays = {"w": fit.w, "h": fit.h, "groups": groups, "times": self.times}
        return arrays if self.span.number else arrays | {"frequencies": hz}
