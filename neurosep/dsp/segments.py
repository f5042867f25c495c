"""Cut a recording into overlapping segments, and crossfade their outputs back together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.offsets import without_offset
from neurosep.threads import in_order

Result = TypeVar("Result")

# A model of fixed size describes about 20 s of music well. The overlap links each fit to the next.
STEP_SECONDS, OVERLAP_SECONDS = 20, 5
BLOCK = 2**18  # samples that are read at once
_MOST_SEGMENTS_AT_ONCE = 4  # Each segment holds several copies of its spectrogram in memory.


class AudioStream(NamedTuple):
    """An AudioStream gives repeatable access to a recording of any length, one block at a time."""

    # Each call reads (samples, channels) blocks from the start.
    blocks: Callable[[], Iterator[Floats]]
    rate: int
    samples: int
    channels: int

    @classmethod
    def from_array(cls, audio: Floats, rate: int) -> Self:
        """Wrap (samples, channels) audio at `rate` Hz that is already in memory."""
        starts = range(0, len(audio), BLOCK)
        return cls(lambda: (audio[start : start + BLOCK] for start in starts), rate, *audio.shape)

    @property
    def duration(self) -> float:
        """The length of the recording, in seconds."""
        return self.samples / self.rate


class Span(NamedTuple):
    """A Span says where one segment lies in the recording, and which frames belong to it."""

    number: int
    start: int  # in samples, and a whole number of hops
    stop: int
    own: slice  # the frames that belong to this segment, and not to an overlapping neighbour
    core: slice  # the same frames to within about one, but with an equal number in every segment


def lay_out(mixture: AudioStream, hop: int) -> list[Span]:
    """Divide a recording into overlapping segments whose lengths are equal to within a hop.

    `hop` is in samples. A short recording is a single segment.
    """
    frames, overlap = mixture.samples // hop + 1, round(OVERLAP_SECONDS * mixture.rate / hop)
    count = max(1, round((mixture.duration - OVERLAP_SECONDS) / STEP_SECONDS))
    if count == 1:
        return [Span(0, 0, mixture.samples, slice(0, frames), slice(0, frames))]
    starts = np.linspace(0, frames - overlap, count + 1).astype(int)
    borders = [0, *(starts[1:-1] + overlap // 2), frames]
    core = slice(overlap // 2, overlap // 2 + int(np.diff(starts).min()))
    return [
        Span(
            number,
            int(start * hop),
            int(min((starts[number + 1] + overlap) * hop - 1, mixture.samples)),
            slice(int(borders[number] - start), int(borders[number + 1] - start)),
            core,
        )
        for number, start in enumerate(starts[:-1])
    ]


def share_threads(threads: int, segments: int) -> tuple[int, int]:
    """Return how many segments to process at once, and how many threads each segment gets."""
    workers = min(threads, segments, _MOST_SEGMENTS_AT_ONCE)
    return workers, threads // workers


def cut(blocks: Iterable[Floats], spans: Sequence[Span | range]) -> Iterator[Floats]:
    """Yield each span's samples, in one pass through consecutive (…, samples, channels) blocks."""
    unread = iter(blocks)
    held: list[Floats] = []
    end = 0  # the number of samples read so far
    for span in spans:
        while end < span.stop:
            held.append(next(unread))
            end += held[-1].shape[-2]
            if end <= span.start:
                held.clear()
        audio = np.concatenate(held, axis=-2) if len(held) > 1 else held[0]
        held = [audio[..., span.start - end :, :]]
        yield held[0][..., : span.stop - span.start, :]


def pieces(mixture: AudioStream, spans: Sequence[Span | range]) -> Iterator[Floats]:
    """Yield each span's (samples, channels) audio for a separator, without any DC offset."""
    return map(without_offset, cut(mixture.blocks(), spans))


def each_segment(
    work: Callable[[Span, Floats, int], Result],
    mixture: AudioStream,
    spans: Sequence[Span],
    threads: int,
) -> Iterator[Result]:
    """Run `work` on the segments in parallel, and yield the results in order.

    `work` receives the span, its (samples, channels) audio, and the number of threads it may use.
    """
    workers, threads_each = share_threads(threads, len(spans))
    parts = zip(spans, pieces(mixture, spans), strict=True)
    return in_order(lambda part: work(part[0], part[1], threads_each), parts, workers)


class Crossfade:
    """A Crossfade joins overlapping (stems, samples, channels) outputs into consecutive blocks."""

    def __init__(self, spans: Sequence[Span | range]) -> None:
        starts = [span.start for span in spans]
        self._lengths = iter(np.diff([*starts, spans[-1].stop]))
        self._tail: Floats | None = None

    def next_block(self, part: Floats) -> Floats:
        """Fade in the next segment's output, and return it up to the following segment's start.

        `part` is modified in place.
        """
        if self._tail is not None:
            overlap = self._tail.shape[1]
            fade_out = np.cos(np.linspace(0, np.pi / 2, overlap, dtype=np.float32)) ** 2
            part[:, :overlap] += fade_out[:, None] * (self._tail - part[:, :overlap])
        length = next(self._lengths)
        self._tail = part[:, length:]
        return part[:, :length]


def join(parts: Iterable[Floats], spans: Sequence[Span | range]) -> Iterator[Floats]:
    """Crossfade the spans' (stems, samples, channels) outputs, and yield consecutive blocks."""
    return map(Crossfade(spans).next_block, parts)
