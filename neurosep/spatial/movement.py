"""Find the moments at which a head turns suddenly or the sources move.

While nothing moves, each moment's pattern of directions recurs both earlier and later, whoever is
talking. The patterns before a move match none of the patterns after it.
"""

import numpy as np
import soxr

from neurosep.arrays import Floats, unit_rows
from neurosep.dsp.stft import stft
from neurosep.spatial import products

MARGIN_SECONDS = 4  # This much audio is needed both before and after a move.
_RATE, _N_FFT = 8000, 2048
_STEP_SECONDS = _N_FFT / _RATE
_CONTEXT_SECONDS = 15  # Each talker is likely to speak within this time.
# Moments that are closer than this are similar only because they hold the same sound.
_ECHO_SECONDS = 1
_NEAREST = 3  # Several best matches are averaged, so that one chance match does not decide.
# A move is found where the similarity across a cut falls below this share of the similarity within
# each half.
_FAMILIAR = 0.75


def moves(audio: Floats, rate: int) -> list[float]:
    """Return the times, in seconds, of the sudden moves in (samples, channels) audio."""
    times, patterns = _patterns(audio, rate)
    likeness = patterns @ patterns.T
    likeness[np.abs(times[:, None] - times) < _ECHO_SECONDS] = 0
    return _split(likeness, times)


def _patterns(audio: Floats, rate: int) -> tuple[Floats, Floats]:
    """Return the times of the frames that are not pauses, and each one's pattern of directions.

    A pattern is a vector of unit length.
    """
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
    # Remove the part of the diagonal that all directions have in common.
    cells[:, :: size + 1] -= cells[:, :: size + 1].mean(axis=1, keepdims=True)
    weights = products.bin_weights(covariance, np.zeros(len(cells)))
    cells *= np.sqrt(weights)[:, None, None]
    return heard * _STEP_SECONDS, unit_rows(cells.reshape(-1, len(heard)).T)


def _split(likeness: Floats, times: Floats) -> list[float]:
    """Find the clearest move, if there is one, and then search the parts before and after it."""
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
    """Return how well frames are matched across the cut, relative to within their own half.

    The half with the higher ratio counts, or a talker who joins in would be mistaken for a move.
    """
    context = round(_CONTEXT_SECONDS / _STEP_SECONDS)
    before, after = slice(max(0, cut - context), cut), slice(cut, cut + context)

    def match(frames: slice, among: slice) -> float:
        nearest = np.partition(likeness[frames, among], -_NEAREST)[:, -_NEAREST:]
        return max(float(nearest.mean()), 1e-3)

    return max(
        match(before, after) / match(before, before), match(after, before) / match(after, after)
    )
