from itertools import product

import numpy as np
import pytest
from scipy import stats

from neurosep import pipeline
from neurosep.arrays import unit_rows
from neurosep.attention import evidence
from neurosep.attention.evidence import TYPICAL_STRENGTH, CrossProducts
from neurosep.attention.parts import sample_groups
from neurosep.audio.segments import AudioStream
from neurosep.candidates.interface import Given
from neurosep.settings import Settings
from tests.support import RATE, duo, slow_noise

SETTINGS = Settings.choose(RATE, components=8)
FRAME_RATE = RATE / SETTINGS.hop_length


@pytest.fixture(scope="module")
def fits():
    """Each fit's (K, frames) energies."""
    mixture = AudioStream.from_array(sum(duo(15)).astype(np.float32)[:, None], RATE)
    (segment,) = pipeline.propose(mixture, SETTINGS, Given(), 1).segments
    return [parts.energies for parts in segment.candidates.sets]


def p_value(side, fits):
    return evidence.p_value(evidence.shift_scores(side, fits, slice(None), FRAME_RATE))


def summed(side, energies):
    borders = np.array([0, side.shape[1]])
    return evidence.cross_products(side, [energies], borders, FRAME_RATE)[0].total(slice(None))


@pytest.mark.parametrize("rows", [1, 4])
def test_the_p_value_of_noise_is_uniform(fits, rows):
    rng, shape = np.random.default_rng(0), (rows, fits[0].shape[1])
    p_values = np.array([p_value(slow_noise(shape, rng), fits) for _ in range(1000)])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert 0.03 < np.mean(p_values < 0.05) < 0.07


def test_a_side_that_follows_the_audio_has_the_least_p_value_possible(fits):
    assert p_value(fits[0][:3], fits) == 1 / fits[0].shape[1]


def test_the_spread_is_how_far_the_products_vary_by_chance(fits):
    rng, shape = np.random.default_rng(0), (1, fits[0].shape[1])
    draws = [summed(slow_noise(shape, rng), fits[0]) for _ in range(500)]
    z = [each.products[0] / np.sqrt(np.diag(each.spread)) for each in draws]
    np.testing.assert_allclose(np.std(z, axis=0), 1, atol=0.15)


@pytest.mark.parametrize("rows", [1, 3])
def test_the_sampler_finds_the_posterior_that_enumeration_gives(fits, rows):
    rng, energies = np.random.default_rng(1), fits[0][:7]
    side = 8 * unit_rows(energies[:rows]) + slow_noise((rows, energies.shape[1]), rng)
    weighed = evidence.weigh(summed(side, energies), TYPICAL_STRENGTH)
    coupling = np.triu(rng.normal(0, 0.4, (7, 7)), 1)
    coupling += coupling.T
    groupings = np.array(list(product([0.0, 1.0], repeat=7)))[1:-1]
    log_posterior = [
        evidence.log_likelihood(members, weighed)
        + np.sum(coupling * np.equal.outer(members, members)) / 2
        for members in groupings
    ]
    exact = np.average(groupings, axis=0, weights=np.exp(log_posterior))
    sampled = np.mean([sample_groups(weighed, coupling, rng) for _ in range(30)], axis=(0, 1))
    assert np.ptp(exact) > 0.2
    np.testing.assert_allclose(sampled, exact, atol=0.03)


def test_an_envelope_with_a_leak_of_the_rest_points_at_the_source_alone():
    """Without the leak in the model, all components but one would fit this side better."""
    heard = np.array([[1, 1, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4]])
    weighed = evidence.weigh(CrossProducts(3 * heard, np.eye(8), 100.0), TYPICAL_STRENGTH)
    groupings = np.array(list(product([0.0, 1.0], repeat=8)))[1:-1]
    best = max(groupings, key=lambda members: evidence.log_likelihood(members, weighed))
    assert best.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
