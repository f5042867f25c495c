"""List the ways in which side information may follow the sound, with their prior probabilities.

A response has a shape and a strength. The shape says at which modulation frequencies the side
follows the sound. The evidence in the recording then decides between the responses.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.response import Response
from neurosep.fitted import fitted

# Each shape is a list of gains at RATES_HZ. A linear decoder follows slow modulations, and a
# network follows a broad range. Linear decoders also tend to lead the attended sound at the lowest
# frequencies, and to lag behind it at slightly higher ones.
_FITTED = fitted("responses")
_LINEAR = Response.with_leak(_FITTED["slow"])
_SKEWED = _LINEAR._replace(attended=_LINEAR.attended + 1j * np.array(_FITTED["lead"]))
TYPICAL = Response.with_leak(_FITTED["broad"])
# A guide track follows all frequencies, but our own filters attenuate the lowest and highest.
FLAT = Response.with_leak([0, 0.6, *8 * [1], 0.6])
SHAPES = [_LINEAR, _SKEWED, TYPICAL, FLAT]

# A strength is the z-score that a side reaches in one second, and the z-score grows with the square
# root of time. The grid has roughly equal ratios. Guide tracks are far stronger than any listener's
# EEG.
OF_LISTENERS, _OF_GUIDES = [0.12, 0.18, 0.26, 0.36, 0.5, 0.7], [1.2, 2.2, 4]
STRENGTHS = np.array([0, *OF_LISTENERS, *_OF_GUIDES])
# Many sides carry no information, although published listeners would not reveal that.
_USELESS = 0.25
# Each guide strength needs only this small prior, as a guide proves itself within seconds.
_GUIDE = 0.02
_LISTENER = 1 - _USELESS - _GUIDE * len(_OF_GUIDES)
_SHARES = np.divide(_FITTED["strengths"], sum(_FITTED["strengths"]))
STRENGTH_PRIOR = np.r_[_USELESS, _LISTENER * _SHARES, [_GUIDE] * len(_OF_GUIDES)]

_MEASURED = 0.7  # the prior that a decoder behaves as it did in training
_DAY_TO_DAY = 0.35  # the standard deviation of a decoder's log-strength from one day to another


class Responses(NamedTuple):
    """Responses holds the possible shapes, with a prior over every shape and strength."""

    shapes: list[Response]
    prior: Floats  # (shapes, STRENGTHS), summing to 1


def expected(measured: Response | None) -> Responses:
    """Return the responses that a side may have, with their prior probabilities.

    `measured` is the response that the decoder measured during training, if that is known.
    """
    prior = np.tile(STRENGTH_PRIOR / len(SHAPES), (len(SHAPES), 1))
    # The measured shape of a very weak decoder is only noise.
    if measured is None or measured.strength < STRENGTHS[1]:
        return Responses(SHAPES, prior)
    own = _MEASURED * _near(measured.strength)
    return Responses([*SHAPES, measured], np.vstack([(1 - _MEASURED) * prior, own]))


def matched_prior(measured: Response) -> Floats:
    """Return the prior over STRENGTHS for a decoder's matched rows, which have one shape."""
    if measured.matched_strength < STRENGTHS[1]:
        return STRENGTH_PRIOR
    return (1 - _MEASURED) * STRENGTH_PRIOR + _MEASURED * _near(measured.matched_strength)


def _near(strength: float) -> Floats:
    """Return the probabilities of STRENGTHS on a new day, given the strength in training."""
    distances = np.log(STRENGTHS[1:] / strength) / _DAY_TO_DAY
    near = np.r_[0, 1 / (1 + distances**2 / 4) ** 2.5]  # Student's t allows for very bad days.
    return near / near.sum()
