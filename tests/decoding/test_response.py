import numpy as np
import pytest
from scipy import signal

from neurosep.decoding.response import LEAK, RATES_HZ, measure
from tests.support import slow_noise

RATE = 32


def test_the_response_is_scipys_coherence_with_its_phase():
    rng = np.random.default_rng(0)
    attended, ignored, noise = slow_noise((3, 1, 200_000), rng)
    output = np.roll(attended, 1) + 0.5 * ignored + 2 * noise
    found = measure([(output, attended, [ignored])], RATE)
    for curve, sound in zip(found.curves, (attended, ignored), strict=True):
        hz, cross = signal.csd(sound[0], output[0], RATE, nperseg=256)
        powers = signal.welch(np.r_[sound, output], RATE, nperseg=256)[1]
        wanted = np.interp(RATES_HZ, hz, cross / np.sqrt(powers.prod(axis=0)))
        np.testing.assert_allclose(curve[1:-1], wanted[1:-1], atol=0.07)


def test_the_strength_is_the_z_score_of_a_second():
    sound, noise = np.random.default_rng(0).standard_normal((2, 1, 100_000))
    found = measure([(0.2 * sound + noise, sound, [])], RATE)
    assert found.strength == pytest.approx(0.2 / 1.04**0.5 * (2 * RATES_HZ[-1]) ** 0.5, rel=0.05)
    np.testing.assert_array_equal(found.ignored, LEAK * found.attended)


def test_noise_is_mostly_put_down_to_chance():
    rng = np.random.default_rng(0)
    trials = (slow_noise((2, 1, 600 * RATE), rng) for _ in range(20))
    assert np.mean([measure([(*each, [])], RATE).strength for each in trials]) < 0.1
