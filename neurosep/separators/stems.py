"""Given stems as the candidates: the clean streams of an experiment, or another tool's outputs."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.dsp import stem_images
from neurosep.dsp.segments import AudioStream, Span, cut, join, share_threads
from neurosep.dsp.streaming import resampled
from neurosep.errors import InputError
from neurosep.separators import whole
from neurosep.separators.interface import Given, Segment
from neurosep.settings import Settings
from neurosep.threads import in_order

_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.01  # of a stem's length; padding and codecs add less
_BELONGS_Z = 5.0
_LAG_SECONDS = 0.1  # that the filters make up for
_SAME_SOUND = 0.999


def objection(mixture: AudioStream, settings: Settings, given: Given) -> str | None:
    return None if given.stems else ""


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    _check(mixture, spans, given)
    names = given.names(settings.sources)
    top_hz = [min(stem.rate, mixture.rate) / 2 for stem in given.stems.values()]

    def place(parts: tuple[Floats, ...]) -> Floats:
        audio, *stems = parts
        images = stem_images.images(audio, stems, top_hz, mixture.rate)
        if len(names) > len(stems):
            return np.concatenate([images, [audio - images.sum(axis=0)]])
        return images

    workers, _ = share_threads(threads, len(spans))
    placed = in_order(place, _together(mixture, spans, given), workers)
    return whole.offer(join(placed, spans), names, spans, mixture.rate, settings.hop_length)


def _together(
    mixture: AudioStream, spans: Sequence[Span], given: Given
) -> Iterator[tuple[Floats, ...]]:
    """Each span's mixture and stems, all at the mixture's rate."""
    stems = [cut(resampled(stem, mixture.rate), spans) for stem in given.stems.values()]
    return zip(cut(mixture.blocks(), spans), *stems, strict=True)


def _check(mixture: AudioStream, spans: Sequence[Span], given: Given) -> None:
    """Refuse stems that are of something else, out of step with the mixture, or the same."""
    for name, stem in given.stems.items():
        slack = max(_SLACK_SECONDS, _SLACK_SHARE * mixture.duration)
        if abs(stem.duration - mixture.duration) > slack:
            raise InputError(
                f"the stem {name} does not belong to this mixture: it lasts {stem.duration:.2f} s, "
                f"and the mixture {mixture.duration:.2f} s; give stems of the same stretch"
            )
    lagged = gram = np.zeros(())
    for parts in _together(mixture, spans, given):
        sounds = [stem_images.fine_structure(part, mixture.rate) for part in parts]
        lagged = lagged + np.array([stem_images.lagged_match(s, sounds[0]) for s in sounds[1:]])
        gram = gram + np.array([[np.vdot(a, b) for a in sounds] for b in sounds])
    for name, match in zip(given.stems, lagged, strict=True):
        centred = match - np.median(match)
        z = divided(centred, 1.48 * np.median(np.abs(centred)))
        lag = (z.argmax() - len(z) // 2) * stem_images.HOP_SECONDS
        if z.max() < _BELONGS_Z:
            raise InputError(
                f"the stem {name} does not belong to this mixture: its sound is not in it; "
                "check that both are from the same trial"
            )
        if abs(lag) > _LAG_SECONDS:
            raise InputError(
                f"the stem {name} does not belong to this mixture as it is: it runs "
                f"{abs(lag):.1f} s {'early' if lag > 0 else 'late'}; trim them to start together"
            )
    names = ["the mixture", *(f"the stem {name}" for name in given.stems)]
    for (i, first), (j, second) in combinations(enumerate(names), 2):
        if gram[i, j] > _SAME_SOUND * np.sqrt(gram[i, i] * gram[j, j]):
            raise InputError(f"{second} is the same sound as {first}; leave it out")
