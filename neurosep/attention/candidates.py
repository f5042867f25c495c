"""Define the candidates that a separator offers for one segment of the mixture."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import Span
from neurosep.nmf.updates import Factors


class CandidateSet(Protocol):
    """A CandidateSet divides a segment into K parts, with a prior on which belong together."""

    @property
    def energies(self) -> Floats:
        """Each candidate's envelope, as (K, frames), on a scale that all segments share."""

    @property
    def groups(self) -> Floats:
        """The (sources, K) blind grouping of the parts, with one order in all segments."""

    @property
    def names(self) -> Sequence[str]:
        """The sources' names if the candidates are whole sources, or empty if they are parts."""

    @property
    def reach(self) -> int:
        """The number of segments before and after this one whose evidence counts for it."""

    def shares_of(self, other: Self) -> Floats:
        """Return (K, other's K) shares that divide another segment's candidates among these."""


class Candidates(NamedTuple):
    """Candidates holds one segment's candidate sets, and the times of their frames."""

    span: Span
    times: Floats  # (frames,), in seconds from the mixture's start
    rate: int  # the audio's sampling rate, in Hz
    hop: int  # in samples
    # These are alternative ways to divide the same sound. Each set is weighed separately.
    sets: Sequence[CandidateSet]
    bands: Floats | None = None  # (sources, mel bands, frames): whole sources' amplitudes

    @classmethod
    def of(cls, span: Span, rate: int, hop: int, sets: Sequence[CandidateSet]) -> Self:
        """Build a segment's candidates, and work out each frame's time from the span and hop."""
        times = span.start / rate + np.arange(sets[0].energies.shape[1]) / (rate / hop)
        return cls(span, times, rate, hop, sets)

    @property
    def frame_rate(self) -> float:
        """The number of frames per second."""
        return self.rate / self.hop

    @property
    def envelopes(self) -> Floats:
        """The (sources, frames) envelopes of the sources or blind groups, averaged over sets."""
        return np.mean([each.groups @ each.energies for each in self.sets], axis=0, dtype=float)

    def factors(self, fit: Factors, groups: Floats, hz: Floats) -> dict[str, Floats]:
        """Return this segment's arrays for factors.npz. Only the first segment has frequencies."""
        arrays = {"w": fit.w, "h": fit.h, "groups": groups, "times": self.times}
        return arrays if self.span.number else arrays | {"frequencies": hz}
