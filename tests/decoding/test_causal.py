from functools import cache

import numpy as np
import pytest
from scipy.signal import resample_poly

from neurosep import Decoder
from neurosep.decoders.causal import CausalDecoder
from tests.support import SIDE_RATE, trial


@cache
def decoder():
    eeg, heard = zip(*(trial(30, seed, noise=2) for seed in range(3)), strict=True)
    return Decoder.train(eeg, heard, SIDE_RATE)


def as_it_comes(eeg, rate):
    causal = CausalDecoder(decoder().model, rate)
    pieces = np.array_split(eeg.T, 2 * len(eeg) // rate + 1, axis=1)
    return np.hstack([causal.decode(piece).side for piece in pieces])[0]


def agreement(side, offline, start, stop):
    return np.corrcoef(side[32 * start : 32 * stop], offline[32 * start : 32 * stop])[0, 1]


@pytest.mark.parametrize("rate", [64, 250, 500])
def test_the_side_is_the_offline_one_whatever_the_amplifiers_rate_and_offsets(rate):
    eeg = resample_poly(trial(40, seed=9, noise=2)[0], rate, SIDE_RATE)
    side = as_it_comes(eeg + 1e4 * np.arange(6), rate)
    assert 39.3 < len(side) / 32 < 39.7  # it waits for the lags, and no longer
    assert agreement(side, decoder().decode(eeg, rate)[0], 2, 39) > 0.97


def test_lost_packets_and_a_dead_channel_are_ridden_out_and_a_long_hole_stays_one():
    eeg, _ = trial(60, seed=9, noise=2)
    offline = decoder().decode(eeg, SIDE_RATE)[0]
    eeg[40::50] = np.nan
    eeg[20 * SIDE_RATE : 30 * SIDE_RATE] = np.nan
    eeg[45 * SIDE_RATE :, 2] = np.inf
    side = as_it_comes(eeg, SIDE_RATE)
    assert np.isnan(side[21 * 32 : 30 * 32]).all()
    for span in [(2, 19), (32, 44), (46, 59)]:
        assert agreement(side, offline, *span) > 0.9
