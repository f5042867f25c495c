"""Given stems as the candidates: the clean streams of an experiment, or another tool's outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neurosep.separators.interface import Unmixer
from neurosep.separators.options import Sounds, sounds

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
    )

    @property
    def known_sources(self) -> list[str]:
        return list(self.stems)

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        from neurosep.separators.stems.checks import require_stems_of
        from neurosep.separators.stems.images import find_in

        require_stems_of(mixture, self.stems, spans)
        with_rest = self.source_count > len(self.stems)
        return find_in(mixture, list(self.stems.values()), with_rest, spans, threads)
