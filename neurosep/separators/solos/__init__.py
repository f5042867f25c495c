"""Separate a mixture by the timbres of solo recordings of its sources.

Each source that has a solo is one candidate, and the rest of the mixture is another.
"""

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
    """Return the dataclass field for the solos, for any separator that takes them."""
    text = (
        "Give a recording of one source alone, playing or saying something other than in the "
        "mixture, and repeat the option for each source. The source's timbre is learnt from this "
        "file. Use it to separate instruments better, and to name the sources."
    )
    return sounds(text, flag="solo", limit="solos", needed=needed, recurring=True)


@dataclass(frozen=True)
class TakesSolos(Separator):
    """TakesSolos is the base class of all the separators that accept solo recordings."""

    solos: Sounds = solo_sounds()  # noqa: RUF009

    @property
    def known_sources(self) -> list[str]:
        """Return the names of the solos."""
        return list(self.solos)

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Set aside the solos of sources that are not in this mixture, with a warning for each."""
        if not self.solos:
            return self
        from neurosep.separators.solos.checks import usable_solos

        solos, warnings = usable_solos(mixture, self.solos)
        sources = self.source_count if warnings else self.sources
        return replace(self, solos=solos, sources=sources, warnings=warnings)


@dataclass(frozen=True)
class Solos(TakesSolos, Spectral):
    """The solos separator explains the mixture by typical spectra from each source's solo."""

    name = "solos"

    solos: Sounds = solo_sounds(needed=True)  # noqa: RUF009

    @property
    def unaided(self) -> NMF:
        """Return the NMF separator that would run if there were no solos."""
        return NMF(self.source_count, self.seed, n_fft=self.n_fft, hop_length=self.hop_length)

    @property
    def only_name(self) -> bool:
        """Return whether the solos only name the sources, while NMF does the separating.

        The side information then chooses among NMF's components, as it does without solos. This
        happens in two cases. If several sources have no solo, only the side information can tell
        them apart. If there is just one solo, its exemplars divide a mixture worse than NMF about
        as often as they divide it better.
        """
        return len(self.solos) < max(2, self.source_count - 1)

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Yield a segment for each span, divided by the solos or, if none is left, by NMF."""
        from neurosep.separators.solos.timbre import propose

        if not self.solos:  # All the solos were set aside.
            return self.unaided.propose(mixture, spans, threads)
        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """Make a segment's stems from the solos' masks, or from NMF's if `only_name` is true."""
        from neurosep.separators.solos.timbre import render

        if self.only_name:
            return self.unaided.render(segment, audio, choice, threads)
        return render(segment, audio, choice)
