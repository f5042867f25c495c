import numpy as np
import pytest

from neurosep.decoding.latency import common_offset
from neurosep.decoding.preprocessing import BANDS, RATE, Eeg, Preprocessing, resampled
from tests.support import eeg_for, research_data, slow_noise


def trials(offsets, noise=3.0):
    rng = np.random.default_rng(0)
    for offset in offsets:
        heard = slow_noise(round(40 * RATE), rng)
        yield eeg_for(heard, rng, delay=round((0.15 + offset) * RATE), noise=noise).T, heard[None]


@pytest.mark.parametrize("offset", [-4.5, -0.5, 0.4, 2])
def test_a_common_offset_is_found(offset):
    assert common_offset(trials([offset] * 6)) == pytest.approx(offset, abs=0.05)


def test_there_is_none_in_step_or_in_noise_or_for_one_outlying_trial():
    assert common_offset(trials([0.1] * 6)) == 0
    assert common_offset(trials([2] * 6, noise=1e3)) == 0
    assert common_offset(trials([0] * 5 + [2])) == 0


def test_it_is_found_in_real_eeg():
    heard = []
    for path in sorted(research_data("eeg/dtu").glob("DTU_S2_*.npz")):
        with np.load(path) as trial:
            eeg, envelope = (resampled(trial[name].T, 64) for name in ("eeg", "envelope"))
        heard.append((Preprocessing(BANDS[0]).apply(Eeg(eeg, np.ones(64, bool))), envelope))
    assert common_offset(heard) == 0
    late = ((np.roll(eeg, round(1.5 * RATE), axis=1), envelope) for eeg, envelope in heard)
    assert common_offset(late) == pytest.approx(1.5, abs=0.1)
