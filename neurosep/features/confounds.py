"""A listener who follows the whole mixture, and attends to nothing.

That can pass for attention, if the attended stream is the louder or is easier to follow. So a
decoded signal must beat the part of itself that the mixture explains.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from neurosep.arrays import Floats, centred, divided, standardised
from neurosep.features.envelope import COMPRESSION

# If a stream is never ignored, no experiment can tell its own pull from attention's. It is allowed
# 3 dB of that. Real attention gives several times as much: see `response.LEAK`.
ALLOWANCE = 2**0.5
# A decoder's filter is made of these Gaussians, by their seconds and the order of their derivative.
_SHAPES = ((0.02, 0), (0.08, 0), (0.08, 1), (0.4, 0))


def allowance(attended: int, ignored: int) -> float:
    """The gain for a stream that is attended in so many trials, and ignored in so many."""
    return float(ALLOWANCE ** max(0, (attended - ignored) / (attended + ignored)))


def with_more_of(stream: Floats, mixture: Floats, gain: float) -> Floats:
    """A mixture's envelope with the stream raised. Each of two has 1/√2 of its deviation."""
    return standardised(mixture) + (gain - 1) / 2**0.5 * standardised(stream)


def whole_mixture(
    attended: Floats, ignored: Sequence[Floats], gain: float, played: Floats | None
) -> Floats:
    """What such a listener would follow. All are (rows, frames) envelopes, at their own levels.

    The brain may make up for the streams' levels, or not at all. And the files' levels may not be
    those in the mixture that was `played`, if that is known. The worst case is taken.
    """
    evenly = gain * standardised(attended) + sum(map(standardised, ignored))
    sounds = np.array([attended, *ignored])
    sounds = sounds - sounds.min(axis=2, keepdims=True)
    levels = sounds.std(axis=(1, 2), keepdims=True)
    sounds = divided(sounds, levels) * divided(levels, levels.max()) ** (1 / COMPRESSION)
    sounds[0] *= gain
    as_loud = np.sum(sounds ** (2 / COMPRESSION), axis=0) ** (COMPRESSION / 2)
    cases = [evenly, as_loud] + ([] if played is None else [with_more_of(attended, played, gain)])
    return max(cases, key=lambda x: advantage(standardised(x), attended, ignored))


def explained_by(envelopes: Floats, signal: Floats, rate: float) -> Floats:
    """The part of each of the signal's (rows, frames) that is a filtered copy of the mixture's.

    Its `envelopes` are (kinds, rows, frames), with as many rows or one.
    """
    shapes = [gaussian_filter1d(envelopes, s * rate + 0.1, order=order) for s, order in _SHAPES]
    bases = standardised(np.concatenate(shapes).swapaxes(0, 1))  # (rows, bases, frames)
    weights = np.linalg.pinv(bases @ bases.mT, 1e-8) @ bases @ centred(signal)[..., None]
    return np.sum(weights * bases, axis=1)


def advantage(signal: Floats, attended: Floats, ignored: Sequence[Floats]) -> float:
    """A standardised signal's correlation with the attended, less its mean with the others."""
    rivals = np.mean(list(map(standardised, ignored)), axis=0)
    return float(np.mean(signal * (standardised(attended) - rivals)))
