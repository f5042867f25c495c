"""Make a first pass through a recording, to count and locate the sources and to find any moves."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream, pieces
from neurosep.spatial import counting, directions, movement, paths, unmixing
from neurosep.spatial.directions import Direction
from neurosep.spatial.onsets import Clusters, Onsets
from neurosep.spatial.unmixing import PROBE_RATE, Made, Probes
from neurosep.threads import in_order

FADE_SECONDS = 0.05  # the length of the crossfade at a move
_STRETCH_SECONDS = 50  # This gives enough frames for a window of a second or two.
_OVERLAP_SECONDS = 4  # The outputs of two stretches are matched in this overlap.
_COUNT_CHANGE = 1.5  # the penalty, in nats, for a talker joining or leaving
# If the clusters drift more than this, the head is taken to be turning. Four clusters have the
# lower limit.
_DRIFT, _DRIFT_OF_FOUR = 0.04, 0.015
# In a shorter stretch, two moving talkers cannot be told from three still ones.
_BRIEF_SECONDS = 15
_ELSEWHERE = 1.5  # Beyond this squared distance, a direction belongs to another talker.
_MOST_WORKERS = 4  # Each worker holds a whole stretch in memory.
_FAINT = 0.01  # as a share of the loudest stretch's power


class Stretch(NamedTuple):
    """A Stretch holds what the survey found in one piece of the recording."""

    samples: range
    directions: list[Direction]  # one for each source that is heard in the stretch
    is_turning: bool
    power: float
    probes: Made
    other_counts: Sequence[int] = ()  # numbers of talkers that the audio does not rule out


class Survey(NamedTuple):
    """A Survey holds a recording's stretches, and the sources that were found in them."""

    stretches: list[Stretch]
    # Each source has the direction in which it is first heard. The source nearest to the first
    # channel comes first.
    directions: list[Direction]
    is_music: bool

    @property
    def other_counts(self) -> list[int]:
        """The numbers of talkers that the audio does not rule out, besides the number found."""
        counts = {count for stretch in self.stretches for count in stretch.other_counts}
        return sorted(counts - {len(self.directions)})


class _Census:
    """A _Census counts the talkers in any stretches of a recording, analysing each only once."""

    def __init__(
        self,
        mixture: AudioStream,
        sources: int | None,
        may_turn: bool,
        probed: Mapping[range, Made],
        threads: int,
    ) -> None:
        self._mixture = mixture
        self._sources = sources
        self._may_turn = may_turn
        self._probed = probed
        self._workers = min(threads, _MOST_WORKERS)
        self._heard: dict[range, tuple[Floats, list[Stretch]]] = {}

    def stretches(self, extents: list[range]) -> list[Stretch]:
        """Analyse these ranges of samples, and smooth the counts across neighbouring stretches."""
        new = [extent for extent in extents if extent not in self._heard]
        parts = zip(new, pieces(self._mixture, new), strict=True)
        self._heard.update(zip(new, in_order(self._hear, parts, self._workers), strict=True))
        scores, by_count = zip(*(self._heard[extent] for extent in extents), strict=True)
        counts = paths.best(np.array(scores), _COUNT_CHANGE)
        return [each[count] for each, count in zip(by_count, counts, strict=True)]

    def between_moves(self, may_move: bool) -> tuple[list[Stretch], list[int]]:
        """Return the stretches, split at any sudden moves, and the samples at which those occur."""
        mixture = self._mixture
        stretches = self.stretches(lay_out(mixture))
        moves: list[int] = []
        # Two talkers who move suddenly look like more talkers, or like a turning head.
        if may_move and any(each.is_turning or len(each.directions) > 2 for each in stretches):
            found = _find_moves(mixture, self._workers)
            while moves != found:
                moves = found
                stretches = self.stretches(lay_out(mixture, moves))
                found = _between_still(moves, stretches, mixture.rate)
        return stretches, moves

    def followed(self, stretches: list[Stretch]) -> list[Stretch]:
        """Fill in the directions of the one or two talkers in each stretch where the head turns."""
        extents = [stretch.samples for stretch in stretches if stretch.is_turning]
        each = in_order(self._follow, pieces(self._mixture, extents), self._workers)
        return [x._replace(directions=next(each)) if x.is_turning else x for x in stretches]

    def _hear(self, part: tuple[range, Floats]) -> tuple[Floats, list[Stretch]]:
        """Return each count's log-probability, and a Stretch for each count that was tried."""
        extent, audio = part
        probes = Probes(audio, self._mixture.rate, self._probed.get(extent))
        power = float(np.mean(np.square(audio[::8], dtype=float)))
        stretch = Stretch(extent, [], False, power, probes.made)
        only_the_first = np.array([0.0] + [-np.inf] * (counting.MOST_TALKERS - 1))
        if probes.dimensions < 2:  # silence, or one source alone
            alone = [directions.of_image(probes.slow, PROBE_RATE)] * (self._sources or 1)
            return only_the_first, [stretch._replace(directions=alone)]
        if self._sources:
            scores = only_the_first
            tried = [Onsets(probes.slow, probes.dimensions).clustered(self._sources)]
        else:
            scores, tried = counting.count(probes)
        if self._may_turn and _is_turning(tried[: scores.argmax() + 1]):
            return np.zeros_like(scores), [stretch._replace(is_turning=True)] * len(scores)
        if not self._sources:
            stretch = stretch._replace(other_counts=counting.left_open(scores, tried, probes))
        return scores, [stretch._replace(directions=each.directions) for each in tried]

    def _follow(self, audio: Floats) -> list[Direction]:
        slow = Probes(audio, self._mixture.rate).slow
        probe, images = unmixing.followed(slow)
        is_alone = probe.same and not self._sources
        return [directions.of_image(x, PROBE_RATE) for x in ([slow] if is_alone else images)]


