"""The ways in which a side may follow the sound, and how likely each is beforehand.

A response is a shape, which says at what rates the side follows, and a strength. The recording
then says which of them it is.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.response import Response
from neurosep.fitted import fitted

# Gains at RATES_HZ. A linear decoder follows slow rates, and a network a broad range. Linear ones
# also tend to lead the attended sound's slowest swells, and to lag behind the next ones.
_FITTED = fitted("responses")
_LINEAR = Response.with_leak(_FITTED["slow"])
_SKEWED = _LINEAR._replace(attended=_LINEAR.attended + 1j * np.array(_FITTED["lead"]))
TYPICAL = Response.with_leak(_FITTED["broad"])
# A guide track follows every rate, but for the ends, which our own filters turn down.
FLAT = Response.with_leak([0, 0.6, *8 * [1], 0.6])
SHAPES = [_LINEAR, _SKEWED, TYPICAL, FLAT]

# The z-score that a side reaches in one second, on a grid of even ratios. It grows with the root of
# time. Guide tracks lie far beyond any listener.
OF_LISTENERS, _OF_GUIDES = [0.12, 0.18, 0.26, 0.36, 0.5, 0.7], [1.2, 2.2, 4]
STRENGTHS = np.array([0, *OF_LISTENERS, *_OF_GUIDES])
_USELESS = 0.25  # Many a side says nothing, and published listeners would not show us that.
_GUIDE = 0.02  # for each strength; a guide proves itself within seconds, so it needs little
_LISTENER = 1 - _USELESS - _GUIDE * len(_OF_GUIDES)
_SHARES = np.divide(_FITTED["strengths"], sum(_FITTED["strengths"]))
STRENGTH_PRIOR = np.r_[_USELESS, _LISTENER * _SHARES, [_GUIDE] * len(_OF_GUIDES)]

_MEASURED = 0.7  # the prior that a decoder behaves as it did in training
_DAY_TO_DAY = 0.35  # the deviation of the log of its strength


class Responses(NamedTuple):
    shapes: list[Response]
    prior: Floats  # (shapes, STRENGTHS), summing to 1


def expected(measured: Response | None) -> Responses:
    """`measured` is what the decoder found of itself in training, if that is known."""
    prior = np.tile(STRENGTH_PRIOR / len(SHAPES), (len(SHAPES), 1))
    if measured is None or measured.strength < STRENGTHS[1]:  # then its shape is only noise
        return Responses(SHAPES, prior)
    own = _MEASURED * _near(measured.strength)
    return Responses([*SHAPES, measured], np.vstack([(1 - _MEASURED) * prior, own]))


def matched_prior(measured: Response) -> Floats:
    """Return the prior over STRENGTHS for a decoder's matched rows, which have one shape."""
    if measured.matched_strength < STRENGTHS[1]:
        return STRENGTH_PRIOR
    return (1 - _MEASURED) * STRENGTH_PRIOR + _MEASURED * _near(measured.matched_strength)


def _near(strength: float) -> Floats:
    """Return the probabilities of STRENGTHS on another day than that of training."""
    distances = np.log(STRENGTHS[1:] / strength) / _DAY_TO_DAY
    near = np.r_[0, 1 / (1 + distances**2 / 4) ** 2.5]  # Student's t, as a day can be very bad
    return near / near.sum()
