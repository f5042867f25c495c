"""Solos as the key to a mixture: each source that has one is a candidate, and the rest another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neurosep.separators.interface import Rendered, Segment
from neurosep.separators.options import Sounds, sounds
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
class Solos(Spectral):
    name = "solos"

    solos: Sounds = solo_sounds(needed=True)  # noqa: RUF009

    @property
    def known_sources(self) -> list[str]:
        return list(self.solos)

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.separators.solos.timbre import propose

        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        from neurosep.separators.solos.timbre import render

        return render(segment, audio, choice)
