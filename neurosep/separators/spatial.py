"""The spatial separator: the candidates are the sources that the channels tell apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, Span, cut
from neurosep.errors import InputError
from neurosep.separators import whole
from neurosep.separators.interface import Given, Segment
from neurosep.settings import Settings
from neurosep.spatial import panning, tracking, unmixing

_MOST_CHANNELS = 8
_EXCERPTS, _EXCERPT_SECONDS = 3, 30
_FAINT = 0.01  # of the loudest excerpt's power
# Sources in one place overlap more than this, at a window that outlasts the room's echoes.
_WINDOWS, _DISTINCT_OVERLAP = (0.512, 1.024), 0.72
_DRY_LEAK = 0.05  # panned sources that leak more than this are wide, or have reverberation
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
    starts = range(0, mixture.samples, mixture.rate)
    seconds = [range(start, min(start + mixture.rate, mixture.samples)) for start in starts]
    grams = np.array([unmixing.channel_products(part) for part in cut(mixture.blocks(), seconds)])
    if unmixing.independent_channels(grams.sum(axis=0)) < 2:
        return "the channels hold only one sound between them"
    if asked_for:
        return None
    excerpts = _loudest_excerpts(np.trace(grams, axis1=1, axis2=2), seconds)
    votes: list[str | None] = []
    for excerpt in cut(mixture.blocks(), excerpts):
        if unmixing.independent_channels(unmixing.channel_products(excerpt)) >= 2:
            votes.append(_objection_to(excerpt, mixture.rate))
        if votes and votes.count(votes[-1]) > len(excerpts) / 2:
            break
    reasons = [vote for vote in votes if vote]
    return reasons[-1] if len(reasons) > len(votes) / 2 else None


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    blocks = tracking.follow(mixture, settings.sources, settings.seed, threads)
    names = [f"source_{number}" for number in range(1, settings.sources + 1)]
    return whole.offer(blocks, names, spans, mixture.rate, settings.hop_length)


def _loudest_excerpts(powers: Floats, seconds: list[range]) -> list[range]:
    """One from each part of the recording that is not a pause, given each second's power."""
    length = min(_EXCERPT_SECONDS, len(seconds))
    count = _EXCERPTS if len(seconds) >= _EXCERPTS * length else 1
    sums = np.convolve(powers, np.ones(length), "valid")
    firsts = [part[sums[part].argmax()] for part in np.array_split(np.arange(len(sums)), count)]
    return [
        range(seconds[first].start, seconds[first + length - 1].stop)
        for first in firsts
        if sums[first] > _FAINT * sums.max()
    ]


def _objection_to(excerpt: Floats, rate: int) -> str | None:
    slow = unmixing.at_trial_rate(excerpt / np.abs(excerpt).max(), rate)
    unpanned = panning.unpanned(slow, 2)
    is_panned = _are_distinct(unpanned, unmixing.CLEAN_OVERLAP)
    # Instruments in two registers overlap little even if they have not come apart.
    if is_panned and panning.leak(unpanned) < _DRY_LEAK:
        return None
    if music.has_notes(slow, unmixing.TRIAL_RATE):  # they mislead the filters, and suit NMF
        return "the mixture sounds like music"
    if is_panned:
        return None
    longest = unmixing.windows_for(len(excerpt) / rate)[-1]
    for window in _WINDOWS:
        images = unmixing.trial(slow, min(window, longest), dimensions=2, sources=2).sources
        if _are_distinct(images, unmixing.CLEAN_OVERLAP):  # even if the talkers keep a beat
            return None
        if music.has_beat(slow, unmixing.TRIAL_RATE):
            return "the mixture sounds like music"
        if not _are_distinct(images, _DISTINCT_OVERLAP):
            return "the sources seem to share a place"
    return None


def _are_distinct(images: Floats, most_overlap: float) -> bool:
    powers = np.sum(images**2, axis=(1, 2))
    return powers.min() > _LEAST_SHARE * powers.sum() and unmixing.overlap(images) < most_overlap
