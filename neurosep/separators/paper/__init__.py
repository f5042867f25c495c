"""The published method (Cantisani, Essid and Richard, ICASSP 2021), with its own settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from neurosep.options import option
from neurosep.separators.interface import Rendered, Segment
from neurosep.separators.nmf import NMF
from neurosep.separators.solos import TakesSolos

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.dsp.spectrogram import Analysis


@dataclass(frozen=True)
class Paper(TakesSolos, NMF):
    name = "paper"
    follows_switches = False
    may_be_overruled = False
    refits_decoder = True

    # Only the choice that is not the default makes this separator run.
    method: str = option("evidence", "Of NMF.", choices=("evidence", "paper"), needed=True)
    n_fft: int | None = 1024
    iterations: int = 200
    contrastive_iterations: int = 400
    delta: float = 1e4
    mu: float = 10.0
    beta: float = 10.0

    def default_hop(self, n_fft: int) -> int:
        return n_fft // 2

    def analysis(self, rate: int) -> Analysis:
        return replace(super().analysis(rate), banded=False)

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.separators.paper.protocol import propose

        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        from neurosep.separators.paper.protocol import render

        return render(self, segment, audio, choice, threads)
