"""Provide the simplest kind of separator, which only has to return its sources as audio."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from neurosep.separators.interface import Rendered, Segment, Separator

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span


class Unmixer(Separator):
    """An Unmixer is a separator whose candidates are whole sources, which it makes as audio.

    A subclass only has to implement `unmix`.
    """

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        """Return consecutive float32 (sources, samples, channels) blocks, of any lengths.

        The blocks hold the sources as the microphones pick them up, in the order of `source_names`.
        The sources need not add up to the mixture.
        """
        raise NotImplementedError

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Unmix the mixture, and yield each span's sources as a segment of candidates."""
        from neurosep.separators import whole

        blocks = self.unmix(mixture, spans, threads)
        _, hop = self.window(mixture.rate)
        return whole.offer(blocks, self.source_names, spans, mixture.rate, hop)

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """Mix the segment's sources into the target, by the probability of attending each."""
        from neurosep.separators import whole

        return whole.render(segment, audio, choice)
