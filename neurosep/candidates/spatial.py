"""The spatial separator: the candidates are the sources that the channels tell apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosep.arrays import Floats
from neurosep.audio.music import is_music
from neurosep.audio.segments import AudioStream, Span, cut
from neurosep.candidates import whole
from neurosep.candidates.interface import Given, Segment
from neurosep.errors import InputError
from neurosep.settings import Settings
from neurosep.spatial import panning, tracking, unmixing

_MOST_CHANNELS = 8
_EXCERPTS, _EXCERPT_SECONDS = 3, 30
_DISTINCT_OVERLAP = 0.65  # talkers in one place overlap more than this after unmixing
_LEAST_SHARE = 0.02  # of the power; an output with less is an effect or noise, and not a source


def objection(mixture: AudioStream, settings: Settings, given: Given) -> str | None:
    asked_for = settings.separator != "auto"
    if not 2 <= mixture.channels <= _MOST_CHANNELS:
        if asked_for:
            raise InputError(
                f"the spatial separator needs 2 to {_MOST_CHANNELS} channels, and this has "
                f"{mixture.channels}; leave out --separator"
            )
        return f"the mixture has {mixture.channels} channel(s)"
    if unmixing.independent_channels(mixture.blocks()) < 2:
        return "the channels hold only one sound between them"
    if asked_for:
        return None
    votes: list[str | None] = []
    for excerpt in _excerpts(mixture):
        if unmixing.independent_channels([excerpt]) >= 2:  # silence has no say
            votes.append(_objection_to(excerpt, mixture.rate))
        if votes and votes.count(votes[-1]) > _EXCERPTS / 2:
            break
    reasons = [vote for vote in votes if vote]
    return reasons[-1] if len(reasons) > len(votes) / 2 else None


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    blocks = tracking.follow(mixture, settings.sources, settings.seed, threads)
    names = [f"source_{number}" for number in range(1, settings.sources + 1)]
    return whole.offer(blocks, names, spans, mixture.rate, settings.hop_length)


def _excerpts(mixture: AudioStream) -> Iterator[Floats]:
    """From the middles of equal parts, as a recording's ends often hold instructions or nothing."""
    length = min(_EXCERPT_SECONDS * mixture.rate, mixture.samples)
    count = min(_EXCERPTS, mixture.samples // length)
    starts = [(mixture.samples * (2 * part + 1) // count - length) // 2 for part in range(count)]
    return cut(mixture.blocks(), [range(start, start + length) for start in starts])


def _objection_to(excerpt: Floats, rate: int) -> str | None:
    slow = unmixing.at_trial_rate(excerpt / np.abs(excerpt).max(), rate)
    if _are_distinct(panning.unpanned(slow, 2), unmixing.PANNED_OVERLAP):
        return None
    if is_music(slow, unmixing.TRIAL_RATE):  # held notes mislead the filters, and suit NMF
        return "the mixture sounds like music"
    trials = unmixing.trials(slow, dimensions=2, sources=2, seed=0)
    if any(_are_distinct(trial.sources, _DISTINCT_OVERLAP) for trial in trials):
        return None
    return "the sources seem to be in one place"


def _are_distinct(images: Floats, most_overlap: float) -> bool:
    powers = np.sum(images**2, axis=(1, 2))
    return powers.min() > _LEAST_SHARE * powers.sum() and unmixing.overlap(images) < most_overlap
