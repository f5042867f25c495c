"""The ways in which a side may follow the sound, and how likely each is beforehand.

A response is a shape, which says at what rates the side follows, and a strength. The recording
then says which of them it is.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.response import Response

# At RATES_HZ:  0, .15, .35, .6,  .9,  1.3,   2,    3,    6,    9,  14
_SLOW = [0, 0.3, 0.8, 1, 0.6, 0.2, 0.05, 0.05, 0.05, 0, 0]  # a linear decoder
_BROAD = [0, 0.3, 0.8, 1, 0.85, 0.45, 0.3, 0.3, 0.2, 0.05, 0]  # a network
_FLAT = [0, 0.6, 1, 1, 1, 1, 1, 1, 1, 1, 0.6]  # a guide track, or a decoder of filtered EEG
# Some linear decoders lead the attended sound's slowest swells, and lag behind the next ones.
_LEAD = [0, 0.25, 0.35, 0, -0.3, -0.15, 0, 0, 0, 0, 0]

_LINEAR = Response.with_leak(_SLOW)
_SKEWED = _LINEAR._replace(attended=_LINEAR.attended + 1j * np.array(_LEAD))
TYPICAL = Response.with_leak(_BROAD)
FLAT = Response.with_leak(_FLAT)
SHAPES = [_LINEAR, _SKEWED, TYPICAL, FLAT]

# The z-score that a side reaches in one second. It grows with the root of time. Real listeners
# lie between 0.1 and 0.7, and guide tracks far beyond. Many a side has nothing to say at all.
STRENGTHS = np.array([0, 0.12, 0.18, 0.26, 0.36, 0.5, 0.7, 1.2, 2.2, 4])
STRENGTH_PRIOR = np.array([0.25, 0.04, 0.07, 0.12, 0.16, 0.18, 0.12, 0.02, 0.02, 0.02])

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
    distances = np.log(STRENGTHS[1:] / measured.strength) / _DAY_TO_DAY
    near = np.r_[0, 1 / (1 + distances**2 / 4) ** 2.5]  # Student's t, as a day can be very bad
    own = _MEASURED * near / near.sum()
    return Responses([*SHAPES, measured], np.vstack([(1 - _MEASURED) * prior, own]))
