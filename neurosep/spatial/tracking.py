"""Sources through a recording of any length, each on the same output from start to end.

The recording is unmixed in stretches within which nobody moves. A stretch's outputs are put in the
order of the one before, by the sound that the two share, and then checked by their voices.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats, Ints, divided
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, cut, join
from neurosep.spatial import movement, voices
from neurosep.spatial.unmixing import Probes, unmix
from neurosep.threads import in_order

_STRETCH_SECONDS = 50  # enough frames for a window of a second or two
_OVERLAP_SECONDS = 4
_FADE_SECONDS = 0.05  # at a move
_SAME_SOUND = 0.5  # the cosine at which outputs of two stretches are surely one source
_SAMPLES_AT_ONCE = 2**24  # of all stretches' images together, which bounds the memory


def follow(
    mixture: AudioStream, sources: int, seed: int, threads: int, probed: Mapping[range, Probes]
) -> Iterator[Floats]:
    """Consecutive (sources, samples, channels) blocks: each source as the microphones hear it.

    `probed` has what is already known of some stretches.
    """
    stretches = lay_out(mixture, _find_moves(mixture, threads))
    size = sources * mixture.channels * max(map(len, stretches))
    workers = max(1, min(threads, len(stretches), _SAMPLES_AT_ONCE // size))

    def separate(part: tuple[range, Floats]) -> tuple[Floats, Floats, int]:
        stretch, audio = part
        images = unmix(audio, mixture.rate, sources, seed, threads // workers, probed.get(stretch))
        return images, *voices.cepstral_moments(images, mixture.rate)

    parts = zip(stretches, cut(mixture.blocks(), stretches), strict=True)
    separated = in_order(separate, parts, workers)
    return join(_in_one_order(separated, stretches, mixture.rate), stretches)


def _find_moves(mixture: AudioStream, threads: int) -> list[int]:
    """The samples at which a head turns or the sources move."""
    margin = movement.MARGIN_SECONDS * mixture.rate
    scans = _overlapping(range(mixture.samples), _STRETCH_SECONDS * mixture.rate, 4 * margin)

    def scan(audio: Floats) -> list[float]:
        return movement.moves(audio, mixture.rate)

    found = in_order(scan, cut(mixture.blocks(), scans), min(threads, 2))
    moves: list[int] = []
    for extent, times in zip(scans, found, strict=True):
        # Near a scan's edge, a move that lies beyond it can show. The next scan sees it whole.
        low = extent.start + 1.5 * margin * (extent is not scans[0])
        high = extent.stop - 1.5 * margin * (extent is not scans[-1])
        for sample in (extent.start + round(time * mixture.rate) for time in times):
            if low <= sample < high and sample > max(moves, default=0) + margin / 2:
                moves.append(sample)
    return moves


def lay_out(mixture: AudioStream, moves: Sequence[int] = ()) -> list[range]:
    """Overlapping stretches, in samples, none of which reaches far past a move."""
    fade = round(_FADE_SECONDS * mixture.rate)
    length = _STRETCH_SECONDS * mixture.rate
    return [
        stretch
        for start, stop in pairwise([0, *moves, mixture.samples - fade])
        for stretch in _overlapping(
            range(start, stop + fade), length, _OVERLAP_SECONDS * mixture.rate
        )
    ]


def _overlapping(whole: range, length: int, overlap: int) -> list[range]:
    """Equal parts of about this length, in samples."""
    count = max(1, int((len(whole) - overlap) / (length - overlap) + 0.65))
    starts = np.linspace(whole.start, whole.stop - overlap, count + 1).round().astype(int)
    return [range(start, stop + overlap) for start, stop in pairwise(starts.tolist())]


def _in_one_order(
    separated: Iterable[tuple[Floats, Floats, int]], stretches: list[range], rate: int
) -> Iterator[Floats]:
    """Reorder each stretch's images, given with their cepstral moments and a step's samples."""
    tail: Floats = np.zeros((0, 0, 0))  # what the stretch before has separated of this one's start
    places = None
    known = np.zeros(())
    next_starts = [stretch.start for stretch in stretches[1:]] + [stretches[-1].stop]
    for (images, moments, step), stretch, end in zip(
        separated, stretches, next_starts, strict=True
    ):
        own_places = _places(images)
        places = np.sort(own_places) if places is None else places
        likeness = -0.1 * (places[:, None] - own_places) ** 2  # decides only if nothing else does
        if tail.shape[1] > rate:
            likeness += _cosines(tail, images[:, : tail.shape[1]])
        talkers, first = linear_sum_assignment(likeness, maximize=True)
        linked = np.sum(likeness[talkers, first] > _SAME_SOUND) >= len(images) - 1
        needed = voices.SURE_NATS if linked else voices.FAIR_NATS
        by_voice = voices.orders(known, moments[:, first], needed)
        if (by_voice != talkers).any() and music.has_notes(images.sum(axis=0), rate):
            by_voice[:] = talkers  # an instrument that changes register is no other instrument
        order = first[by_voice]
        _reorder(images, order, step, round(_FADE_SECONDS * rate))
        known = known + moments[np.arange(len(order))[:, None], order].sum(axis=0)
        places = own_places[order[-1]]
        tail = images[:, end - stretch.start :].copy()
        yield images


def _places(images: Floats) -> Floats:
    """(sources,): where each is loudest, from 0 for the first channel to 1 for the last."""
    powers = np.einsum("snc,snc->sc", images, images, dtype=np.float64)
    return divided(powers, powers.sum(axis=1, keepdims=True)) @ np.linspace(0, 1, powers.shape[1])


def _cosines(earlier: Floats, later: Floats) -> Floats:
    """Between two sets of images. A faint one is like nothing, whatever it holds."""
    a, b = (images.reshape(len(images), -1).astype(np.float64) for images in (earlier, later))
    norms_a, norms_b = (np.linalg.norm(rows, axis=1) for rows in (a, b))
    return divided(a @ b.T, np.outer(norms_a, norms_b) + 0.01 * norms_a.max() * norms_b.max())


def _reorder(images: Floats, order: Ints, step: int, fade: int) -> None:
    """Put the images in each step's (steps, sources) order, in place, fading over each change."""
    changes = np.flatnonzero(np.diff(order, axis=0).any(axis=1)) + 1
    borders = [0, *(changes * step).tolist(), images.shape[1]]
    earlier = order[0]
    for current, (start, stop) in zip(order[[0, *changes]], pairwise(borders), strict=True):
        fading = images[earlier, start : start + fade]
        images[:, start:stop] = images[current, start:stop]
        ramp = np.linspace(1, 0, fading.shape[1], dtype=np.float32)[:, None]
        images[:, start : start + fade] += ramp * (fading - images[:, start : start + fade])
        earlier = current
