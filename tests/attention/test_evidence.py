from dataclasses import replace

import numpy as np
import pytest

from neurosep.attention import course
from neurosep.attention.side import Side
from neurosep.decoding.response import RATES_HZ, measure
from tests.attention.listening import (
    FAST_HZ,
    FRAME_RATE,
    SLOW_HZ,
    band,
    decoded,
    envelopes,
    follow,
    loudness,
)
from tests.support import research_data


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def first_source(found):
    return found.probabilities[:, 0].mean()


@pytest.mark.parametrize(("edges", "gain"), [(SLOW_HZ, 0.5), (FAST_HZ, 0.3)])
def test_the_rates_that_carry_the_evidence_are_learnt(rng, edges, gain):
    heard = loudness(2, 300, rng)
    found = follow(heard, decoded(*heard, gain, rng, edges))
    slow, fast = np.interp([0.6, 5], RATES_HZ, np.abs(found.shape.attended))
    assert (fast < slow / 5) == (edges == SLOW_HZ)
    assert first_source(found) > 0.9


def test_artefacts_do_not_drown_the_evidence(rng):
    heard = loudness(2, 200, rng)
    side = decoded(*heard, 0.5, rng)
    clean = follow(heard, side)
    for start in rng.integers(len(side) - 10, size=8):
        side[start : start + 10] += 60 * rng.choice([-1, 1])
    side += np.linspace(0, 3, len(side))
    assert follow(heard, side).log_evidence > 0.7 * clean.log_evidence > 10


def test_sound_that_leaks_into_the_electrodes_does_not_hide_attention(rng):
    heard = loudness(2, 300, rng)
    side = decoded(*heard, 0.5, rng) + band(heard.sum(axis=0), FAST_HZ)
    assert first_source(follow(heard, side)) > 0.9


def test_a_sources_level_does_not_count(rng):
    heard = loudness(3, 60, rng)
    side = Side(decoded(*heard[:2], 0.4, rng)[None], FRAME_RATE)
    even = envelopes(heard)
    uneven = replace(even, levels=even.levels * [[0.01], [1], [30]])
    found = (course.follow(None, each, side, None).probabilities for each in (even, uneven))
    np.testing.assert_allclose(*found, atol=1e-6)


def test_a_silent_source_is_not_attended(rng):
    heard = loudness(2, 20, rng)
    both = envelopes(heard)
    one = replace(both, levels=both.levels * [[1], [0]])
    assert first_source(course.follow(None, one, Side(heard[:1], FRAME_RATE), None)) > 0.99


def test_switches_are_found_unless_the_user_rules_them_out(rng):
    heard = loudness(2, 400, rng)
    is_second = np.arange(heard.shape[1]) // (100 * FRAME_RATE) % 2
    side = decoded(*np.where(is_second, heard[::-1], heard), 1, rng)
    assert follow(heard, side).switches == pytest.approx([100, 200, 300], abs=15)
    assert np.ptp(follow(heard, side, np.inf).probabilities[:, 0]) < 1e-4


def test_a_measured_response_sharpens_short_trials(rng):
    def trial(seconds):
        heard = loudness(2, seconds, rng)
        return heard, decoded(*heard, 0.9, rng, (2.5, 4))

    heard, side = trial(600)
    response = measure([(side[None], heard[:1], [heard[1:]])], FRAME_RATE)
    trials = [trial(10) for _ in range(30)]
    without, knowing = (
        np.mean([first_source(follow(*each, response=known)) for each in trials])
        for known in (None, response)
    )
    assert knowing > without + 0.05


@pytest.mark.parametrize(("decoder", "least"), [("ridge", 0.82), ("cnn", 0.92)])
def test_real_listeners_are_followed_as_often_as_is_claimed(decoder, least):
    """With the stories' own envelopes, for the listeners who were not tuned on."""
    with np.load(research_data("listeners/story.npz")) as story:
        frames = 570 * 125
        levels = np.float64([story["attended"], story["ignored"]]).clip(0)[:, :frames:5]
        sides = np.float64(story[decoder][1::2, :frames])
    found = []
    for heard, trials in zip(np.split(levels, 10, 1), np.split(sides, 10, 1), strict=True):
        stories = course.Envelopes(heard, np.arange(heard.shape[1]) / 25, 25)
        found += [course.follow(None, stories, Side(x[None], 125), None) for x in trials]
    attended = np.concatenate([each.probabilities[:, 0] for each in found])
    right, confidence = np.mean(attended > 0.5), np.mean(np.maximum(attended, 1 - attended))
    assert right > least
    assert confidence == pytest.approx(right, abs=0.08)
