import json
from pathlib import Path

import click
import numpy as np
import pytest
import soundfile as sf
import soxr

from neurosep import separate
from tests.support import (
    RATE,
    SAMPLES,
    audio,
    duo,
    envelope,
    improvement,
    invoke,
    placed,
    refuses,
    si_sdr,
    succeeds,
    talkers,
)

HIGH, LOW = talkers(12)
OTHER = talkers(12, seed=1)[0]
LEFT, RIGHT = placed(HIGH, 1), placed(LOW, 6)
STEMS = ["--stem", "ann.wav", "--stem", "bob.flac"]
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out", *STEMS]


@pytest.fixture(autouse=True)
def files():
    """Dry mono stems, unlike the mixture and each other in rate, level, sign and length."""
    sf.write("mix.wav", LEFT + RIGHT, RATE, "FLOAT")
    sf.write("ann.wav", -1e-3 * soxr.resample(HIGH, RATE, 44_100)[9:], 44_100, "FLOAT")
    sf.write("bob.flac", np.r_[LOW, np.zeros(30)], RATE)
    np.save("h.npy", envelope(RIGHT))


def test_the_attended_file_is_named_and_given_as_the_mixture_holds_it():
    status, out, err = invoke(*SEPARATE)
    assert (status, err) == (0, "")
    assert "(separator: stems)" in out
    assert "The likeliest source is bob.flac" in out
    target = audio("out/target.wav")
    assert improvement(RIGHT, target, LEFT + RIGHT) > 25
    np.testing.assert_allclose(target + audio("out/residual.wav"), LEFT + RIGHT, atol=1e-6)
    sf.write("bob.flac", -LOW, RATE)
    assert "(stem_2). Add --overwrite" in refuses(*SEPARATE)


def test_the_band_that_a_low_rate_has_lost_comes_from_the_mixture():
    slow = [soxr.resample(voice, RATE, 2000) for voice in (HIGH, LOW)]
    result = separate(HIGH + LOW, RATE, envelope(HIGH), stems=slow, stem_rate=2000)
    assert result.attention["stem_1"] > 0.99
    truth, target, mix = (
        x - soxr.resample(soxr.resample(x, RATE, 2400), 2400, RATE)
        for x in (HIGH, result.target.astype(float), HIGH + LOW)
    )
    assert improvement(truth, target, mix) > 2


def test_a_source_without_a_stem_is_a_candidate_unless_the_count_rules_it_out():
    mix, stems = HIGH + LOW + OTHER, {"ann": HIGH, "bob": LOW}
    result = separate(mix, RATE, envelope(OTHER), stems=stems)
    assert result.attention["the rest"] > 0.99
    assert improvement(OTHER, result.target, mix) > 15
    result = separate(mix, RATE, envelope(LOW), stems=stems, sources=2)
    assert list(result.attention) == ["ann", "bob"]
    assert improvement(LOW, result.target, mix) > 15


def test_noise_and_a_long_echo_are_no_candidate():
    mix = placed(HIGH, 1, ring=1.5) + placed(LOW, 6, ring=1.5)
    mix += 0.5 * mix.std() * np.random.default_rng(0).standard_normal(mix.shape)
    assert len(separate(mix, RATE, envelope(LOW), stems=[HIGH, LOW]).attention) == 2


@pytest.mark.parametrize("last_bits", [0, 1])
def test_a_silent_stem_is_set_aside(last_bits):
    noise = np.random.default_rng(0).integers(-last_bits, last_bits + 1, len(LOW))
    sf.write("drums.wav", noise.astype(np.int16), RATE)
    report = succeeds(*SEPARATE, "--stem", "drums.wav")
    assert list(report["attention"]) == ["ann.wav", "bob.flac"]
    assert report["warnings"] == ["The stem drums.wav is silent, or nearly, so it was set aside."]
    assert "Every stem is silent" in refuses(
        "separate", "mix.wav", "--blind", "--stem", "drums.wav"
    )


