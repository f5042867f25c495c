"""Panned ensembles, rival sets of candidates, and a confidence that allows for no fit at all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurosep
from neurosep.spatial import panned, places
from tests.support import RATE, envelope, improvement, placed, reed, talkers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SECONDS = 12


def instruments():
    """Three that play in their own rhythms, and in ranges that overlap."""
    timbres = [1, 0.6, 0.4, 0.3], [1, 0.1, 0.6, 0.05, 0.3], [0.5, 1, 0.3, 0.4]
    pitches = np.array([57, 59, 60, 62, 64])
    return [reed(SECONDS, n, partials, pitches + 5 * n) for n, partials in enumerate(timbres)]


def at_pans(sounds, degrees):
    pans = np.radians(degrees)
    return np.float32(
        [np.outer(x, [np.cos(a), np.sin(a)]) for x, a in zip(sounds, pans, strict=True)]
    )


TRIO = instruments()


@settings(max_examples=5)
@given(st.floats(0, 25), st.floats(6, 30), st.floats(6, 30), st.floats(0.3, 1))
def test_places_are_found_and_their_images_add_up(first, gap, next_gap, level):
    degrees = np.cumsum([first, gap, next_gap])
    mix = at_pans([level * TRIO[0], *TRIO[1:]], degrees).sum(axis=0)[: 6 * RATE]
    found = places.find(places.histogram(mix, RATE))
    np.testing.assert_allclose(np.degrees(found.angles), degrees, atol=0.5)
    images = panned.unmix(mix, RATE, found, np.random.default_rng(0))
    np.testing.assert_allclose(images.sum(axis=0), mix, atol=0.01 * np.abs(mix).max())


@pytest.mark.parametrize("target", range(3))
def test_a_trio_in_two_channels_is_counted_and_comes_apart(target):
    images = at_pans(TRIO, [15, 45, 70])
    result = neurosep.separate(images.sum(axis=0), RATE, envelope(images[target]))
    assert (result.separator, result.sources_found) == ("ensemble", 3)
    assert result.attention[f"source_{target + 1}"] > 0.9
    assert improvement(images[target], result.target, images.sum(axis=0)) > 15


def test_solos_name_an_ensembles_places():
    images = at_pans(TRIO, [70, 15, 45])
    solos = {str(n): x[::-1] for n, x in enumerate(TRIO)}
    result = neurosep.separate(images.sum(axis=0), RATE, envelope(images[0]), solos=solos)
    assert result.separator == "ensemble"
    assert result.attention["0"] > 0.9


def test_a_strong_side_parts_two_instruments_in_one_place_and_noise_does_not():
    images = at_pans(TRIO, [20, 65, 20])
    mix = images.sum(axis=0)
    assert improvement(images[0], neurosep.separate(mix, RATE, envelope(images[0])).target, mix) > 8
    by_noise = neurosep.separate(mix, RATE, np.random.default_rng(0).standard_normal(64 * SECONDS))
    assert list(by_noise.attention) == ["source_1", "source_2"]


def test_a_strong_side_finds_a_soft_talker_whom_the_count_has_missed(monkeypatch):
    monkeypatch.setattr("neurosep.spatial.counting._AGAINST_FURTHER", 100)
    voices = [*talkers(SECONDS), 0.6 * talkers(SECONDS, seed=5)[0]]
    images = [placed(x, place) for x, place in zip(voices, (1, 7, 4), strict=True)]
    mix = sum(images)
    result = neurosep.separate(mix, RATE, envelope(images[2]))
    assert result.sources_found > 2
    assert improvement(images[2], result.target, mix) > 5
    noise = np.random.default_rng(0).standard_normal(64 * SECONDS)
    assert neurosep.separate(mix, RATE, noise).sources_found == 2


def test_one_instrument_alone_stays_whole_and_is_no_sure_choice():
    alone = np.float32(TRIO[0])
    result = neurosep.separate(alone, RATE, envelope(alone))
    np.testing.assert_array_equal(result.target, alone)
    assert not result.came_apart
    assert result.confidence == 0.5


def test_a_candidate_that_holds_two_sources_is_not_sure():
    one, other = talkers(SECONDS)
    third = talkers(SECONDS, seed=5)[0]
    mix = one + other + third
    whole = neurosep.separate(mix, RATE, envelope(third), stems=[one + other, third])
    part = neurosep.separate(mix, RATE, envelope(one), stems=[one + other, third])
    assert part.attention["stem_1"] > 0.95
    assert whole.confidence > 0.95
    assert part.confidence < whole.confidence - 0.03


def test_badly_distorted_stems_leave_no_rest():
    voices = talkers(SECONDS)
    clipped = [np.clip(x, -0.2 * x.std(), 0.2 * x.std()) for x in voices]
    result = neurosep.separate(sum(voices), RATE, envelope(voices[0]), stems=clipped)
    assert result.attention["stem_1"] > 0.9
    assert improvement(voices[0], result.target, sum(voices)) > 5
