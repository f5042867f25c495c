"""Envelopes, and sides that follow them as a listener's decoder would."""

import numpy as np
from scipy import signal

from neurosep.arrays import standardised
from neurosep.attention import course
from neurosep.attention.evidence import COMPRESSION, Envelopes
from neurosep.attention.side import Side
from tests.support import slow_noise

FRAME_RATE = 32
SLOW_HZ, FAST_HZ = (0.3, 1.1), (2, 8)


def loudness(sources, seconds, rng):
    return slow_noise((sources, seconds * FRAME_RATE), rng)


def band(rows, edges):
    return signal.sosfiltfilt(signal.butter(2, edges, "band", fs=FRAME_RATE, output="sos"), rows)


def decoded(attended, ignored, gain, rng, edges=SLOW_HZ):
    return gain * band(attended + ignored / 5, edges) + slow_noise(len(attended), rng)


def envelopes(heard):
    levels = (standardised(heard) + 6) ** (1 / COMPRESSION)
    return Envelopes(levels, np.arange(heard.shape[1]) / FRAME_RATE, FRAME_RATE)


def follow(heard, side, switch_every=None, **known):
    placed = Side(side[None], FRAME_RATE, **known)
    return course.follow(None, envelopes(heard), placed, switch_every)