def survey(
    mixture: AudioStream,
    sources: int | None,
    is_music: bool,
    probed: Mapping[range, Made],
    threads: int,
) -> Survey:
    """Divide a recording into stretches, and count and locate the sources in each.

    The sources are counted unless `sources` gives their number. `probed` holds the trial unmixings
    that have already been made for some stretches.

    Music is neither counted nor checked for movement, because each note would be mistaken for a
    talker and each tune for a turning head.
    """
    if is_music:
        sources = sources or 2
    census = _Census(mixture, sources, not is_music and (sources or 2) == 2, probed, threads)
    stretches, moves = census.between_moves(may_move=not is_music)
    stretches = census.followed(stretches)
    first_heard = _sources_of(stretches, moves, sources or counting.MOST_TALKERS)
    first_heard.sort(key=lambda direction: direction.laterality)
    return Survey(stretches, first_heard, is_music)


def latest(mixture: AudioStream, sources: int | None, probed: Mapping[range, Made]) -> Stretch:
    """Survey a conversation, and return its last stretch.

    If the head is turning in that stretch, the stretch has no directions.
    """
    census = _Census(mixture, sources, (sources or 2) == 2, probed, threads=1)
    stretches, _ = census.between_moves(may_move=True)
    return stretches[-1]


def lay_out(mixture: AudioStream, moves: Sequence[int] = ()) -> list[range]:
    """Return overlapping ranges of samples, none of which reaches far past one of the `moves`."""
    fade = round(FADE_SECONDS * mixture.rate)
    length = _STRETCH_SECONDS * mixture.rate
    return [
        stretch
        for start, stop in pairwise([0, *moves, mixture.samples - fade])
        for stretch in _overlapping(
            range(start, stop + fade), length, _OVERLAP_SECONDS * mixture.rate
        )
    ]


def _is_turning(clusters: list[Clusters]) -> bool:
    """Say whether the head is turning, from the drift in what the clusters leave unexplained.

    The last item of `clusters` has as many clusters as there were talkers counted.
    """
    counted = clusters[-1]
    if len(counted.directions) < 4 or len(clusters) == 1:
        return counted.drift > _DRIFT
    # Four clusters can absorb a whole turn of the head. They are then active two at a time, unlike
    # people who take turns to speak.
    return counted.drift > _DRIFT_OF_FOUR or (clusters[1].drift > _DRIFT and counted.unison > 0)


def _find_moves(mixture: AudioStream, threads: int) -> list[int]:
    """Return the samples at which a head turns suddenly or the sources move."""
    margin = movement.MARGIN_SECONDS * mixture.rate
    scans = _overlapping(range(mixture.samples), _STRETCH_SECONDS * mixture.rate, 4 * margin)

    def scan(audio: Floats) -> list[float]:
        return movement.moves(audio, mixture.rate)

    found = in_order(scan, pieces(mixture, scans), min(threads, 2))
    moves: list[int] = []
    for extent, times in zip(scans, found, strict=True):
        # A move just beyond a scan's edge can show up inside the scan. The next scan sees it
        # properly.
        low = extent.start + 1.5 * margin * (extent is not scans[0])
        high = extent.stop - 1.5 * margin * (extent is not scans[-1])
        for sample in (extent.start + round(time * mixture.rate) for time in times):
            if low <= sample < high and sample > max(moves, default=0) + margin / 2:
                moves.append(sample)
    return moves


def _between_still(moves: list[int], stretches: list[Stretch], rate: int) -> list[int]:
    """Keep the moves that have two or more still talkers both before and after them.

    Any other move is part of a continuous turn, or is a new voice joining in.
    """

    def is_still(stretch: Stretch) -> bool:
        count = len(stretch.directions)
        is_brief = len(stretch.samples) < _BRIEF_SECONDS * rate
        return not stretch.is_turning and (count == 2 or (count > 2 and not is_brief))

    return [
        after.samples.start
        for before, after in pairwise(stretches)
        if after.samples.start in moves and is_still(before) and is_still(after)
    ]


def _sources_of(stretches: list[Stretch], moves: list[int], most: int) -> list[Direction]:
    """Return the direction in which each source is first heard.

    While nobody moves, a new direction counts as a new talker.
    """
    loudest = max(stretch.power for stretch in stretches)
    heard = [stretch for stretch in stretches if stretch.power >= _FAINT * loudest]
    first, latest = list(heard[0].directions), list(heard[0].directions)
    for before, stretch in pairwise(heard):
        have_moved = before.is_turning or stretch.is_turning or stretch.samples.start in moves
        distances = directions.distances(stretch.directions, latest)
        nearest = dict(zip(*linear_sum_assignment(distances), strict=True))
        for number, direction in enumerate(stretch.directions):
            source = nearest.get(number)
            if source is not None and (have_moved or distances[number, source] < _ELSEWHERE):
                latest[source] = direction
            elif len(first) < most:
                first.append(direction)
                latest.append(direction)
    return first


def _overlapping(whole: range, length: int, overlap: int) -> list[range]:
    """Split a range into equal, overlapping parts of about `length` samples."""
    count = max(1, int((len(whole) - overlap) / (length - overlap) + 0.65))
    starts = np.linspace(whole.start, whole.stop - overlap, count + 1).round().astype(int)
    return [range(start, stop + overlap) for start, stop in pairwise(starts.tolist())]
