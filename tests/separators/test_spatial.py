import json
from pathlib import Path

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
    slow_noise,
    succeeds,
    talkers,
)

HIGH, LOW = talkers(20)
LEFT, RIGHT = placed(HIGH, 1), placed(LOW, 6)
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out"]


def gain(wanted, other, rate=RATE, **options):
    """The improvement in dB, with the wanted sound's own envelope as the side, and what ran."""
    mix = wanted + other
    result = separate(mix, rate, envelope(wanted, rate), **options)
    np.testing.assert_allclose(result.target + result.residual, mix, atol=1e-5 * np.abs(mix).max())
    return improvement(wanted, result.target, mix), result.separator


def spatial_gain(*parts, **options):
    decibels, separator = gain(*parts, **options)
    assert separator == "spatial"
    return decibels


def moving(sound, places, seconds):
    parts = np.searchsorted(np.multiply(seconds, RATE), np.arange(len(sound)), "right")
    return sum(placed(sound * (parts == n), place) for n, place in enumerate(places))


def by_five_seconds(reference, estimate, mix):
    pieces = (x.reshape(-1, 5 * RATE, 2) for x in (reference, estimate, mix))
    return np.array(list(map(improvement, *pieces)))


@pytest.fixture
def room():
    sf.write("mix.wav", LEFT + RIGHT, RATE, "FLOAT")
    np.save("h.npy", envelope(LEFT))


def test_talkers_in_a_room_need_no_flag_and_keep_their_place(room):
    status, out, err = invoke(*SEPARATE, "--boost", 6, "--plot")
    assert (status, err) == (0, "")
    assert "(separator: spatial)" in out
    target = audio("out/target.wav")
    assert improvement(LEFT, target, LEFT + RIGHT) > 18
    report = json.loads(Path("out/report.json").read_text())
    assert report["attention"][report["attended"]] == pytest.approx(report["confidence"], abs=1e-3)
    assert sum(report["attention"].values()) == pytest.approx(1)
    assert np.array_equal(separate(LEFT + RIGHT, RATE, np.load("h.npy"), threads=3).target, target)


@pytest.mark.parametrize("rate", [11_025, 48_000])
def test_the_sample_rate_does_not_matter(rate):
    left, right = (soxr.resample(x, RATE, rate) for x in (LEFT, RIGHT))
    assert spatial_gain(right, left, rate) > 18


@pytest.mark.parametrize("level", [1e-25, 1e25])
def test_the_level_does_not_matter(level):
    found = separate(level * (LEFT + RIGHT), RATE, envelope(LEFT)).target / level
    assert improvement(LEFT, found, LEFT + RIGHT) > 18


@pytest.mark.slow
@pytest.mark.parametrize(("channels", "least"), [(2, 5), (3, 10), (8, 10)])
def test_three_talkers_on_any_number_of_channels(channels, least):
    voices = zip([HIGH, LOW, talkers(20, seed=1)[0]], (1, 6, 4), strict=True)
    first, second, third = (placed(voice, place, channels) for voice, place in voices)
    assert spatial_gain(third, first + second, sources=3) > least


@pytest.mark.parametrize(
    "wiring", [[[1, 0], [0, -1]], [[1, 0, 0], [0, 0, 1]], [[1, 1, 0, 0], [0, 0, 1, -1]]]
)
def test_inverted_silent_and_copied_channels_do_no_harm(wiring):
    assert spatial_gain(LEFT @ wiring, RIGHT @ wiring) > 18


@pytest.mark.parametrize("reverberation", [0, 0.3])
def test_panned_music_comes_apart_dry_or_not(reverberation):
    low, high = (
        np.outer(part, pan) + reverberation * placed(part, place, ring=0.4)
        for part, pan, place in zip(duo(12), [(0.9, 0.3), (0.3, 0.9)], (1, 6), strict=True)
    )
    assert gain(low, high)[0] > (10 if reverberation else 30)


@pytest.mark.slow
@pytest.mark.parametrize("second", [1, 0, -1])
def test_channels_that_hold_one_sound_go_to_nmf(second):
    low, high = (np.outer(part, [1, second]) for part in duo(6))
    assert gain(low, high)[1] == "nmf"
    with pytest.warns(UserWarning, match="same sound, or are silent, so nmf ran"):
        assert gain(low, high, separator="spatial")[0] > 5


