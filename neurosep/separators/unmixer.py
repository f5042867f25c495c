"""The simplest kind of separator, which only has to give its sources as audio."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from neurosep.separators.interface import Rendered, Segment, Separator

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span


class Unmixer(Separator):
    """A separator whose candidates are whole sources, which it has as audio."""

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        """Consecutive float32 (sources, samples, channels) blocks, of any lengths.

        These are `source_names` as the microphones hear them. They need not add up to the mixture.
        """
        raise NotImplementedError

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.separators import whole

        blocks = self.unmix(mixture, spans, threads)
        _, hop = self.window(mixture.rate)
        return whole.offer(blocks, self.source_names, spans, mixture.rate, hop)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        from neurosep.separators import whole

        return whole.render(segment, audio, choice)
