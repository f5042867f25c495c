"""Decide whether the source of a solo is present in a mixture.

A solo competes with transposed copies of itself, which stand for other voices or instruments with
the same room and microphone. The solo should match the mixture better than those copies only if its
source is present.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, divided, unit_rows
from neurosep.dsp.segments import AudioStream, lay_out, pieces
from neurosep.dsp.solo import learn_once, without_pauses
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import conformed
from neurosep.nmf.exemplars import SEMITONES, shifted

_ANALYSIS = Analysis(16_000, 1024, 512)
# These limits leave out hum, and the edge of a resampler's filter.
_LOWEST_HZ, _PASSBAND = 60, 0.875
# The copies are shifted by these semitones, which fall between notes so that no key is favoured.
_STRANGERS = (-3.5, -2.5, 2.5, 3.5)
_LEAST_FRAMES = 60  # two seconds
_COLOUR_OCTAVES = 0.7  # Spectral shape that is smoother than this may come from the microphone.
# The spectrum's colour is only partly removed. A microphone adds colour, but timbre is colour too.
_FLATTENING, _CENTRING = 0.6, 0.6
# These are levels of steadiness. Speech stays under the first, even in a stairway.
_SPEECH, _NOTES = 0.45, 0.7
# These are in nats, because nearness is the negative log of a cosine distance.
_LEAST_LEAD, _CLEAR_LEAD = 0.005, 0.04
_HANDICAP = 0.08  # Among held notes, a true solo leads by far, so this much more is required.
_COMPRESSION, _ITERATIONS = 0.7, 20
_LEAST_USE = 0.1  # Solos of sources that were present reached 0.13 or more.
_BEST_SEGMENTS = 0.9  # This quantile is high because a source may be silent in most segments.


class _Versions(NamedTuple):
    """A _Versions holds a solo and its transposed copies, each as (frames, bands)."""

    own: list[Floats]
    strangers: list[Floats]
    spectra: Floats  # with the colour of the recording, at the solo's own and nearby pitches


def absent(mixture: AudioStream, solos: Sequence[AudioStream]) -> list[bool]:
    """Return for each solo whether its source is absent from the mixture.

    A solo that has too little sound to judge by counts as present.
    """
    rates = [min(_ANALYSIS.rate, mixture.rate, solo.rate) for solo in solos]
    versions = [
        learn_once(solo, _ANALYSIS, partial(_versions, rate), ("presence", rate))
        for solo, rate in zip(solos, rates, strict=True)
    ]
    by_segment: list[list[float]] = [[] for _ in solos]
    for v in _segments(mixture):
        for own, solo, rate in zip(by_segment, versions, rates, strict=True):
            if min(v.shape[1], len(solo.own[0])) >= _LEAST_FRAMES:
                is_used = _use(solo.spectra, _shapes(v, rate)) > _LEAST_USE
                own.append(_lead(solo, _frames(_without_colour(v), rate)) if is_used else 0.0)
    leads = np.array([np.quantile(own, _BEST_SEGMENTS) if own else np.inf for own in by_segment])
    # If one solo is wrong, others often are too, so they must then lead clearly.
    needed = _CLEAR_LEAD if leads.min() < _LEAST_LEAD else _LEAST_LEAD
    return [bool(lead < needed) for lead in leads]


def _lead(solo: _Versions, heard: Floats) -> float:
    """Return how much nearer the solo is than its copies to the (frames, bands) mixture."""
    steadiness = _steadiness(heard)
    own = solo.own if steadiness > _SPEECH else solo.own[:1]
    nearness = max(_nearness(frames, heard) for frames in own)
    by_chance = np.mean([_nearness(frames, heard) for frames in solo.strangers])
    return float(nearness - by_chance - np.interp(steadiness, (_SPEECH, _NOTES), (0, _HANDICAP)))


def _use(spectra: Floats, heard: Floats) -> float:
    """Return the solo's mean share in a KL fit of each half of the mixture.

    The solo competes with the frames of the other half. Any instrument that is in tune beats its
    transposed copies, so this second test finds the solos whose timbre is far off.
    """
    shares = []
    for fitted, other in permutations(np.array_split(heard, 2)):
        w, v = np.vstack([spectra, _spread_out(other)]), fitted[::3]
        h = np.ones((len(v), len(w)), np.float32)
        for _ in range(_ITERATIONS):
            h = np.maximum(h * (v / (h @ w) @ w.T), 1e-9)
        shares.append(h[:, : len(spectra)].sum() / h.sum())
    return float(np.mean(shares))


def _nearness(solo: Floats, heard: Floats) -> float:
    """Return how near each run of three frames is to its best match in the other sound.

    Sources overlap in a mixture, so only the better half of the matches counts.
    """
    single = solo @ heard.T
    cosines = (single[:-2, :-2] + single[1:-1, 1:-1] + single[2:, 2:]) / 3
    nearest = [-np.log(1.001 - cosines.max(axis=axis)) for axis in (0, 1)]
    return float(np.mean([each[each >= np.median(each)].mean() for each in nearest]))


def _versions(rate: int, solo: Floats) -> _Versions:
    v = _without_colour(solo)
    widths = _ANALYSIS.widths[:, None]

    def transposed(semitones: float) -> Floats:
        return _frames(shifted(v * widths, semitones, _ANALYSIS) / widths, rate)

    own = [transposed(0)]
    if len(own[0]) >= _LEAST_FRAMES and _steadiness(own[0]) > _NOTES:
        own += map(transposed, SEMITONES)  # The solo may play other notes than the mixture has.
    typical = _spread_out(solo.T).T
    spectra = np.hstack([shifted(typical, semitones, _ANALYSIS) for semitones in (0, *SEMITONES)])
    return _Versions(own, list(map(transposed, _STRANGERS)), _shapes(spectra, rate))


def _segments(mixture: AudioStream) -> Iterator[Floats]:
    """Yield the (bands, frames) spectrogram of each segment that is not silent."""
    sound = conformed(mixture, _ANALYSIS.rate, round(mixture.duration * _ANALYSIS.rate))
    for audio in pieces(sound, lay_out(sound, _ANALYSIS.hop_length)):
        if audio.any():
            v = _ANALYSIS.levels(divided(audio, np.abs(audio).max()), _ANALYSIS.hop_length)
            yield without_pauses(v)


def _without_colour(v: Floats) -> Floats:
    """Normalise each frame of (bands, frames), and divide by the smoothed mean spectrum."""
    densities = (divided(v, v.sum(axis=0)) + 1e-7) / _ANALYSIS.widths[:, None]
    return densities / np.exp(_smoothed(np.log(densities.mean(axis=1, keepdims=True))))


def _spread_out(frames: Floats) -> Floats:
    return frames[np.linspace(0, len(frames) - 1, _LEAST_FRAMES).astype(int)]


def _shapes(v: Floats, rate: int) -> Floats:
    """Return compressed (frames, bands) spectra that sum to 1, in the bands that `rate` keeps."""
    shapes = (divided(v, v.sum(axis=0)).T[:, _kept(rate)] + 1e-7) ** _COMPRESSION
    return (shapes / shapes.sum(axis=1, keepdims=True)).astype(np.float32)


def _kept(rate: int) -> Flags:
    return (_ANALYSIS.frequencies > _LOWEST_HZ) & (_ANALYSIS.frequencies < _PASSBAND * rate / 2)


def _frames(v: Floats, rate: int) -> Floats:
    """Return mel-weighted (frames, bands) rows of unit length, in the bands that `rate` keeps."""
    weights = np.gradient(np.log(_ANALYSIS.frequencies + 700)) ** 0.5
    rows = unit_rows(((v / _smoothed(v) ** _FLATTENING).T * weights)[:, _kept(rate)])
    return unit_rows(rows - _CENTRING * rows.mean(axis=0)).astype(np.float32)


def _smoothed(v: Floats) -> Floats:
    octaves = np.log2(_ANALYSIS.frequencies + _LOWEST_HZ)
    apart = (octaves[:, None] - octaves) / _COLOUR_OCTAVES
    kernel = np.exp(-(apart**2) / 2) * np.gradient(octaves)
    return kernel / kernel.sum(axis=1, keepdims=True) @ v


def _steadiness(frames: Floats) -> float:
    """Return the median similarity of frames that are 0.13 s apart."""
    return float(np.median(np.sum(frames[4:] * frames[:-4], axis=1)))
