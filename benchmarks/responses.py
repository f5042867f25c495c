"""Measure how published decoders follow two stories, using the listeners that we tune on."""

from typing import Any

import numpy as np
from scipy.special import softmax

from benchmarks.real_listeners import DECODERS, SECONDS, SIDE_RATE, TUNED_ON, read_story
from neurosep.arrays import Complexes, Floats, standardised
from neurosep.attention.evidence import Envelopes
from neurosep.attention.responses import OF_LISTENERS
from neurosep.attention.side import Side
from neurosep.decoding.response import coherence
from neurosep.dsp.whitening import steadied, whitened

_FRAME_RATE = 28.5  # the frame rate of a separator's candidates
_TRIALS = 10  # A listener's strength varies over time, so we measure each minute separately.


def fit() -> dict[str, Any]:
    """Return the numbers that describe how a typical decoder's output follows the sound.

    They are each decoder's mean gain at each modulation frequency, the leak of the ignored story,
    and the share of trials at each strength.
    """
    story = read_story()
    times = np.arange(SECONDS * _FRAME_RATE) / _FRAME_RATE

    def at_frames(rows: Floats) -> Floats:
        return Side(rows, SIDE_RATE).at(times)

    levels = at_frames(np.array([story["attended"], story["ignored"]]).clip(0))
    heard = Envelopes(levels, times, _FRAME_RATE).heard
    curves, leaks, strengths = {}, [], []
    for decoder in DECODERS:
        sides = steadied(at_frames(story[decoder][TUNED_ON]), _FRAME_RATE)
        white = [whitened(side[None], _FRAME_RATE) for side in sides]
        attended, ignored = (
            coherence([(side.rows(), sound[None]) for side in white], _FRAME_RATE)
            for sound in heard.rows()
        )
        attended[0] = 0  # neurosep removes slow drift before it weighs the evidence.
        curves[decoder] = attended / attended.real.max()
        leaks.append(ignored.real @ attended.real / (attended.real @ attended.real))
        for side in white:
            expected = heard.rows(side.colour * heard.gain(attended))[0]
            strengths += list(_strengths(side.rows()[0], expected))
    return {
        "slow": _rounded(curves["ridge"].real.clip(0)),
        "broad": _rounded(curves["cnn"].real.clip(0)),
        "lead": _rounded(curves["ridge"].imag),
        "leak": round(float(np.mean(leaks)), 2),
        "strengths": _rounded(_shares(np.array(strengths))),
    }


def _strengths(side: Floats, expected: Floats) -> Floats:
    """Return the z-score that the side information reaches in one second, for each trial."""
    products = np.array_split(side * standardised(expected), _TRIALS)
    return np.array(list(map(np.mean, products))) * np.sqrt(_FRAME_RATE)


def _shares(strengths: Floats) -> Floats:
    """Return the share of trials at each strength in OF_LISTENERS.

    Each measured strength is divided among those strengths by its likelihood under each.
    """
    misses = (strengths[:, None] - OF_LISTENERS) ** 2 * SECONDS / _TRIALS
    return softmax(-misses / 2, axis=1).mean(axis=0)


def _rounded(values: Floats | Complexes) -> list[float]:
    return (values.round(2) + 0).tolist()
