"""Provide the base class of the separators that tell sources apart by their positions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from neurosep.separators.solos import TakesSolos
from neurosep.separators.unmixer import Unmixer

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.dsp.segments import Span
    from neurosep.spatial.directions import Direction


class ByPlace(TakesSolos, Unmixer):
    """A ByPlace separator counts the sources itself, and uses solos only to name its outputs."""

    @property
    def found(self) -> list[Direction]:
        """Return the direction of each source, or an empty list before `suited_to` has run."""
        raise NotImplementedError

    @property
    def source_count(self) -> int:
        """Return the number of directions found, or the usual count if none has been found."""
        return len(self.found) or super().source_count

    @property
    def source_names(self) -> list[str]:
        """Return the names of the solos, followed by names for the sources that have no solo.

        If several sources have no solo, each keeps a numbered name of its own, so that no source is
        lost by being merged into "the rest".
        """
        unnamed = range(len(self.solos) + 1, self.source_count + 1)
        if self.solos and len(unnamed) == 1:
            return super().source_names
        return [*self.solos, *(f"source_{number}" for number in unnamed)]

    @property
    def directions(self) -> dict[str, dict[str, list[float]]]:
        """Return each source's delay in ms and level in dB at each channel, by its name."""
        if self.solos or not self.found:  # Solos are matched to the outputs only later.
            return {}
        return {
            name: {
                "delays_ms": (1000 * (direction.delays - direction.delays.min())).round(2).tolist(),
                "levels_db": direction.levels_db.round(1).tolist(),
            }
            for name, direction in zip(self.source_names, self.found, strict=True)
        }

    def named(
        self, blocks: Iterable[Floats], rate: int, spans: Sequence[Span], threads: int
    ) -> Iterable[Floats]:
        """Reorder the sources of consecutive (sources, samples, channels) blocks by solo.

        The first source then matches the first solo, and so on. Without solos, the blocks are
        returned as they are.
        """
        if not self.solos:
            return blocks

        from neurosep.dsp.segments import cut, join
        from neurosep.dsp.spectrogram import Analysis
        from neurosep.nmf import exemplars

        analysis = Analysis(rate, *self.window(rate))
        solos = exemplars.of_solos(self.solos.values(), analysis, self.seed, threads)
        return join(exemplars.in_order_of_solos(cut(blocks, spans), solos, analysis), spans)
