"""A separation in this process, so that all the sides of a mixture share its candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.side import Side, place_side
from neurosep.attention.summary import AttentionSummary, summarise
from neurosep.dsp.segments import AudioStream
from neurosep.pipelines.rivals import Contender, Proposals, render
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
        self._proposals = Proposals(mixture, separators, separator, 1)
        self.proposal = self._proposals.first.proposal
        self.separator = self._proposals.first.route.separator  # the audio's own best guess

    def separate(self, side: Floats | Side | None) -> tuple[Floats, AttentionSummary | None]:
        """Return the (stems, samples, channels), and what the side says."""
        return stems_of(self.settle(side))

    def settle(self, side: Floats | Side | None) -> list[Contender]:
        if isinstance(side, np.ndarray):
            side = place_side(side, self.proposal.mixture.duration)
        return self._proposals.settle(side)


def stems_of(weighed: list[Contender]) -> tuple[Floats, AttentionSummary | None]:
    parts, attention = list(render(weighed, 1)), weighed[0].attention
    found = attention and summarise([x.summary for x in parts], attention.given, attention.steering)
    return np.concatenate([part.stems for part in parts], axis=1), found


def stream(audio: Floats, rate: int) -> AudioStream:
    return AudioStream.from_array(audio.astype(np.float32).reshape(len(audio), -1), rate)
