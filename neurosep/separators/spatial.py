"""Separate the sources of a multichannel recording by the directions that they come from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from neurosep.errors import InputError, Parameter
from neurosep.separators.by_place import ByPlace
from neurosep.separators.interface import Doubtful, Separator, Unsuitable
from neurosep.separators.nmf import NMF
from neurosep.wording import counted

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.directions import Direction
    from neurosep.spatial.survey import Survey

_MOST_CHANNELS = 8  # The work grows faster than the square of the number of channels.
_HOPELESS_DB = -5  # If unmixing is expected to fall further behind NMF, it is never tried.
_ONE_PLACE = "the sources seem to come from the same direction"


@dataclass(frozen=True)
class Spatial(ByPlace):
    """The spatial separator offers one candidate for each direction, from 2 to 8 channels."""

    name = "spatial"

    surveyed: Survey | None = None

    @property
    def found(self) -> list[Direction]:
        """Return the direction of each source that `suited_to` has found."""
        return self.surveyed.directions if self.surveyed else []

    def rivals(self, attended: int) -> list[Separator]:
        """Return the alternatives to try if the side information fits the target badly.

        Talkers may have been miscounted, so other counts are tried for speech. Music may separate
        better by its notes, so NMF is tried for music. With solos there are no alternatives.
        """
        assert self.surveyed
        if self.surveyed.is_music:
            return [] if self.solos else [NMF(self.sources, self.seed)]
        if self.solos:
            return []
        return [replace(self, sources=count, surveyed=None) for count in self.surveyed.other_counts]

    def is_rough(self, channels: int) -> bool:
        """Say whether there are more sources than filters can separate, so that masks must."""
        return self.source_count > channels

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Return this separator with a survey of the sources and their directions.

        Raise Unsuitable if the channels cannot tell the sources apart, or if another separator is
        expected to do better.
        """
        from neurosep.spatial import suitability, survey

        if not 2 <= mixture.channels <= _MOST_CHANNELS:
            if insist:
                raise InputError(
                    f"The spatial separator needs 2 to {_MOST_CHANNELS} channels, but this "
                    f"mixture has {mixture.channels}. Leave out ",
                    Parameter("separator"),
                    " to have a suitable one chosen.",
                )
            raise Unsuitable(f"the mixture has {counted(mixture.channels, 'channel')}")
        if self.solos and self.source_count > mixture.channels and not insist:
            # The solos' timbres separate the sources better in this case.
            raise Unsuitable("there are more sources than channels")
        stretches = suitability.telling_stretches(mixture)
        if not stretches:
            raise Unsuitable("the channels all carry the same sound, or are silent")
        is_music, advantage, probed = suitability.examine(mixture, stretches, threads)
        if not (advantage > 0 or insist):
            objection = Doubtful if advantage > _HOPELESS_DB else Unsuitable
            raise objection("the mixture is music whose sources have no clear positions")
        sources = self.source_count if is_music else self.sources
        surveyed = survey.survey(mixture, sources, is_music, probed, threads)
        # Give up before checking the solos, which is slow and which the next separator repeats.
        if self.solos and len(surveyed.directions) < 2 and not insist:
            raise Unsuitable(_ONE_PLACE)
        checked = super().suited_to(mixture, insist, threads)
        if checked.solos and len(surveyed.directions) < max(2, len(checked.solos)):
            if not insist:
                raise Unsuitable(_ONE_PLACE)
            surveyed = survey.survey(mixture, self.source_count, is_music, probed, threads)
        return replace(checked, sources=self.sources, surveyed=surveyed)

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        """Return the sources as consecutive (sources, samples, channels) blocks."""
        from neurosep.spatial import tracking

        assert self.surveyed
        blocks = tracking.follow(mixture, self.surveyed, self.seed, threads)
        return self.named(blocks, mixture.rate, spans, threads)
