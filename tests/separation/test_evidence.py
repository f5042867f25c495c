from itertools import product

import numpy as np
import pytest
from scipy import stats

from neurosep.separation import evidence
from neurosep.separation.fitting import analysis_for, fit_mixture
from neurosep.separation.grouping import attended_probability
from neurosep.separation.segments import Mixture
from neurosep.separation.settings import Settings
from tests.support import RATE, duo, slow_noise

SETTINGS = Settings.choose(RATE, components=8)
FRAME_RATE = analysis_for(RATE, SETTINGS).frame_rate


@pytest.fixture(scope="module")
def fits():
    sound = sum(duo(15)).astype(np.float32)[:, None]
    (segment,) = fit_mixture(Mixture(lambda: iter([sound]), RATE, len(sound)), SETTINGS, 1)
    return [fit.factors for fit in segment.fits]


def p_value(side, fits):
    return evidence.p_value(evidence.shift_scores(side, fits, slice(None), FRAME_RATE))


def tally(side, factors):
    borders = np.array([0, side.shape[1]])
    return evidence.tallies(side, [factors], borders, FRAME_RATE)[0].total(slice(None))


@pytest.mark.parametrize("rows", [1, 4])
def test_the_p_value_of_noise_is_uniform(fits, rows):
    rng, shape = np.random.default_rng(0), (rows, fits[0].h.shape[1])
    p_values = np.array([p_value(slow_noise(shape, rng), fits) for _ in range(1000)])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert 0.03 < np.mean(p_values < 0.05) < 0.07


def test_a_side_that_follows_the_audio_has_the_least_p_value_possible(fits):
    assert p_value(fits[0].h[:3].astype(float), fits) == 1 / fits[0].h.shape[1]


def test_the_spread_is_how_far_the_products_vary_by_chance(fits):
    rng, shape = np.random.default_rng(0), (1, fits[0].h.shape[1])
    tallies = [tally(slow_noise(shape, rng), fits[0]) for _ in range(500)]
    z = [each.products[0] / np.sqrt(np.diag(each.spread)) for each in tallies]
    np.testing.assert_allclose(np.std(z, axis=0), 1, atol=0.15)


@pytest.mark.parametrize("rows", [1, 3])
def test_the_sampler_finds_the_posterior_that_enumeration_gives(fits, rows):
    rng, factors = np.random.default_rng(1), fits[0]._replace(w=fits[0].w[:, :7], h=fits[0].h[:7])
    side = 8 * factors.h[:rows] + slow_noise((rows, factors.h.shape[1]), rng)
    weighed = evidence.weigh(tally(side, factors))
    coupling = np.triu(rng.normal(0, 0.4, (7, 7)), 1)
    coupling += coupling.T
    groupings = np.array(list(product([0.0, 1.0], repeat=7)))[1:-1]
    log_posterior = [
        evidence.log_likelihood(members, weighed)
        + np.sum(coupling * np.equal.outer(members, members)) / 2
        for members in groupings
    ]
    exact = np.average(groupings, axis=0, weights=np.exp(log_posterior))
    sampled = np.mean([attended_probability(weighed, coupling, rng) for _ in range(30)], axis=0)
    assert np.ptp(exact) > 0.2
    np.testing.assert_allclose(sampled, exact, atol=0.03)


def test_an_envelope_with_a_leak_of_the_rest_points_at_the_source_alone():
    """Without the leak in the model, all components but one would fit this side better."""
    heard = np.array([[1, 1, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4]])
    weighed = evidence.weigh(evidence.Tally(3 * heard, np.eye(8), 100.0))
    groupings = np.array(list(product([0.0, 1.0], repeat=8)))[1:-1]
    best = max(groupings, key=lambda members: evidence.log_likelihood(members, weighed))
    assert best.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
