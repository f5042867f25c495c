"""The pipeline in this process, so that all the sides of a mixture share its candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.side import place_side
from neurosep.attention.summary import AttentionSummary
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.solo import Solo
from neurosep.separators.interface import Given
from neurosep.settings import Settings


class Listeners:
    def __init__(
        self,
        mix: Floats,
        rate: int,
        stems: Sequence[tuple[Floats, int]] = (),
        solos: Sequence[Floats] = (),
        **options: Any,
    ) -> None:
        """`stems` are mono, each with its rate, and `options` are the settings."""
        self.mixture = _stream(mix, rate)
        self.settings = Settings.choose(rate, stems=len(stems), solos=len(solos), **options)
        given = Given(
            {str(number): _stream(*stem) for number, stem in enumerate(stems)},
            {str(number): Solo(_stream(solo, rate)) for number, solo in enumerate(solos)},
        )
        self.proposal = offline.propose(self.mixture, self.settings, given, 1)

    def separate(self, side: Floats | None) -> tuple[Floats, AttentionSummary | None]:
        """(stems, samples, channels), and what the side says."""
        placed = None if side is None else place_side(side, self.mixture.duration)
        blocks: list[Floats] = []
        found = offline.separate(
            self.mixture, self.proposal, placed, self.settings, 1, blocks.extend
        )
        return np.concatenate(blocks, axis=1), found


def _stream(audio: Floats, rate: int) -> AudioStream:
    return AudioStream.from_array(audio.astype(np.float32).reshape(len(audio), -1), rate)
