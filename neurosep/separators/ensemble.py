"""The ensemble separator: the candidates are the instruments of a stereo mix, by their pans."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Self

from neurosep.errors import InputError, Parameter
from neurosep.separators.by_place import ByPlace
from neurosep.separators.interface import Rendered, Segment, Separator, Unsuitable
from neurosep.separators.nmf import NMF

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.directions import Direction
    from neurosep.spatial.places import Places


@dataclass(frozen=True)
class Ensemble(ByPlace):
    name = "ensemble"

    places: Places | None = None

    @property
    def found(self) -> list[Direction]:
        return self.places.directions if self.places else []

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        from neurosep.spatial import places, suitability

        if mixture.channels != 2:
            if insist:
                raise InputError(
                    f"the ensemble separator needs 2 channels, and this has {mixture.channels}; "
                    "leave out ",
                    Parameter("separator"),
                )
            raise Unsuitable(f"the mixture has {mixture.channels} channel(s)")
        stretches = suitability.telling_stretches(mixture)
        if not stretches:
            raise Unsuitable("the channels hold only one sound between them")
        if not (insist or suitability.is_music(mixture, stretches)):
            raise Unsuitable("the mixture is not music")
        found = places.find(places.histogram_of(mixture, threads), self.sources)
        if len(found.angles) < max(2, self.sources or 0, len(self.solos)):
            raise Unsuitable("the sources seem to share a place")
        if not (insist or found.are_clear):
            raise Unsuitable("the sources were not plainly panned")
        checked = super().suited_to(mixture, insist, threads)
        return replace(checked, sources=self.sources, places=found)

    def rivals(self, attended: int) -> list[Separator]:
        """Two places may have run together, or two instruments may have been put in one."""
        if self.solos:
            return []
        further = replace(self, sources=self.source_count + 1, places=None)
        within = WithinOnePlace(seed=self.seed, ensemble=self, place=attended)
        return [NMF(self.sources, self.seed), *([] if self.sources else [further, within])]

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        from neurosep.dsp.offsets import SOURCES_OWN, without_offset
        from neurosep.dsp.segments import cut, join, share_threads
        from neurosep.seeds import Stage, random_stream
        from neurosep.spatial import panned
        from neurosep.threads import in_order

        def separate(part: tuple[Span, Floats]) -> Floats:
            assert self.places
            span, audio = part
            rng = random_stream(self.seed, Stage.FIT, span.number)
            # A small offset is the instruments' own, and was panned with them.
            return panned.unmix(without_offset(audio, SOURCES_OWN), mixture.rate, self.places, rng)

        parts = zip(spans, cut(mixture.blocks(), spans), strict=True)
        blocks = join(in_order(separate, parts, share_threads(threads, len(spans))[0]), spans)
        return self.named(blocks, mixture.rate, spans, threads)


@dataclass(frozen=True)
class WithinOnePlace(NMF):
    """NMF on the sound from one of an ensemble's places. It only ever runs as a rival."""

    name = Ensemble.name

    ensemble: Ensemble = field(default_factory=Ensemble, repr=False)
    place: int = 0

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        from neurosep.dsp.segments import cut

        fitted = deque["Floats"]()  # the blocks that NMF has read, until they join its segments

        def blocks() -> Iterator[Floats]:
            for images in self.ensemble.unmix(mixture, spans, threads):
                fitted.append(images[self.place].copy())
                yield fitted[-1]

        segments = super().propose(mixture._replace(blocks=blocks), spans, threads)
        images = cut((fitted.popleft() for _ in count()), spans)
        for (candidates, fits), image in zip(segments, images, strict=True):
            yield Segment(candidates, (fits, image))

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        fits, image = segment.fit
        return super().render(Segment(segment.candidates, fits), image, choice, threads)