@pytest.mark.parametrize("parts", [(HIGH, LOW), duo(10)])
def test_panning_is_undone(parts):
    images = np.outer(parts[0], [0.8, 0.6]), np.outer(parts[1], [0.5, 0.9])
    assert spatial_gain(*images, separator="spatial") > 30


def test_music_in_a_room_goes_to_nmf():
    low, high = duo(15)
    sf.write("mix.wav", placed(low, 1) + placed(high, 6), RATE, "FLOAT")
    assert succeeds("separate", "mix.wav", "--blind", "-o", "out")["separator"] == "nmf"


def test_five_seconds_are_enough():
    assert spatial_gain(LEFT[: 5 * RATE], RIGHT[: 5 * RATE]) > 8


@pytest.mark.slow
@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_long_silences_are_ordinary(hiss):
    pause = np.zeros((70 * RATE, 2))
    left, right = (np.r_[pause, part, pause, part[::-1]] for part in (LEFT, RIGHT))
    noise = hiss * np.random.default_rng(0).standard_normal(left.shape)
    assert spatial_gain(left, right + noise) > 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("places", "others"), [((1, 3, 3), (6, 7, 7)), ((1, 6, 6), (6, 1, 1)), ((1, 6, 1), (6, 1, 6))]
)
def test_a_turn_a_swap_and_a_swap_back_are_followed(places, others):
    high, low = talkers(50)
    wanted = moving(high, places, [17, 33])
    mix = wanted + moving(low, others, [17, 33])
    sf.write("mix.wav", mix, RATE, "FLOAT")
    succeeds("separate", "mix.wav", "--blind", "-o", "out")
    sources = [audio(f"out/source_{number}.wav") for number in (1, 2)]
    np.testing.assert_allclose(sum(sources), mix, atol=1e-6)
    assert max(by_five_seconds(wanted, source, mix).min() for source in sources) > 6


def test_a_switch_of_attention_is_found_in_a_long_recording():
    left, right = map(placed, talkers(150), (1, 6))
    heard = np.r_[left[: 85 * RATE], right[85 * RATE :]]
    side = envelope(heard)
    sf.write("mix.wav", left + right, RATE, "FLOAT")
    np.save("h.npy", side / side.std() + slow_noise(len(side), np.random.default_rng(0)))
    report = succeeds(*SEPARATE)
    assert report["switches"] == [pytest.approx(85, abs=4)]
    assert sorted(report["attention"].values()) == pytest.approx([65 / 150, 85 / 150], abs=0.04)
    assert report["confidence"] > 0.95
    gains = by_five_seconds(heard, audio("out/target.wav"), left + right)
    assert np.delete(gains, [16, 17]).min() > 22  # Poorer rivals would dilute it, if averaged in.


def test_what_the_spatial_separator_cannot_do_is_refused(room):
    cause = r"^The option method='paper' does not go with separator='spatial'"
    with pytest.raises(ValueError, match=cause):
        gain(LEFT, RIGHT, separator="spatial", method="paper")
    sf.write("mix.wav", HIGH + LOW, RATE)
    line = refuses(*SEPARATE, "--separator", "spatial")
    assert line.startswith("error: mix.wav: The spatial separator needs 2 to 8 channels")


def test_a_batch_separates_once_for_both_listeners(room):
    np.save("g.npy", envelope(RIGHT))
    Path("jobs.csv").write_text("id,mix,side,separation\na,mix.wav,h.npy,90\nb,mix.wav,g.npy,90")
    succeeds("batch", "jobs.csv", "--jobs", 1)
    reports = [json.loads(Path(f"separated/{name}/report.json").read_text()) for name in "ab"]
    assert sorted(report["fits_reused"] for report in reports) == [False, True]
    assert {report["attended"] for report in reports} == {"source_1", "source_2"}


@pytest.mark.parametrize("refit", [[], ["--refit"]])
def test_eeg_steers_it(refit):
    flute, strings = (audio(SAMPLES / f"{name}.wav") for name in ("flute", "strings"))
    sf.write("mix.wav", np.c_[strings, flute], 16_000)
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz")
    steering = ["--eeg", SAMPLES / "listener.npz", "--decoder", "d.npz", *refit]
    report = succeeds("separate", "mix.wav", *steering, "-o", "out")
    assert (report["separator"], report["attended"]) == ("ensemble", "source_2")
    assert improvement(np.c_[0 * flute, flute], audio("out/target.wav"), audio("mix.wav")) > 10
