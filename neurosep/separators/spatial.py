"""The spatial separator: the candidates are the sources that the channels tell apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from neurosep.errors import InputError, Parameter
from neurosep.separators.interface import Unsuitable
from neurosep.separators.solos import TakesSolos
from neurosep.separators.unmixer import Unmixer

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.survey import Survey

_MOST_CHANNELS = 8  # the work grows faster than the square of their number
_ONE_PLACE = "the sources seem to share a place"


@dataclass(frozen=True)
class Spatial(TakesSolos, Unmixer):
    """Any solos name its outputs."""

    name = "spatial"

    surveyed: Survey | None = None

    @property
    def source_count(self) -> int:
        return len(self.surveyed.directions) if self.surveyed else super().source_count

    @property
    def source_names(self) -> list[str]:
        """Several that have no solo stay apart, so that no talker is lost in the rest."""
        unnamed = range(len(self.solos) + 1, self.source_count + 1)
        if self.solos and len(unnamed) == 1:
            return super().source_names
        return [*self.solos, *(f"source_{number}" for number in unnamed)]

    @property
    def directions(self) -> dict[str, dict[str, list[float]]]:
        if self.solos or not self.surveyed:  # solos are matched to the outputs only later
            return {}
        return {
            name: {
                "delays_ms": (1000 * (direction.delays - direction.delays.min())).round(2).tolist(),
                "levels_db": direction.levels_db.round(1).tolist(),
            }
            for name, direction in zip(self.source_names, self.surveyed.directions, strict=True)
        }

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
        is_music, is_suited, probed = suitability.examine(mixture, stretches, threads)
        if not (is_suited or insist):
            raise Unsuitable("the mixture is music whose sources have no clear places")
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
        if not self.solos:
            return blocks

        from neurosep.dsp.segments import cut, join
        from neurosep.dsp.spectrogram import Analysis
        from neurosep.nmf import exemplars

        analysis = Analysis(mixture.rate, *self.window(mixture.rate))
        solos = exemplars.of_solos(self.solos.values(), analysis, self.seed, threads)
        return join(exemplars.in_order_of_solos(cut(blocks, spans), solos, analysis), spans)
