"""A separation in this process, so that all the sides of a mixture share its candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.side import place_side
from neurosep.attention.summary import AttentionSummary, summarise
from neurosep.dsp.segments import AudioStream
from neurosep.separators import auto


class Listeners:
    def __init__(
        self,
        mix: Floats,
        rate: int,
        stems: Sequence[tuple[Floats, int]] = (),
        solos: Sequence[Floats] = (),
        separator: str = auto.AUTO,
        **options: Any,
    ) -> None:
        """`stems` are mono, each with its rate, and `options` are the separators'."""
        mixture = stream(mix, rate)
        if stems:
            options["stems"] = {str(n): stream(*stem) for n, stem in enumerate(stems)}
        if solos:
            options["solos"] = {str(n): stream(solo, rate) for n, solo in enumerate(solos)}
        separators = auto.set_up(separator, options, rate)
        self.separator = auto.route(separators, separator, mixture, 1).separator
        self.proposal = offline.propose(mixture, self.separator, 1)

    def separate(self, side: Floats | None) -> tuple[Floats, AttentionSummary | None]:
        """(stems, samples, channels), and what the side says."""
        attention = None
        if side is not None:
            placed = place_side(side, self.proposal.mixture.duration)
            attention = offline.attend(self.proposal, self.separator, placed, None)
        parts = list(offline.render(self.proposal, self.separator, attention, 1))
        found = attention and summarise([part.summary for part in parts], *attention)
        return np.concatenate([part.stems for part in parts], axis=1), found


def stream(audio: Floats, rate: int) -> AudioStream:
    return AudioStream.from_array(audio.astype(np.float32).reshape(len(audio), -1), rate)
