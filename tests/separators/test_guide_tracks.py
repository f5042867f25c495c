"""A side that is audio: a close microphone, or someone humming."""

import numpy as np
import pytest
import soundfile as sf
from scipy import signal

import neurosep
from tests.support import RATE, audio, improvement, reed, refuses, succeeds

PART, OTHER = reed(12, 0, [1, 0.6, 0.4, 0.3]), reed(12, 1, [1, 0.1, 0.6], (62, 64, 65, 67, 69))
MIX = PART + OTHER


def close_microphone():
    heard = signal.lfilter([1, -0.7], [1], PART + 0.3 * OTHER)
    return heard + 0.05 * heard.std() * np.random.default_rng(0).standard_normal(len(heard))


@pytest.mark.parametrize("seconds", [0.23, 7.5, -0.1, -2])
def test_a_guide_is_lined_up_whatever_its_start_and_rate(seconds):
    samples, guide = round(seconds * RATE), close_microphone()
    guide = np.pad(guide, (max(samples, 0), 0))[max(-samples, 0) :]
    sf.write("mix.wav", MIX, RATE, "FLOAT")
    sf.write("guide.flac", signal.resample_poly(guide, 2, 1) / 2, 2 * RATE)
    report = succeeds("separate", "mix.wav", "--side", "guide.flac", "-o", "out")
    assert report["guide_offset"] == pytest.approx(seconds, abs=0.01)
    assert improvement(PART, audio("out/target.wav"), MIX) > (9 if seconds > -1 else 6)
    assert any("2.0 s without evidence" in x for x in report["warnings"]) == (seconds == -2)
    assert len(report["warnings"]) == (seconds == -2)


def test_a_tune_hummed_an_octave_down_picks_its_part():
    hummed = reed(12, 0, [1, 0.2, 0.05, 0], (45, 47, 48, 50, 52))
    result = neurosep.separate(MIX, RATE, hummed, side_is_audio=True, side_start=0)
    assert improvement(PART, result.target, MIX) > 4


def test_guides_to_other_music_are_not_lined_up_and_seldom_significant():
    p_values = []
    for seed in range(10, 18):
        unrelated = np.roll(reed(12, seed, [1, 0.5]), seed * RATE // 3)
        with pytest.warns(UserWarning) as said:
            p_values.append(neurosep.separate(MIX, RATE, unrelated, side_is_audio=True).p_value)
        assert "could not be lined up" in str(said[0].message)
    assert np.sum(np.less(p_values, 0.05)) <= 1, p_values


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--side-rate", 64], "its own rate"), (["--side-start", 30], "at least 1 s")],
)
def test_flags_that_do_not_fit_a_guide_are_refused(flags, cause):
    sf.write("mix.wav", MIX, RATE, "FLOAT")
    sf.write("guide.wav", PART, RATE, "FLOAT")
    assert cause in refuses("separate", "mix.wav", "--side", "guide.wav", *flags, "-o", "out")
