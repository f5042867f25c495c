"""Separate a recording of any length, keeping each source on the same output throughout.

A stretch's outputs are matched to the sources by the audio that overlaps the previous stretch, or
else by their directions. The match is then checked against the talkers' voices.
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

_SAME_SOUND = 0.5  # Above this cosine, outputs of two stretches are surely the same source.
# Direction has only this weight beside the cosine, so it decides only if nothing else does.
_BY_DIRECTION = 0.1
# Below this share of the loudest output's power, an output's direction is that of an echo.
_FAINT = 0.01
# This limits the memory that the images of all stretches in progress use together.
_SAMPLES_AT_ONCE = 2**24


class _Outputs(NamedTuple):
    """_Outputs holds the separated sources of one stretch, in no particular order."""

    images: Floats  # (outputs, samples, channels)
    directions: list[Direction]
    moments: Floats  # from `voices.cepstral_moments`
    step: int


def follow(mixture: AudioStream, survey: Survey, seed: int, threads: int) -> Iterator[Floats]:
    """Yield consecutive (sources, samples, channels) blocks of the separated sources' images."""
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
            # A talker who says only a few words is not counted, but still gets an output.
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
    """Yield each stretch's (sources, samples, channels) in order, with absent sources silent."""
    places = list(survey.directions)
    tail: Floats = np.zeros((0, 0, 0))  # the previous stretch's outputs where it overlaps this one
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
        # An instrument that changes register would be mistaken for another voice.
        if not survey.is_music:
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
    """Return the cosines between two sets of images, shrunk towards zero for faint images."""
    a, b = (images.reshape(len(images), -1).astype(np.float64) for images in (earlier, later))
    norms_a, norms_b = (np.linalg.norm(rows, axis=1) for rows in (a, b))
    return divided(a @ b.T, np.outer(norms_a, norms_b) + 0.01 * norms_a.max() * norms_b.max())


def _reorder(images: Floats, order: Ints, step: int, fade: int) -> None:
    """Reorder the images in place by the (steps, sources) `order`, fading over each change."""
    changes = np.flatnonzero(np.diff(order, axis=0).any(axis=1)) + 1
    borders = [0, *(changes * step).tolist(), images.shape[1]]
    earlier = order[0]
    for current, (start, stop) in zip(order[[0, *changes]], pairwise(borders), strict=True):
        fading = images[earlier, start : start + fade]
        images[:, start:stop] = images[current, start:stop]
        ramp = np.linspace(1, 0, fading.shape[1], dtype=np.float32)[:, None]
        images[:, start : start + fade] += ramp * (fading - images[:, start : start + fade])
        earlier = current
