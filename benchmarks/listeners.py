"""Separate a mixture in this process, so that many listeners can share its candidate sources.

Each listener is represented by their side information, which is called `side` in the code.
"""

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
    """Listeners analyses one mixture once, and then separates it for any side information."""

    def __init__(
        self,
        mix: Floats,
        rate: int,
        stems: Sequence[tuple[Floats, int]] = (),
        solos: Sequence[Floats] = (),
        separator: str = auto.AUTO,
        **options: Any,
    ) -> None:
        """Find the candidate sources of a (samples, channels) mixture.

        Each of the `stems` is a mono sound with its sampling rate. `options` go to the separators.
        """
        mixture = stream(mix, rate)
        if stems:
            options["stems"] = {str(n): stream(*stem) for n, stem in enumerate(stems)}
        if solos:
            options["solos"] = {str(n): stream(solo, rate) for n, solo in enumerate(solos)}
        separators = auto.set_up(separator, options, rate)
        self._proposals = Proposals(mixture, separators, separator, 1)
        self.proposal = self._proposals.first.proposal
        self.separator = self._proposals.first.route.separator  # chosen from the audio alone

    def separate(self, side: Floats | Side | None) -> tuple[Floats, AttentionSummary | None]:
        """Return the (stems, samples, channels) audio, and a summary of the inferred attention.

        With no side information, the separation is blind and the summary is None.
        """
        return stems_of(self.settle(side))

    def settle(self, side: Floats | Side | None) -> list[Contender]:
        """Return the set of candidates that fits the side best, followed by any that come close."""
        if isinstance(side, np.ndarray):
            side = place_side(side, self.proposal.mixture.duration)
        return self._proposals.settle(side)


def stems_of(weighed: list[Contender]) -> tuple[Floats, AttentionSummary | None]:
    """Render the result of `Listeners.settle`, and return the stems and a summary of attention."""
    parts, attention = list(render(weighed, 1)), weighed[0].attention
    found = attention and summarise([x.summary for x in parts], attention.given, attention.steering)
    return np.concatenate([part.stems for part in parts], axis=1), found


def stream(audio: Floats, rate: int) -> AudioStream:
    """Wrap an array of (samples,) or (samples, channels) as an AudioStream."""
    return AudioStream.from_array(audio.astype(np.float32).reshape(len(audio), -1), rate)
