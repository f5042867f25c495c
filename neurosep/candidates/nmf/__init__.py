"""Contrastive NMF: the candidates are the components of blind fits, which a side then refines."""

from neurosep.audio.segments import AudioStream
from neurosep.candidates.interface import Given
from neurosep.candidates.nmf.fitting import propose
from neurosep.settings import Settings

__all__ = ["objection", "propose"]


def objection(mixture: AudioStream, settings: Settings, given: Given) -> None:
    """NMF takes any mixture."""
