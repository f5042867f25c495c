"""Run the published method (Cantisani, Essid and Richard, ICASSP 2021) with its own settings."""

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
    """The paper separator follows the published protocol, with the paper's values as defaults."""

    name = "paper"
    follows_switches = False
    may_be_overruled = False
    refits_decoder = True

    # This separator runs only if the user chooses "paper".
    method: str = option(
        "evidence",
        "Choose how NMF uses the side information. With 'evidence', NMF is fitted first, and the "
        "side information then picks out the attended components. With 'paper', the protocol of "
        "Cantisani, Essid and Richard (2021) runs with its own settings. Choose 'paper' to "
        "reproduce that work or to compare with it.",
        choices=("evidence", "paper"),
        needed=True,
    )
    n_fft: int | None = 1024
    iterations: int = 200
    contrastive_iterations: int = 400
    delta: float = 1e4
    mu: float = 10.0
    beta: float = 10.0

    def default_hop(self, n_fft: int) -> int:
        """Return half of the window, which is the paper's hop length."""
        return n_fft // 2

    def analysis(self, rate: int) -> Analysis:
        """Return an analysis that keeps every STFT bin, without pooling bins into bands."""
        return replace(super().analysis(rate), banded=False)

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Fit plain NMF to each span, starting from any dictionaries, and yield the segments."""
        from neurosep.separators.paper.protocol import propose

        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """Run contrastive NMF on the segment if there is a choice, and mask out the stems."""
        from neurosep.separators.paper.protocol import render

        return render(self, segment, audio, choice, threads)
