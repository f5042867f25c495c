"""Given stems as the candidates: the clean streams of an experiment, or another tool's outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from neurosep.options import Sounds, sounds
from neurosep.separators.interface import Separator
from neurosep.separators.unmixer import Unmixer

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import AudioStream, Span


@dataclass(frozen=True)
class Stems(Unmixer):
    name = "stems"

    stems: Sounds = sounds(
        "One source of this mixture, to choose among. Repeat it for each.",
        flag="stem",
        limit="stems",
        needed=True,
        may_be_silent=True,
    )
    partial: bool = False  # the mixture has a source that no stem is for
    with_rest: bool = False  # what the stems leave is a candidate too
    are_all: bool = False  # there is taken to be no other source, whatever the stems leave

    @property
    def known_sources(self) -> list[str]:
        return list(self.stems)

    @property
    def source_count(self) -> int:
        return self.sources or len(self.stems) + self.with_rest

    @property
    def source_names(self) -> list[str]:
        return [*self.stems, "the rest"] if self.with_rest else self.known_sources

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        from neurosep.separators.stems.checks import sounding_stems
        from neurosep.separators.stems.rest import leave_a_source

        stems = sounding_stems(mixture, self.stems)
        silent = [name for name in self.stems if name not in stems]
        # A count that only counts the files says nothing once some of them are set aside.
        sources = None if silent and self.sources == len(self.stems) else self.sources
        partial = len(stems) == 1 or (
            not self.are_all and leave_a_source(mixture, list(stems.values()), threads)
        )
        with_rest = sources > len(stems) if sources else partial
        warnings = [f"the stem {name} is silent, or nearly, so it was set aside" for name in silent]
        return replace(
            self,
            stems=stems,
            sources=sources,
            partial=partial,
            with_rest=with_rest,
            warnings=warnings,
        )

    def rivals(self, attended: int) -> list[Separator]:
        """What badly distorted stems leave of the mixture can pass for a further source."""
        is_in_doubt = self.with_rest and len(self.stems) > 1 and not self.sources
        return [replace(self, are_all=True)] if is_in_doubt else []

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        from neurosep.separators.stems.images import find_in

        stems = list(self.stems.values())
        return find_in(mixture, stems, self.partial, self.with_rest, spans, threads)
