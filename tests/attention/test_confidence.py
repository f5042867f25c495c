import numpy as np
import pytest

from neurosep import separate
from neurosep.arrays import standardised
from neurosep.attention.groups import CrossProducts, posterior
from neurosep.attention.parts import GroupPosterior
from tests.attention.listening import decoded, follow, loudness
from tests.support import RATE, SIDE_RATE, duo, envelope, slow_noise, talkers


def choices(sources, gains, rng):
    """The confidence, and how much of the time the first source won, for a side of each gain."""
    for gain in gains:
        heard = loudness(sources, 30, rng)
        found = follow(heard, decoded(heard[0], heard[1:].sum(axis=0), gain, rng)).probabilities
        yield found.max(axis=1).mean(), np.mean(found.argmax(axis=1) == 0)


@pytest.mark.slow
@pytest.mark.parametrize("sources", [2, 4])
def test_the_confidence_is_how_often_the_choice_is_right(sources):
    rng = np.random.default_rng(0)
    gains = rng.uniform(-0.2, 0.8, 300).clip(0)
    confidence, right = np.transpose(sorted(choices(sources, gains, rng)))
    thirds = [x.reshape(3, -1).mean(axis=1) for x in (confidence, right)]
    assert np.ptp(thirds[1]) > 0.3
    np.testing.assert_allclose(*thirds, atol=0.1)


def test_overwhelming_evidence_does_not_overflow():
    sums = CrossProducts(np.array([[900.0, 10.0]]), np.eye(2), 300.0)
    assert posterior(sums, np.eye(2)).groups.tolist() == pytest.approx([1, 0])


def test_a_target_of_parts_is_right_if_it_favours_the_attended_group():
    groups = np.array([[1.0, 1, 0], [0, 0, 1]])
    found = GroupPosterior(np.zeros(3), groups, np.array([0.9, 0.1]), np.ones(3), 2)
    shares = [[1, 0.6, 0.2], [0, 0.1, 0.9], [0.5, 0.5, 0.5]]
    assert [found.confidence(np.array(s)) for s in shares] == pytest.approx([0.9, 0.1, 0.5])


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore:The side information fits", "ignore:The result has low confidence"
)
def test_nmf_is_sure_of_a_true_side_and_not_of_noise():
    low, high = duo(8)
    assert separate(low + high, RATE, envelope(low)).confidence > 0.9
    noise = slow_noise((8, 8 * SIDE_RATE), np.random.default_rng(0))
    assert np.mean([separate(low + high, RATE, row).confidence for row in noise]) < 0.7


@pytest.mark.parametrize("noise", [0.5, 0.8, 1.1])
def test_clean_eeg_that_follows_the_ignored_talker_a_little_is_still_trusted(noise):
    high, low = talkers(20)
    attended, ignored = (standardised(envelope(x).clip(0) ** 0.6) for x in (high, low))
    side = attended + ignored / 3 + noise * np.roll(attended[::-1], 5 * SIDE_RATE)
    result = separate(np.c_[high, low], RATE, side)
    assert result.confidence > 0.8
    assert np.std(result.target[:, 1]) < 0.05 * np.std(low)


def test_a_side_that_follows_both_talkers_is_significant_but_leaves_the_mixture():
    high, low = talkers(12)
    mix = np.c_[high, low]
    side = standardised(envelope(high)) + standardised(envelope(low))
    with pytest.warns(UserWarning, match="low confidence|the whole mixture"):
        result = separate(mix, RATE, side)
    assert result.p_value < 0.05
    assert np.corrcoef(result.target.ravel(), mix.ravel())[0, 1] > 0.999
    assert result.confidence < 0.6
