from itertools import product

import numpy as np
import pytest
from scipy import stats

from neurosep import offline
from neurosep.arrays import unit_rows
from neurosep.attention import groups, significance
from neurosep.attention.groups import Z_CAP, CrossProducts
from neurosep.attention.parts import TYPICAL_STRENGTH, sample_groups
from neurosep.attention.responses import TYPICAL
from neurosep.attention.side import Side
from neurosep.dsp.segments import AudioStream
from neurosep.separators.nmf import NMF
from tests.support import RATE, duo, slow_noise

FRAME_RATE = RATE / NMF().window(RATE)[1]


@pytest.fixture(scope="module")
def candidates():
    mixture = AudioStream.from_array(sum(duo(15)).astype(np.float32)[:, None], RATE)
    (only,) = offline.propose(mixture, NMF(components=8), 1).candidates
    return only


@pytest.fixture(scope="module")
def fits(candidates):
    """Each fit's (K, frames) energies."""
    return [parts.energies for parts in candidates.sets]


def rank(side, candidates):
    """The p-value, were there no search to pay for."""
    scores = significance.shift_scores(Side(side, candidates.frame_rate), candidates)
    return np.mean(scores >= scores[0])


def summed(side, energies):
    borders = np.array([0, side.shape[1]])
    (sums,) = groups.cross_products(side, [energies], borders, FRAME_RATE, TYPICAL)
    return sums.total(slice(None))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 4])
def test_the_rank_of_noise_among_its_shifts_is_uniform(candidates, rows):
    rng, shape = np.random.default_rng(0), (rows, len(candidates.times))
    ranks = np.array([rank(slow_noise(shape, rng), candidates) for _ in range(1000)])
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert 0.03 < np.mean(ranks < 0.05) < 0.07


def test_a_side_that_follows_the_audio_ranks_first(candidates, fits):
    assert rank(fits[0][:3], candidates) == 1 / len(candidates.times)


def test_the_spread_is_how_far_the_products_vary_by_chance(fits):
    rng, shape = np.random.default_rng(0), (1, fits[0].shape[1])
    draws = [summed(slow_noise(shape, rng), fits[0]) for _ in range(500)]
    z = [each.products[0] / np.sqrt(np.diag(each.spread)) for each in draws]
    np.testing.assert_allclose(np.std(z, axis=0), 1, atol=0.15)


@pytest.mark.parametrize("rows", [1, 3])
def test_the_sampler_finds_the_posterior_that_enumeration_gives(fits, rows):
    rng, energies = np.random.default_rng(1), fits[0][:7]
    side = 8 * unit_rows(energies[:rows]) + slow_noise((rows, energies.shape[1]), rng)
    weighed = groups.weigh(summed(side, energies), TYPICAL_STRENGTH, Z_CAP)
    coupling = np.triu(rng.normal(0, 0.4, (7, 7)), 1)
    coupling += coupling.T
    groupings = np.array(list(product([0.0, 1.0], repeat=7)))[1:-1]
    log_posterior = [
        groups.log_likelihood(members, weighed)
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
    weighed = groups.weigh(CrossProducts(3 * heard, np.eye(8), 100.0), TYPICAL_STRENGTH, Z_CAP)
    groupings = np.array(list(product([0.0, 1.0], repeat=8)))[1:-1]
    best = max(groupings, key=lambda members: groups.log_likelihood(members, weighed))
    assert best.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
