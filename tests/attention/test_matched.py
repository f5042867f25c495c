"""Evidence from a decoder that filters the sound, against the likelihood that it stands for."""

import numpy as np
import pytest
from scipy import signal

from neurosep.arrays import standardised
from neurosep.attention import course
from neurosep.attention.matched import weigh_matched
from neurosep.attention.responses import STRENGTHS
from neurosep.attention.side import Side, place_side
from neurosep.decoding.response import LEAK, Response
from neurosep.features.contours import contours
from neurosep.features.envelope import COMPRESSION
from tests.attention.listening import FRAME_RATE, envelopes, loudness

FEATURES = ("envelope", "onsets")
RESPONSE = Response.with_leak([0] * 11)._replace(matched=FEATURES)
SECONDS, STRENGTH = 300, 4  # an index into STRENGTHS


def listening(seed, attended):
    """Three components of EEG, each of which follows both features by a filter of its own.

    Returns the sources' envelopes, the matched rows, and each second's exact log-odds for source 0.
    """
    rng = np.random.default_rng(seed)
    heard = envelopes(loudness(2, SECONDS, rng))
    features = standardised(
        contours(FEATURES, heard.levels[:, None] ** COMPRESSION, None, FRAME_RATE)
    )
    filters = rng.standard_normal((3, 2, 9))
    filters -= filters.mean(axis=2, keepdims=True)
    alone = np.array(
        [[signal.fftconvolve(own, h, "same", 1).sum(axis=0) for h in filters] for own in features]
    )
    copies = alone + LEAK * alone[::-1]  # (sources, components, frames)
    copies *= STRENGTHS[STRENGTH] / np.sqrt(np.sum(copies[0] ** 2) / SECONDS)
    eeg = np.where(np.repeat(attended, FRAME_RATE), copies[1], copies[0])
    eeg = eeg + rng.standard_normal(eeg.shape)
    rows = sum(
        signal.fftconvolve(np.tile(own, (2, 1)), h[:, ::-1], "same", 1)
        for own, h in zip(eeg, filters, strict=True)
    )
    misfits = np.sum((eeg - copies) ** 2, axis=1).reshape(2, SECONDS, -1).sum(axis=2)
    return heard, rows, (misfits[1] - misfits[0]) / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_log_odds_are_those_of_the_decoders_own_filters_which_it_is_never_given(seed):
    heard, rows, exact = listening(seed, np.zeros(SECONDS))
    weighed = weigh_matched(rows, RESPONSE, np.ones(rows.shape[1], bool), heard)
    odds = -np.diff(weighed.log_likelihoods[:, STRENGTH])[:, 0]
    assert np.corrcoef(odds, exact)[0, 1] > 0.9
    assert odds.std() == pytest.approx(exact.std(), rel=0.15)


def test_a_switch_is_followed_though_the_estimate_of_the_envelope_is_only_noise():
    attended = np.arange(SECONDS) >= SECONDS / 2
    heard, rows, _ = listening(0, attended)
    noise = np.random.default_rng(1).standard_normal(rows.shape[1])
    side = Side(np.vstack([noise, rows]), FRAME_RATE, response=RESPONSE)
    found = course.follow(None, heard, side, None)
    assert np.mean(found.probabilities.argmax(axis=1) == attended) > 0.8


def test_a_side_that_has_lost_rows_is_refused():
    with pytest.raises(ValueError, match="lacks rows"):
        place_side(np.random.default_rng(0).random((1, 320)), 10, response=RESPONSE)
