"""Model a listener who follows the whole mixture without attending to any one source.

Such a listener can seem to attend, if the supposedly attended stream is louder or is easier to
follow. A decoded signal must therefore do better than the part of itself that the mixture explains.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from neurosep.arrays import Floats, centred, divided, standardised
from neurosep.features.envelope import COMPRESSION

# If a stream is never ignored, no experiment can tell its own salience from the effect of
# attention. Such a stream is allowed an advantage of 3 dB. Real attention gives several times as
# much: see `response.LEAK`.
ALLOWANCE = 2**0.5
# A decoder's filter is modelled as a sum of these Gaussians. Each has a width in seconds and an
# order of derivative.
_SHAPES = ((0.02, 0), (0.08, 0), (0.08, 1), (0.4, 0))


def allowance(attended: int, ignored: int) -> float:
    """Return the gain that is allowed for a stream's own salience, from 1 up to ALLOWANCE.

    The arguments count the trials in which the stream is attended and in which it is ignored.
    """
    return float(ALLOWANCE ** max(0, (attended - ignored) / (attended + ignored)))


def with_more_of(stream: Floats, mixture: Floats, gain: float) -> Floats:
    """Return the mixture's standardised envelope with one stream's part raised by `gain`.

    The stream is taken to be one of two, each with 1/√2 of the mixture's standard deviation.
    """
    return standardised(mixture) + (gain - 1) / 2**0.5 * standardised(stream)


def whole_mixture(
    attended: Floats, ignored: Sequence[Floats], gain: float, played: Floats | None
) -> Floats:
    """Return the envelope that a listener would follow without attending to any one stream.

    All the arrays are (rows, frames) envelopes at their original levels. The brain may compensate
    for the streams' levels, or may not compensate at all. The files' levels may also differ from
    their levels in the mixture that was `played`, if that is known. Of these cases, the one that
    most favours the attended stream is returned.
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
    """Return the part of a (rows, frames) signal that is a filtered copy of the mixture.

    The mixture's `envelopes` are (kinds, rows, frames), with one row or as many as the signal.
    """
    shapes = [gaussian_filter1d(envelopes, s * rate + 0.1, order=order) for s, order in _SHAPES]
    bases = standardised(np.concatenate(shapes).swapaxes(0, 1))  # (rows, bases, frames)
    weights = np.linalg.pinv(bases @ bases.mT, 1e-8) @ bases @ centred(signal)[..., None]
    return np.sum(weights * bases, axis=1)


def advantage(signal: Floats, attended: Floats, ignored: Sequence[Floats]) -> float:
    """Return how much better a standardised signal correlates with the attended stream.

    The signal's mean correlation with the ignored streams is subtracted.
    """
    rivals = np.mean(list(map(standardised, ignored)), axis=0)
    return float(np.mean(signal * (standardised(attended) - rivals)))
