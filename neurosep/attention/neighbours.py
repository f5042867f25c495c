"""Sum each segment's products with the side information, and pool them with its neighbours'."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.attention.candidates import Candidates
from neurosep.attention.groups import CrossProducts, cross_products
from neurosep.attention.side import Side
from neurosep.decoding.response import Response


class SegmentSums(NamedTuple):
    """SegmentSums holds one segment's cross products with the side, second by second."""

    candidates: Candidates
    side: Floats  # (rows, frames)
    seconds: Ints  # the seconds of the recording in which the segment's own frames lie
    sums: list[CrossProducts]  # one for each candidate set, with a first axis for the seconds


class Neighbourhood(NamedTuple):
    """A Neighbourhood holds a segment and the nearby segments whose evidence counts for it."""

    here: SegmentSums
    segments: Sequence[SegmentSums]  # all the segments within reach, including `here`

    def total(self, number: int, first: float, stop: float) -> CrossProducts:
        """Add up the neighbourhood's sums from second `first` up to, but not including, `stop`.

        The result is in terms of the candidates in this segment's set with index `number`.
        """
        ours = self.here.candidates.sets[number]
        total = self.here.sums[number].total(slice(0))
        for segment in self.segments:
            wanted = (first <= segment.seconds) & (segment.seconds < stop)
            if not wanted.any():
                continue
            sums = segment.sums[number].total(wanted)
            if segment is not self.here:
                sums = sums.mapped(ours.shares_of(segment.candidates.sets[number]))
            total = total.plus(sums)
        return total


def neighbourhoods(
    segments: Iterable[Candidates], side: Side, shape: Response
) -> Iterator[Neighbourhood]:
    """Yield each segment's neighbourhood, holding only one neighbourhood in memory at a time."""
    window = deque[SegmentSums]()
    index = 0  # the position in the window of the next segment to yield
    for segment in segments:
        reach = segment.sets[0].reach
        window.append(_compare(segment, side, shape))
        if len(window) > 2 * reach + 1:
            window.popleft()
            index -= 1
        if len(window) - index > reach:
            yield Neighbourhood(window[index], list(window))
            index += 1
    for last in range(index, len(window)):
        yield Neighbourhood(window[last], list(window)[max(0, last - reach) :])


def _compare(candidates: Candidates, side: Side, shape: Response) -> SegmentSums:
    own = candidates.span.own
    seconds, firsts = np.unique(candidates.times[own].astype(int), return_index=True)
    borders = np.r_[own.start + firsts, own.stop]
    rows = side.at(candidates.times)
    energies = [each.energies for each in candidates.sets]
    sums = cross_products(rows, energies, borders, candidates.frame_rate, shape)
    return SegmentSums(candidates, rows, seconds, sums)
