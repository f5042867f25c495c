"""Separate by contrastive NMF.

The candidates are the components of several blind NMF fits. The side information then chooses among
the components, and may refine them.
"""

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
    """The NMF separator offers the components of blind NMF fits as its candidates."""

    name = "nmf"

    components: int = option(
        16,
        "Set the number of NMF components for each source. More components can follow more "
        "notes, and take longer.",
        within=(1, 64),
    )
    iterations: int = option(
        100,
        "Run this many iterations of plain NMF, which is fitted before the side information is "
        "used. More iterations fit the mixture more closely, and take longer.",
        within=(1, 100_000),
    )
    contrastive_iterations: int = option(
        50,
        "Run this many iterations of contrastive NMF, which refines the target by the side "
        "information. Give 0 to skip this step. Except in the paper's method, the step runs only "
        "for clean side information, such as a guide track.",
        within=(0, 100_000),
        needs_side=True,
        rendering_only=True,
    )
    delta: float = option(
        0.003,
        "Set the weight of the contrastive term, which draws the attended components towards the "
        "side information and pushes the others away. Raise it to rely more on the side "
        "information. It is a fraction of the force with which NMF fits the mixture, so change "
        "it by small factors. With the method 'paper', it is an absolute weight instead.",
        within=_WEIGHTS,
        needs_side=True,
        rendering_only=True,
    )
    mu: float = option(
        0.0,
        "Set the weight of the L1 penalty on NMF's activations (H). Raise it to make the "
        "activations sparser.",
        within=_WEIGHTS,
    )
    beta: float = option(
        0.0,
        "Set the weight of the L1 penalty on NMF's spectra (W). Raise it to make the spectra "
        "sparser.",
        within=_WEIGHTS,
    )
    dictionary: Dictionary | None = None  # from the decoder, if that decodes NMF activations

    def is_rough(self, channels: int) -> bool:
        """Return True, as NMF's components always mix the sources a little."""
        return True

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Fit NMF to each span of the mixture, and yield the components as a segment."""
        from neurosep.separators.nmf.fitting import propose

        return propose(self, mixture, spans, threads)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """Make a segment's stems by masking its audio with the chosen components."""
        from neurosep.separators.nmf.rendering import render

        return render(self, segment, audio, choice, threads)
