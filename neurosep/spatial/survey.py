"""A first pass through a recording: who is there in each stretch, and where, and who moves."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream, pieces
from neurosep.spatial import counting, directions, movement, paths, unmixing
from neurosep.spatial.directions import Direction
from neurosep.spatial.onsets import Onsets
from neurosep.spatial.unmixing import PROBE_RATE, Made, Probes
from neurosep.threads import in_order

FADE_SECONDS = 0.05  # at a move
_STRETCH_SECONDS = 50  # enough frames for a window of a second or two
_OVERLAP_SECONDS = 4
_COUNT_CHANGE = 1.5  # the cost, in nats, of someone's joining or leaving
# The drift past which talkers are followed. Four clusters take up most of a turn, and leave less.
_DRIFT, _DRIFT_OF_FOUR = 0.04, 0.015
_ELSEWHERE = 1.5  # the squared distance past which a direction is someone else's
_FAINT = 0.01  # of the loudest stretch's power


class Stretch(NamedTuple):
    samples: range
    directions: list[Direction]  # of those who are heard in it
    is_turning: bool
    power: float
    probes: Made


class Survey(NamedTuple):
    stretches: list[Stretch]
    directions: list[Direction]  # where each source is first heard, from the first channel's side
    is_music: bool


class _Heard(NamedTuple):
    """A stretch by itself, before its neighbours have had a say in its count."""

    log_probabilities: Floats  # of each count
    stretches: list[Stretch]  # for each count that was tried


def survey(
    mixture: AudioStream,
    sources: int | None,
    is_music: bool,
    probed: Mapping[range, Made],
    threads: int,
) -> Survey:
    """Unless `sources` is given, they are counted. `probed` is what is known of some stretches.

    In music, each note would pass for a talker and each tune for a turn, so neither is looked for.
    """
    if is_music:
        sources = sources or 2
    heard: dict[range, _Heard] = {}

    def stretches_between(moves: Sequence[int]) -> list[Stretch]:
        extents = lay_out(mixture, moves)
        new = [extent for extent in extents if extent not in heard]
        workers = min(threads, len(new), 2) or 1

        def listen(part: tuple[range, Floats]) -> _Heard:
            extent, audio = part
            probes = Probes(audio, mixture.rate, probed.get(extent))
            power = float(np.square(audio[::8], dtype=float).mean())
            return _listen(
                Stretch(extent, [], False, power, probes.made), probes, sources, is_music
            )

        parts = zip(new, pieces(mixture, new), strict=True)
        heard.update(zip(new, in_order(listen, parts, workers), strict=True))
        scores = np.array([heard[extent].log_probabilities for extent in extents])
        counts = paths.best(scores, _COUNT_CHANGE)
        return [heard[extent].stretches[n] for extent, n in zip(extents, counts, strict=True)]

    stretches = stretches_between([])
    moves = []
    # Two talkers who move at one blow look like more talkers, or like a turn.
    if not is_music and any(each.is_turning or len(each.directions) > 2 for each in stretches):
        moves = _find_moves(mixture, threads)
        while (kept := _between_still(moves, stretches_between(moves))) != moves:
            moves = kept
        stretches = stretches_between(moves)
    first_heard = _sources_of(stretches, moves, sources or counting.MOST_TALKERS)
    first_heard.sort(key=lambda direction: direction.laterality)
    return Survey(stretches, first_heard, is_music)


def lay_out(mixture: AudioStream, moves: Sequence[int] = ()) -> list[range]:
    """Overlapping stretches, in samples, none of which reaches far past a move."""
    fade = round(FADE_SECONDS * mixture.rate)
    length = _STRETCH_SECONDS * mixture.rate
    return [
        stretch
        for start, stop in pairwise([0, *moves, mixture.samples - fade])
        for stretch in _overlapping(
            range(start, stop + fade), length, _OVERLAP_SECONDS * mixture.rate
        )
    ]


def _listen(stretch: Stretch, probes: Probes, sources: int | None, is_music: bool) -> _Heard:
    if probes.dimensions < 2:  # silence, or one source alone
        alone = [directions.of_image(probes.slow, PROBE_RATE)] * (sources or 1)
        scores = np.where(np.arange(1 if sources else counting.MOST_TALKERS), -np.inf, 0)
        return _Heard(scores, [stretch._replace(directions=alone)])
    if sources:
        scores, tried = np.zeros(1), [Onsets(probes.slow, probes.dimensions).clustered(sources)]
    else:
        scores, tried = counting.count(probes, threads=1)
    likeliest = tried[scores.argmax()]
    most_drift = _DRIFT_OF_FOUR if len(likeliest.directions) == 4 else _DRIFT
    if likeliest.drift < most_drift or (sources or 2) > 2 or is_music:
        return _Heard(scores, [stretch._replace(directions=each.directions) for each in tried])

    probe, images = unmixing.followed(probes.slow)
    if probe.same and not sources:
        images = probes.slow[None]
    found = [directions.of_image(image, PROBE_RATE) for image in images]
    turning = stretch._replace(directions=found, is_turning=True)
    return _Heard(np.zeros_like(scores), [turning] * len(scores))


def _find_moves(mixture: AudioStream, threads: int) -> list[int]:
    """The samples at which a head turns at one blow, or the sources move."""
    margin = movement.MARGIN_SECONDS * mixture.rate
    scans = _overlapping(range(mixture.samples), _STRETCH_SECONDS * mixture.rate, 4 * margin)

    def scan(audio: Floats) -> list[float]:
        return movement.moves(audio, mixture.rate)

    found = in_order(scan, pieces(mixture, scans), min(threads, 2))
    moves: list[int] = []
    for extent, times in zip(scans, found, strict=True):
        # Near a scan's edge, a move that lies beyond it can show. The next scan sees it whole.
        low = extent.start + 1.5 * margin * (extent is not scans[0])
        high = extent.stop - 1.5 * margin * (extent is not scans[-1])
        for sample in (extent.start + round(time * mixture.rate) for time in times):
            if low <= sample < high and sample > max(moves, default=0) + margin / 2:
                moves.append(sample)
    return moves


def _between_still(moves: list[int], stretches: list[Stretch]) -> list[int]:
    """Those with several still talkers on each side. Others are part of a turn, or a new voice."""
    return [
        after.samples.start
        for before, after in pairwise(stretches)
        if after.samples.start in moves
        and all(len(each.directions) > 1 and not each.is_turning for each in (before, after))
    ]


def _sources_of(stretches: list[Stretch], moves: list[int], most: int) -> list[Direction]:
    """Where each is first heard. While nobody moves, a new direction is a new talker."""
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
    """Equal parts of about this length, in samples."""
    count = max(1, int((len(whole) - overlap) / (length - overlap) + 0.65))
    starts = np.linspace(whole.start, whole.stop - overlap, count + 1).round().astype(int)
    return [range(start, stop + overlap) for start, stop in pairwise(starts.tolist())]
