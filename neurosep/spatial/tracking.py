"""Sources through a recording of any length, each on the same output from start to end.

A stretch's outputs go to the sources that they are like, by the sound that it shares with the one
before or else by their directions. They are then checked by their voices.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats, Ints, divided
from neurosep.dsp.offsets import own_offsets, without_offset
from neurosep.dsp.segments import AudioStream, cut, join
from neurosep.spatial import directions, voices
from neurosep.spatial.directions import Direction
from neurosep.spatial.survey import FADE_SECONDS, Stretch, Survey
from neurosep.spatial.unmixing import unmix, unmix_turning
from neurosep.threads import in_order

_SAME_SOUND = 0.5  # the cosine at which outputs of two stretches are surely one source
_BY_DIRECTION = 0.1  # against that cosine, so that direction decides only if nothing else does
_FAINT = 0.01  # of the loudest output's power; below it, a direction is that of an echo
_SAMPLES_AT_ONCE = 2**24  # of all stretches' images together, which bounds the memory


class _Outputs(NamedTuple):
    """Of one stretch, in no particular order."""

    images: Floats  # (outputs, samples, channels)
    directions: list[Direction]
    moments: Floats  # and the samples in their step, as `voices.cepstral_moments` gives them
    step: int


def follow(mixture: AudioStream, survey: Survey, seed: int, threads: int) -> Iterator[Floats]:
    """Consecutive (sources, samples, channels) blocks: each source as the microphones hear it."""
    sources, rate = len(survey.directions), mixture.rate
    extents = [stretch.samples for stretch in survey.stretches]
    size = sources * mixture.channels * max(map(len, extents))
    workers = max(1, min(threads, len(extents), _SAMPLES_AT_ONCE // size))

    def separate(part: tuple[Stretch, Floats]) -> _Outputs:
        stretch, recorded = part
        audio = without_offset(recorded)
        if stretch.is_turning and sources > 1:
            images = unmix_turning(audio, rate, threads // workers)
        else:
            # Someone who says only a few words is not counted, but still gets an output.
            outputs = min(max(len(stretch.directions), 2), sources)
            may_be_panned = survey.is_music or not any(x.has_delay for x in stretch.directions)
            images = unmix(
                audio, rate, outputs, seed, threads // workers, stretch.probes, may_be_panned
            )
        found = [directions.of_image(image, rate) for image in images]
        moments = voices.cepstral_moments(images, rate)
        if audio is not recorded:
            images += own_offsets(recorded[0] - audio[0], np.array([x.shares for x in found]))
        return _Outputs(images, found, *moments)

    parts = zip(survey.stretches, cut(mixture.blocks(), extents), strict=True)
    separated = in_order(separate, parts, workers)
    return join(_in_one_order(separated, extents, survey, rate), extents)


def _in_one_order(
    separated: Iterable[_Outputs], extents: list[range], survey: Survey, rate: int
) -> Iterator[Floats]:
    """Each stretch's (sources, samples, channels), with silence for those who are not in it."""
    places = list(survey.directions)
    tail: Floats = np.zeros((0, 0, 0))  # what the stretch before has separated of this one's start
    known = np.zeros((len(places), voices.TERMS, voices.TERMS))
    next_starts = [extent.start for extent in extents[1:]] + [extents[-1].stop]
    for (images, found, moments, step), extent, end in zip(
        separated, extents, next_starts, strict=True
    ):
        powers = np.einsum("snc,snc->s", images, images, dtype=np.float64)
        clarity = np.minimum(divided(powers, _FAINT * powers.max()), 1)
        distances = directions.distances(places, found) * clarity
        likeness = -_BY_DIRECTION * divided(distances, distances.max())
        if tail.shape[1] > rate:
            likeness += _cosines(tail, images[:, : tail.shape[1]])
        present, first = linear_sum_assignment(likeness, maximize=True)

        linked = np.sum(likeness[present, first] > _SAME_SOUND) >= len(images) - 1
        needed = voices.SURE_NATS if linked else voices.FAIR_NATS
        order = np.tile(first, (len(moments), 1))
        if not survey.is_music:  # an instrument that changes register is no other instrument
            order = first[voices.orders(known[present], moments[:, first], needed)]
        _reorder(images, order, step, round(FADE_SECONDS * rate))

        known[present] += moments[np.arange(len(order))[:, None], order].sum(axis=0)
        for source, output in zip(present, order[-1], strict=True):
            if clarity[output] == 1:
                places[source] = found[output]
        if len(images) < len(places):
            everyone = np.zeros((len(places), *images.shape[1:]), np.float32)
            everyone[present] = images
            images = everyone
        tail = images[:, end - extent.start :].copy()
        yield images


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
