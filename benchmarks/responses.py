"""How published decoders follow two stories, measured on the listeners that we tune on."""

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

_FRAME_RATE = 28.5  # of a separator's candidates
_TRIALS = 10  # A listener's strength varies, so each minute counts by itself.


def fit() -> dict[str, Any]:
    """Return the mean gain at each rate for both decoders, the leak, and the strengths' shares."""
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
        attended[0] = 0  # The evidence takes drift out.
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
    """Return the z-score that the side reaches in one second, in each of the trials."""
    products = np.array_split(side * standardised(expected), _TRIALS)
    return np.array(list(map(np.mean, products))) * np.sqrt(_FRAME_RATE)


def _shares(strengths: Floats) -> Floats:
    """Share each measured strength among those of the grid, by its likelihood under each."""
    misses = (strengths[:, None] - OF_LISTENERS) ** 2 * SECONDS / _TRIALS
    return softmax(-misses / 2, axis=1).mean(axis=0)


def _rounded(values: Floats | Complexes) -> list[float]:
    return (values.round(2) + 0).tolist()
