"""Solos as the key to a mixture: each source that has one is a candidate, and the rest another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from neurosep.options import Sounds, sounds
from neurosep.separators.interface import Rendered, Segment, Separator
from neurosep.separators.nmf import NMF
from neurosep.separators.spectral import Spectral

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span


def solo_sounds(needed: bool = False) -> Any:
    """The field, for any separator that takes solos."""
    text = "Other material from one source, to learn its sound. Repeat it for each."
    return sounds(text, flag="solo", limit="solos", needed=needed, recurring=True)


@dataclass(frozen=True)
class TakesSolos(Separator):
    """The part that is common to all separators that take solos."""

    solos: Sounds = solo_sounds()  # noqa: RUF009

    @property
    def known_sources(self) -> list[str]:
        return list(self.solos)

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Set aside the solos of sources that are not in this mixture."""
        if not self.solos:
            return self
        from neurosep.separators.solos.checks import usable_solos

        solos, warnings = usable_solos(mixture, self.solos)
        sources = self.source_count if warnings else self.sources
        return replace(self, solos=solos, sources=sources, warnings=warnings)


@dataclass(frozen=True)
class Solos(TakesSolos, Spectral):
    name = "solos"

    solos: Sounds = solo_sounds(needed=True)  # noqa: RUF009

    @property
    def unaided(self) -> NMF:
        """What would run with no solos."""
        return NMF(self.source_count, self.seed, n_fft=self.n_fft, hop_length=self.hop_length)

    @property
    def only_name(self) -> bool:
        """Whether the side chooses among NMF's parts, as it does with no solos.

        Only a side can part several sources in the rest. And one solo's exemplars divide a mixture
        worse than NMF does about as often as better.
        """
        return len(self.solos) < max(2, self.source_count - 1)

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.separators.solos.timbre import propose

        if not self.solos:  # all were set aside
            return self.unaided.propose(mixture, spans, threads)
        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        from neurosep.separators.solos.timbre import render

        if self.only_name:
            return self.unaided.render(segment, audio, choice, threads)
        return render(segment, audio, choice)
