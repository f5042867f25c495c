import librosa
import numpy as np
import pytest
import soundfile as sf
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosep import offline
from neurosep.attention import course, significance
from neurosep.attention.side import Timing, place_side
from neurosep.dsp.segments import AudioStream
from neurosep.separators.nmf import NMF
from tests.attention.listening import FRAME_RATE, decoded, follow, loudness
from tests.support import research_data, slow_noise

SONGS = ("bach01", "bach02", "bach03", "armygeddon", "feelings", "funk1", "funk2", "nz1", "nz2")


def slipped(side, offset, drift=0.0):
    times = np.arange(len(side)) / FRAME_RATE
    return np.interp(times, offset + (1 + drift) * times, side)


@settings(max_examples=15)
@given(st.floats(-4.9, 4.9), st.floats(-0.05, 0.05))
def test_a_guide_track_is_put_in_step_from_start_to_end(offset, drift):
    heard = loudness(2, 60, np.random.default_rng(0))
    found = follow(heard, slipped(heard[1], offset, drift))
    ends = np.array([0, 60])
    assert found.side.own_times(ends) == pytest.approx(offset + (1 + drift) * ends, abs=0.05)
    assert found.probabilities[:, 1].mean() > 0.98


def test_a_weak_side_is_put_in_step_given_minutes():
    rng = np.random.default_rng(0)
    heard = loudness(2, 500, rng)
    found = follow(heard, slipped(decoded(*heard, 0.4, rng), 1.5))
    assert found.side.timing == pytest.approx((1.5, 0), abs=0.15)
    assert found.probabilities[:, 0].mean() > 0.9


@pytest.mark.parametrize("gain", [0, 0.4, 5])
def test_a_side_that_is_in_step_or_is_noise_is_left_alone(gain):
    rng = np.random.default_rng(0)
    for _ in range(40):
        heard = loudness(2, 40, rng)
        assert follow(heard, decoded(*heard, gain, rng)).side.timing == Timing()


def test_a_sound_that_repeats_keeps_its_stated_timing():
    rng = np.random.default_rng(0)
    heard = np.tile(loudness(2, 2, rng), 20)
    assert follow(heard, heard[0] + slow_noise(heard.shape[1], rng)).side.timing == Timing()


@pytest.mark.slow
def test_rows_of_another_song_are_not_forced_into_step():
    paths = [sorted(research_data(f"duos/{name}").glob("*.flac")) for name in SONGS]
    stems = [[sf.read(path, always_2d=True) for path in song] for song in paths]
    for (first, rate), (second, _) in stems[:3]:
        mixture = AudioStream.from_array(np.float32(first + second), rate)
        proposal = offline.propose(mixture, NMF(), 1)
        heard = course.envelopes_of(proposal.candidates)
        for sound, _ in (stem for song in stems[3:] for stem in song):
            rows = librosa.feature.melspectrogram(y=sound.mean(axis=1), n_mels=16, power=1)
            side = place_side(rows, mixture.duration)
            assert course.follow(proposal.candidates, heard, side, None).side.timing == Timing()


def test_noise_gains_no_confidence_by_the_search():
    rng = np.random.default_rng(0)
    found = (follow(loudness(2, 50, rng), loudness(1, 50, rng)[0]) for _ in range(100))
    assert np.mean([each.probabilities.max(axis=1).mean() for each in found]) < 0.65


def test_an_offset_that_is_likely_but_not_clear_is_kept_as_doubt():
    rng = np.random.default_rng(0)
    trials = (loudness(2, 60, rng) for _ in range(30))
    found = [follow(heard, slipped(decoded(*heard, 0.5, rng), 2)) for heard in trials]
    doubts = [each.timing_doubt for each in found if each.side.timing == Timing()]
    assert 0.5 < max(doubts) < 0.95


def test_the_p_value_pays_for_the_search():
    best_of_all = np.r_[1.0, np.zeros(999)]
    assert 0.001 < significance.p_value(best_of_all) < 0.0012
    assert significance.p_value(best_of_all, np.log(10)) == pytest.approx(0.1)
    assert significance.p_value(best_of_all, 1e4) == 0.001
