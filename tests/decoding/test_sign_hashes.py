from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from neurosep.decoding.preprocessing import Eeg, resampled
from neurosep.decoding.sign_hashes import SignHashes, white_rows
from neurosep.decoding.signatures import same_pairs, signature
from tests.support import SIDE_RATE, eeg_for, research_data, slow_noise

BAND = signal.butter(4, [1, 8], "bandpass", fs=SIDE_RATE, output="sos")
SAVED_AGAIN = {
    "in volts": lambda x: (1e-6 * x, SIDE_RATE),
    "re-referenced": lambda x: (x - x[1], SIDE_RATE),
    "filtered": lambda x: (signal.sosfiltfilt(BAND, x), SIDE_RATE),
    "filtered causally": lambda x: (signal.sosfilt(BAND, x), SIDE_RATE),
    "resampled": lambda x: (signal.resample_poly(x, 100, SIDE_RATE, axis=1)[:, 3:], 100),
}


def white(eeg, rate=SIDE_RATE):
    return white_rows(Eeg(resampled(eeg, rate), np.ones(len(eeg), bool)))


@cache
def listeners():
    """They hear one story, and follow it closely."""
    rng = np.random.default_rng(0)
    heard = slow_noise(60 * SIDE_RATE, rng)
    return [eeg_for(heard, rng, channels=8, noise=0.5).T for _ in range(5)]


@pytest.mark.parametrize("change", SAVED_AGAIN)
@pytest.mark.parametrize("is_real", [False, True])
def test_a_recording_is_known_again_and_others_of_the_same_story_are_not(change, is_real):
    recordings = listeners()
    if is_real:
        paths = sorted(research_data("eeg/dtu").glob("*.npz"))[:5]
        recordings = [np.load(path)["eeg"].T for path in paths]
    known = SignHashes([white(eeg) > 0 for eeg in recordings])
    assert not known.among_themselves()
    (match,) = known.matches(SignHashes([white(*SAVED_AGAIN[change](recordings[3])) > 0]))
    assert match.first == 3 and abs(match.shift) <= 4


@given(st.integers(0, 40 * SIDE_RATE), st.integers(6, 20), st.booleans())
def test_any_excerpt_that_shares_a_few_seconds_is_placed(start, seconds, is_first):
    eeg = listeners()[0]
    pair = [eeg[:, start:][:, : seconds * SIDE_RATE], eeg[:, 3 * SIDE_RATE : 44 * SIDE_RATE]]
    pair = pair if is_first else pair[::-1]
    (match,) = SignHashes([white(x) > 0 for x in pair]).among_themselves()
    assert abs(match.shift - (3 * SIDE_RATE - start) / 2 * (1 if is_first else -1)) <= 2


@pytest.mark.parametrize("channels", [1, 8])
def test_signatures_pair_copies_and_not_listeners_who_hear_alike(channels):
    recordings = [eeg[:channels] for eeg in listeners()]
    signatures = [signature(white(eeg)) for eeg in [*recordings, 3 * recordings[2] + 1]]
    assert same_pairs(["", "a user's own", *signatures]) == [(4, 7)]
