"""Finding the moments at which a head turns or the sources move.

While all stay in place, each moment's pattern of directions has its like both earlier and later,
whoever is talking. Across a move, nothing on either side has its like on the other.
"""

import numpy as np
import soxr

from neurosep.arrays import Floats, unit_rows
from neurosep.dsp.stft import stft
from neurosep.spatial import products

MARGIN_SECONDS = 4  # the least that is needed on each side of a move
_RATE, _N_FFT = 8000, 2048
_STEP_SECONDS = _N_FFT / _RATE
_CONTEXT_SECONDS = 15  # in which each talker is likely to speak
_ECHO_SECONDS = 1  # moments this close are alike because they hold the same sound
_NEAREST = 3  # so that one chance likeness does not decide
_FAMILIAR = 0.75  # likeness across a move, against that within its sides


def moves(audio: Floats, rate: int) -> list[float]:
    """The times of moves in (samples, channels), in seconds."""
    times, patterns = _patterns(audio, rate)
    likeness = patterns @ patterns.T
    likeness[np.abs(times[:, None] - times) < _ECHO_SECONDS] = 0
    return _split(likeness, times)


def _patterns(audio: Floats, rate: int) -> tuple[Floats, Floats]:
    """The times of the frames that are not pauses, and a unit vector of directions for each."""
    slow = soxr.resample(audio / (np.abs(audio).max() or 1), rate, _RATE, "LQ")
    spectrum = stft(slow, _N_FFT, _N_FFT)
    levels = np.sum(np.abs(spectrum) ** 2, axis=(0, 1))
    heard = np.flatnonzero(levels > 0.01 * levels.mean())
    if not len(heard):
        return np.zeros(0), np.zeros((0, 0))
    covariance = products.covariances(spectrum)
    size = audio.shape[1]
    whiten, _ = products.whitening(covariance, size)
    cells = products.directions(products.outer_products(spectrum, whiten))[..., heard]
    cells[:, :: size + 1] -= cells[:, :: size + 1].mean(axis=1, keepdims=True)  # all have this
    weights = products.bin_weights(covariance, np.zeros(len(cells)))
    cells *= np.sqrt(weights)[:, None, None]
    return heard * _STEP_SECONDS, unit_rows(cells.reshape(-1, len(heard)).T)


def _split(likeness: Floats, times: Floats) -> list[float]:
    """The clearest move, if there is one, and then those on either side of it."""
    margin = round(MARGIN_SECONDS / _STEP_SECONDS)
    cuts = range(margin, len(times) - margin + 1)
    if not cuts:
        return []
    familiarity = [_familiarity(likeness, cut) for cut in cuts]
    if min(familiarity) >= _FAMILIAR:
        return []
    cut = cuts[int(np.argmin(familiarity))]
    earlier = _split(likeness[:cut, :cut], times[:cut])
    later = _split(likeness[cut:, cut:], times[cut:])
    return [*earlier, float(times[cut - 1] + times[cut]) / 2, *later]


def _familiarity(likeness: Floats, cut: int) -> float:
    """How well one side's frames are matched across the cut, against within their own side.

    The more familiar side counts, or a talker who joins in would pass for a move.
    """
    context = round(_CONTEXT_SECONDS / _STEP_SECONDS)
    before, after = slice(max(0, cut - context), cut), slice(cut, cut + context)

    def match(frames: slice, among: slice) -> float:
        nearest = np.partition(likeness[frames, among], -_NEAREST)[:, -_NEAREST:]
        return max(float(nearest.mean()), 1e-3)

    return max(
        match(before, after) / match(before, before), match(after, before) / match(after, after)
    )
