"""Use given stems as the candidates for the attended source.

The stems may be the clean streams of an experiment, or the outputs of another separation tool.
"""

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
    """The stems separator finds each given stem in the mixture, and offers it as a candidate."""

    name = "stems"

    stems: Sounds = sounds(
        "Give the audio of one source in this very mixture, and repeat the option for each "
        "source. The attended source is then chosen among these files. Use it if you have the "
        "clean streams of an experiment, or the outputs of another separator.",
        flag="stem",
        limit="stems",
        needed=True,
        may_be_silent=True,
    )
    partial: bool = False  # If true, the mixture has a source that has no stem.
    with_rest: bool = False  # If true, the mixture minus the stems is a candidate too.
    # If true, the stems are taken to be all the sources, whatever they leave.
    are_all: bool = False

    @property
    def known_sources(self) -> list[str]:
        """Return the names of the stems."""
        return list(self.stems)

    @property
    def source_count(self) -> int:
        """Return the given number of sources, or else count the stems and any rest."""
        return self.sources or len(self.stems) + self.with_rest

    @property
    def source_names(self) -> list[str]:
        """Return the names of the stems, and then "the rest" if that is a candidate too."""
        return [*self.stems, "the rest"] if self.with_rest else self.known_sources

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Check the stems, set aside silent ones, and find out whether a source has no stem.

        Raise InputError if a stem does not belong to the mixture, or is a copy of another sound.
        """
        from neurosep.separators.stems.checks import sounding_stems
        from neurosep.separators.stems.rest import leave_a_source

        stems = sounding_stems(mixture, self.stems)
        silent = [name for name in self.stems if name not in stems]
        # A number of sources that merely equals the number of files is dropped once some of the
        # files are set aside.
        sources = None if silent and self.sources == len(self.stems) else self.sources
        partial = len(stems) == 1 or (
            not self.are_all and leave_a_source(mixture, list(stems.values()), threads)
        )
        with_rest = sources > len(stems) if sources else partial
        warnings = [
            f"The stem {name} is silent, or nearly, so it was set aside." for name in silent
        ]
        return replace(
            self,
            stems=stems,
            sources=sources,
            partial=partial,
            with_rest=with_rest,
            warnings=warnings,
        )

    def rivals(self, attended: int) -> list[Separator]:
        """Return the alternative that the stems are all the sources, if that is in doubt.

        Badly distorted stems leave a remainder of the mixture that can pass for a further source.
        """
        is_in_doubt = self.with_rest and len(self.stems) > 1 and not self.sources
        return [replace(self, are_all=True)] if is_in_doubt else []

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        """Return each stem as the mixture holds it, in (sources, samples, channels) blocks."""
        from neurosep.separators.stems.images import find_in

        stems = list(self.stems.values())
        return find_in(mixture, stems, self.partial, self.with_rest, spans, threads)
