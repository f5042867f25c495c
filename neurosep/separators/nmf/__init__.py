"""Contrastive NMF: the candidates are the components of blind fits, which a side then refines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neurosep.options import option
from neurosep.separators.interface import Rendered, Segment
from neurosep.separators.spectral import Spectral

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.dsp.spectrogram import Dictionary

_WEIGHTS = (0, 1e12)


@dataclass(frozen=True)
class NMF(Spectral):
    name = "nmf"

    components: int = option(16, "For each source.", within=(1, 64))
    iterations: int = option(100, "Of plain NMF.", within=(1, 100_000))
    contrastive_iterations: int = option(
        50, "Of contrastive NMF.", within=(0, 100_000), needs_side=True, rendering_only=True
    )
    delta: float = option(
        0.003,
        "This weights the contrastive term. It is relative, except in the paper's method.",
        within=_WEIGHTS,
        needs_side=True,
        rendering_only=True,
    )
    mu: float = option(0.0, "Sparsity of H.", within=_WEIGHTS)
    beta: float = option(0.0, "Sparsity of W.", within=_WEIGHTS)
    dictionary: Dictionary | None = None  # the decoder's

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.separators.nmf.fitting import propose

        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        from neurosep.separators.nmf.rendering import render

        return render(self, segment, audio, choice, threads)