def test_stems_of_repeated_notes_are_accepted_only_in_step():
    t, rng = np.arange(8 * RATE) / RATE, np.random.default_rng(0)
    high, low = (
        rng.uniform(0, 1, 40)[(t / beat).astype(int)] ** 2
        * np.sin(np.pi * t / beat) ** 2
        * np.sin(2 * np.pi * hz * t)
        for hz, beat in [(440, 0.25), (156, 0.5)]
    )
    assert separate(high + low, RATE, envelope(low), stems=[high, low]).attention["stem_2"] > 0.9
    with pytest.raises(ValueError, match="stem_2 does not belong"):
        separate(high + low, RATE, envelope(low), stems=[high, np.roll(low, RATE)])


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("sources", [(HIGH, LOW), duo(12)], ids=["talkers", "instruments"])
def test_the_target_has_no_more_bleed_than_its_stem(sources, count):
    first, second = sources
    stems = [first + 0.05 * second, second + 0.05 * first][:count]
    target = separate(first + second, RATE, envelope(first), stems=stems).target
    assert si_sdr(first, target) > si_sdr(first, stems[0]) - 2


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("mix", [np.c_[HIGH, LOW], HIGH + 0.1 * LOW], ids=["dichotic", "uneven"])
def test_a_stem_may_be_a_whole_channel_or_most_of_the_mixture(mix, count):
    assert separate(mix, RATE, envelope(HIGH), stems=[HIGH, LOW][:count]).attention["stem_1"] > 0.9


def test_one_stem_is_enough_and_blind_keeps_the_order():
    succeeds("separate", "mix.wav", "--blind", "--stem", "bob.flac", "-o", "out")
    for number, image in [(1, RIGHT), (2, LEFT)]:
        assert improvement(image, audio(f"out/source_{number}.wav"), LEFT + RIGHT) > 10


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (
            OTHER,
            "The stem bob.flac does not belong to this mixture: "
            "its sound was not found in the mixture",
        ),
        (LOW[: 8 * RATE], "The stem bob.flac does not belong to this mixture: it lasts 8.00 s"),
        (np.roll(LOW, RATE // 2), "it runs 0.5 s late"),
        (HIGH, "The stem bob.flac is the same sound as the stem ann.wav"),
        ((LEFT + RIGHT) / 2, "The stem bob.flac is the same sound as the mixture"),
        (np.roll(LEFT + RIGHT, 200, axis=0).mean(axis=1) / 2, "the same sound as the mixture"),
        (
            (LEFT + RIGHT)[:, 1] / 2,
            "The stem bob.flac is the same sound as channel 2 of the mixture",
        ),
        (np.roll(HIGH, 300) / 2, "The stem bob.flac is the same sound as the stem ann.wav"),
        (OTHER / 100, "its sound was not found in the mixture"),
    ],
)
def test_a_stem_that_does_not_belong_gets_one_line(sound, cause):
    sf.write("ann.wav", HIGH, RATE)
    sf.write("bob.flac", sound, RATE)
    assert cause in refuses(*SEPARATE)


@pytest.mark.parametrize("flags", [["--separator", "nmf"], ["--save-factors"], ["--mu", 1]])
def test_another_separators_flags_are_bad_usage(flags):
    with pytest.raises(click.UsageError, match="not go with"):
        invoke(*SEPARATE, *flags)


def test_a_manifest_lists_stems_in_one_cell_and_equal_names_stay_apart():
    for name in ("ann", "bob"):
        Path(name).mkdir()
    Path("ann.wav").rename("ann/voice.wav")
    sf.write("bob/voice.wav", LOW, RATE)
    rows = ["id,mix,side,Stem", "a,mix.wav,h.npy,ann/voice.wav; bob\\voice.wav", "b,mix.wav,h.npy,"]
    Path("jobs.csv").write_text("\n".join(rows))
    succeeds("batch", "jobs.csv", "--jobs", 1)
    first, second = (json.loads(Path(f"separated/{n}/report.json").read_text()) for n in "ab")
    assert Path(first["attended"]) == Path("bob/voice.wav")
    assert second["separator"] == "spatial"


def test_eeg_chooses_among_stems():
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz")
    steering = ["--eeg", SAMPLES / "listener.npz", "--decoder", "d.npz"]
    stems = ["--stem", SAMPLES / "strings.wav", "--stem", SAMPLES / "flute.wav"]
    assert succeeds("separate", SAMPLES / "mix.wav", *steering, *stems)["attended"] == "flute.wav"
