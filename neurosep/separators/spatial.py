"""The spatial separator: the candidates are the sources that the channels tell apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from neurosep.errors import InputError, Parameter
from neurosep.separators.by_place import ByPlace
from neurosep.separators.interface import Doubtful, Separator, Unsuitable
from neurosep.separators.nmf import NMF

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.directions import Direction
    from neurosep.spatial.survey import Survey

_MOST_CHANNELS = 8  # the work grows faster than the square of their number
_HOPELESS_DB = -5  # Where unmixing is expected to lose more to NMF, it is not worth a try.
_ONE_PLACE = "the sources seem to share a place"


@dataclass(frozen=True)
class Spatial(ByPlace):
    name = "spatial"

    surveyed: Survey | None = None

    @property
    def found(self) -> list[Direction]:
        return self.surveyed.directions if self.surveyed else []

    def rivals(self, attended: int) -> list[Separator]:
        """Talkers may have been miscounted, and music may come apart better by its notes."""
        assert self.surveyed
        if self.surveyed.is_music:
            return [] if self.solos else [NMF(self.sources, self.seed)]
        if self.solos:
            return []
        return [replace(self, sources=count, surveyed=None) for count in self.surveyed.other_counts]

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        from neurosep.spatial import suitability, survey

        if not 2 <= mixture.channels <= _MOST_CHANNELS:
            if insist:
                raise InputError(
                    f"the spatial separator needs 2 to {_MOST_CHANNELS} channels, and this has "
                    f"{mixture.channels}; leave out ",
                    Parameter("separator"),
                )
            raise Unsuitable(f"the mixture has {mixture.channels} channel(s)")
        if self.solos and self.source_count > mixture.channels and not insist:
            raise Unsuitable("there are more sources than channels")  # and timbre does better
        stretches = suitability.telling_stretches(mixture)
        if not stretches:
            raise Unsuitable("the channels hold only one sound between them")
        is_music, advantage, probed = suitability.examine(mixture, stretches, threads)
        if not (advantage > 0 or insist):
            objection = Doubtful if advantage > _HOPELESS_DB else Unsuitable
            raise objection("the mixture is music whose sources have no clear places")
        sources = self.source_count if is_music else self.sources
        surveyed = survey.survey(mixture, sources, is_music, probed, threads)
        # Checking the solos is slow, and the next separator would do it again.
        if self.solos and len(surveyed.directions) < 2 and not insist:
            raise Unsuitable(_ONE_PLACE)
        checked = super().suited_to(mixture, insist, threads)
        if checked.solos and len(surveyed.directions) < max(2, len(checked.solos)):
            if not insist:
                raise Unsuitable(_ONE_PLACE)
            surveyed = survey.survey(mixture, self.source_count, is_music, probed, threads)
        return replace(checked, sources=self.sources, surveyed=surveyed)

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        from neurosep.spatial import tracking

        assert self.surveyed
        blocks = tracking.follow(mixture, self.surveyed, self.seed, threads)
        return self.named(blocks, mixture.rate, spans, threads)
