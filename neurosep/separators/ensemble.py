"""Separate the instruments of a stereo mix by their pan positions."""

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
from neurosep.wording import counted

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span
    from neurosep.spatial.directions import Direction
    from neurosep.spatial.places import Places


@dataclass(frozen=True)
class Ensemble(ByPlace):
    """The ensemble separator offers one candidate for each pan position in stereo music."""

    name = "ensemble"

    places: Places | None = None

    @property
    def found(self) -> list[Direction]:
        """Return the direction of each pan position that `suited_to` has found."""
        return self.places.directions if self.places else []

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Return this separator with the pan positions of the mixture's sources.

        Raise Unsuitable unless the mixture is stereo music whose sources are clearly panned apart.
        With `insist`, the mixture need not be music and the panning need not be clear.
        """
        from neurosep.spatial import places, suitability

        if mixture.channels != 2:
            if insist:
                raise InputError(
                    "The ensemble separator needs 2 channels, but this mixture has "
                    f"{mixture.channels}. Leave out ",
                    Parameter("separator"),
                    " to have a suitable one chosen.",
                )
            raise Unsuitable(f"the mixture has {counted(mixture.channels, 'channel')}")
        stretches = suitability.telling_stretches(mixture)
        if not stretches:
            raise Unsuitable("the channels all carry the same sound, or are silent")
        if not (insist or suitability.is_music(mixture, stretches)):
            raise Unsuitable("the mixture is not music")
        found = places.find(places.histogram_of(mixture, threads), self.sources)
        if len(found.angles) < max(2, self.sources or 0, len(self.solos)):
            raise Unsuitable("the sources seem to share a stereo position")
        if not (insist or found.are_clear):
            raise Unsuitable("the sources are not clearly panned apart")
        checked = super().suited_to(mixture, insist, threads)
        return replace(checked, sources=self.sources, places=found)

    def rivals(self, attended: int) -> list[Separator]:
        """Return the alternatives to try if the side information fits the target badly.

        The first is NMF. Unless the user gave the number of sources, two more follow: one further
        position, as two may have merged, and NMF within the likeliest position, as two instruments
        may share it. With solos there are no alternatives.
        """
        if self.solos:
            return []
        further = replace(self, sources=self.source_count + 1, places=None)
        within = WithinOnePlace(seed=self.seed, ensemble=self, place=attended)
        return [NMF(self.sources, self.seed), *([] if self.sources else [further, within])]

    def unmix(self, mixture: AudioStream, spans: Sequence[Span], threads: int) -> Iterable[Floats]:
        """Return the panned sources as consecutive (sources, samples, channels) blocks."""
        from neurosep.dsp.offsets import SOURCES_OWN, without_offset
        from neurosep.dsp.segments import cut, join, share_threads
        from neurosep.seeds import Stage, random_stream
        from neurosep.spatial import panned
        from neurosep.threads import in_order

        def separate(part: tuple[Span, Floats]) -> Floats:
            assert self.places
            span, audio = part
            rng = random_stream(self.seed, Stage.FIT, span.number)
            # A small DC offset belongs to the instruments, and was panned with them.
            return panned.unmix(without_offset(audio, SOURCES_OWN), mixture.rate, self.places, rng)

        parts = zip(spans, cut(mixture.blocks(), spans), strict=True)
        blocks = join(in_order(separate, parts, share_threads(threads, len(spans))[0]), spans)
        return self.named(blocks, mixture.rate, spans, threads)


@dataclass(frozen=True)
class WithinOnePlace(NMF):
    """A WithinOnePlace separator runs NMF on the sound from one pan position of an ensemble.

    It runs only as an alternative that `Ensemble.rivals` proposes.
    """

    name = Ensemble.name

    ensemble: Ensemble = field(default_factory=Ensemble, repr=False)
    place: int = 0

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Yield each span's NMF candidates, with the audio of the position that was fitted."""
        from neurosep.dsp.segments import cut

        # This holds the blocks that NMF has read, until each is paired with its segment.
        fitted = deque["Floats"]()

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
        """Render the stems from the audio of the one position, in place of the mixture."""
        fits, image = segment.fit
        return super().render(Segment(segment.candidates, fits), image, choice, threads)
