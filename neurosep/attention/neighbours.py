"""A segment's sums with the side, second by second, and those that it borrows from around it."""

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
    candidates: Candidates
    side: Floats  # (rows, frames)
    seconds: Ints  # of the recording, in which its own frames lie
    sums: list[CrossProducts]  # for each set, and in that for each second


class Neighbourhood(NamedTuple):
    here: SegmentSums
    segments: Sequence[SegmentSums]  # within reach, and this one among them

    def total(self, number: int, first: float, stop: float) -> CrossProducts:
        """The sums from one second up to another, in terms of this segment's set of that number."""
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
    """One for each segment, with no more than that in memory."""
    window = deque[SegmentSums]()
    index = 0  # in the window, of the next segment to be given out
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
