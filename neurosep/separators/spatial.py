"""The spatial separator: the candidates are the sources that the channels tell apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from neurosep.errors import InputError
from neurosep.separators.interface import Unmixer, Unsuitable
from neurosep.separators.options import Sounds
from neurosep.separators.solos import solo_sounds

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.unmixing import Probes

_MOST_CHANNELS = 8


@dataclass(frozen=True)
class Spatial(Unmixer):
    name = "spatial"

    solos: Sounds = solo_sounds()  # these name its outputs
    probed: Mapping[range, Probes] = field(default_factory=dict)  # by stretch

    @property
    def known_sources(self) -> list[str]:
        return list(self.solos)

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        from neurosep.spatial import suitability

        if not 2 <= mixture.channels <= _MOST_CHANNELS:
            if insist:
                raise InputError(
                    f"the spatial separator needs 2 to {_MOST_CHANNELS} channels, and this has "
                    f"{mixture.channels}; leave out --separator"
                )
            raise Unsuitable(f"the mixture has {mixture.channels} channel(s)")
        if self.solos and self.source_count > mixture.channels and not insist:
            raise Unsuitable("there are more sources than channels")  # and timbre does better
        stretches = suitability.telling_stretches(mixture)
        if not stretches:
            raise Unsuitable("the channels hold only one sound between them")
        if insist:
            return self
        objection, probed = suitability.examine(mixture, stretches, threads)
        if objection:
            raise Unsuitable(objection)
        return replace(self, probed=probed)

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        from neurosep.spatial import tracking

        blocks = tracking.follow(mixture, self.source_count, self.seed, threads, self.probed)
        if not self.solos:
            return blocks

        from neurosep.dsp.segments import cut, join
        from neurosep.dsp.spectrogram import Analysis
        from neurosep.nmf import exemplars

        analysis = Analysis(mixture.rate, *self.window(mixture.rate))
        solos = exemplars.of_solos(self.solos.values(), analysis, self.seed, threads)
        return join(exemplars.in_order_of_solos(cut(blocks, spans), solos, analysis), spans)
