from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosep.attention import markov


def by_enumeration(log_likelihoods, prior, switching):
    """Each second's probabilities and the evidence, from every path through the sources."""
    seconds, _, sources = log_likelihoods.shape
    plain = np.exp(log_likelihoods)
    likelihoods = (1 - markov._LAPSE) * plain + markov._LAPSE * plain.mean(axis=2, keepdims=True)
    weights = np.zeros((seconds, sources))
    for path in product(range(sources), repeat=seconds):
        fit = prior @ likelihoods[range(seconds), :, path].prod(axis=0) / sources
        for every, share in switching.items():
            steps = [
                1 - 1 / every if a == b else 1 / every / (sources - 1) for a, b in pairwise(path)
            ]
            weights[range(seconds), path] += share * fit * np.prod(steps)
    return weights / weights[0].sum(), np.log(weights[0].sum())


@given(st.integers(0, 999), st.integers(2, 3), st.sampled_from([None, 2, 7.5, np.inf]))
def test_the_filter_and_the_smoother_match_enumeration(seed, sources, switch_every):
    rng = np.random.default_rng(seed)
    evidence, prior = rng.normal(0, 2, (4, 3, sources)), rng.dirichlet(np.ones(3))
    switching = {switch_every: 1} if switch_every else markov.IN_A_RECORDING
    probabilities, log_evidence = by_enumeration(evidence, prior, switching)
    found = markov.smooth(evidence, prior, switch_every)
    np.testing.assert_allclose(found.probabilities, probabilities, atol=1e-5)
    assert found.log_evidence == pytest.approx(log_evidence)

    chain = markov.Filter(prior, sources, switch_every)
    for now, second in enumerate(evidence, 1):
        from_the_past = by_enumeration(evidence[:now], prior, switching)[0][-1]
        np.testing.assert_allclose(chain.update(second), from_the_past)


def for_the_first(nats):
    return np.c_[nats, np.zeros(len(nats))][:, None]


def test_never_holds_against_any_evidence_and_nothing_overflows():
    evidence = for_the_first(np.r_[np.full(2000, 1e4), np.full(2100, -1e4)])
    assert markov.smooth(evidence, np.ones(1), np.inf).probabilities[:, 1].min() > 0.999
    followed = markov.smooth(evidence, np.ones(1), None).probabilities.argmax(axis=1)
    assert followed.tolist() == [0] * 2000 + [1] * 2100


def test_a_doubtful_spell_counts_only_for_a_listener_who_is_seen_to_switch():
    spell = np.r_[np.full(30, 0.5), np.full(20, -0.5), np.full(30, 0.5)]
    restless, steady = np.tile(np.repeat([1, -1], 30), 10), np.ones(600)
    found = [
        markov.smooth(for_the_first(np.r_[spell, rest]), np.ones(1), None).probabilities[40, 1]
        for rest in (restless, steady)
    ]
    assert found[0] > 0.9
    assert found[1] < 0.3


def test_one_extreme_second_is_no_switch():
    nats = np.full(21, 10.0)
    nats[10] = -500
    assert markov.smooth(for_the_first(nats), np.ones(1), None).probabilities[10, 0] > 0.99
