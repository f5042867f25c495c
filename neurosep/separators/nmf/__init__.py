"""Contrastive NMF: the candidates are the components of blind fits, which a side then refines."""

from collections.abc import Iterator, Sequence

from neurosep.dsp.segments import AudioStream, Span
from neurosep.separators.interface import Given, Segment
from neurosep.separators.nmf import fitting, paper
from neurosep.settings import Settings


def objection(mixture: AudioStream, settings: Settings, given: Given) -> None:
    """NMF takes any mixture."""


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    method = paper if settings.method == "paper" else fitting
    return method.propose(mixture, spans, settings, given, threads)
