"""With no flags: the count, the directions, a turning head, and doing no harm."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr

from neurosep import separate
from neurosep.dsp.stft import magnitudes
from tests.support import RATE, audio, duo, envelope, improvement, invoke, placed, succeeds, talkers

HIGH, LOW = talkers(20)
VOICES = [HIGH, LOW, *talkers(20, seed=1)]
LEFT, RIGHT = placed(HIGH, 6), placed(LOW, 1)
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out"]


def hiss(sound, db):
    return sound.std() * 10 ** (db / 20) * np.random.default_rng(0).standard_normal(sound.shape)


def gain(wanted, mix, rate=RATE, **options):
    result = separate(mix, rate, envelope(wanted, rate), **options)
    return improvement(wanted, result.target, mix), result


def turning(sound, place, swing):
    """As heard by a head that swings by so many places each way, every 30 s."""
    places = place + swing * np.sin(2 * np.pi * np.arange(len(sound)) / RATE / 30)
    return sum(placed(sound * np.maximum(1 - abs(places - n), 0), n) for n in range(8))


@pytest.mark.slow
@pytest.mark.parametrize(("count", "channels"), [(2, 2), (3, 2), (2, 4), (4, 4)])
def test_talkers_are_counted(count, channels):
    images = [placed(x, place, channels) for x, place in zip(VOICES, (0, 7, 3, 5), strict=True)]
    decibels, result = gain(images[count - 1], sum(images[:count]))
    assert (result.sources_found, len(result.attention), result.came_apart) == (count, count, True)
    assert decibels > 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "pans", [[(1, 0), (0, 1)], [(1, 0.3), (0.3, 1)], [(1, 0), (0, 1), (0.7, 0.7)]]
)
def test_panned_talkers_are_counted(pans):
    voices = [*talkers(40), talkers(40, seed=1)[0]]
    images = list(map(np.outer, voices, pans))
    assert gain(images[-1], sum(images))[1].sources_found == len(pans)


def test_noise_is_not_counted():
    assert gain(LEFT, LEFT + RIGHT + hiss(LEFT, -10))[1].sources_found == 2


@pytest.mark.parametrize("wanted", [0, 1])
def test_a_talker_who_is_20_db_softer_is_counted(wanted):
    images = LEFT, RIGHT / 10
    assert gain(images[wanted], sum(images))[0] > 8


def test_long_turns_are_two_talkers():
    is_first = np.arange(len(HIGH)) < len(HIGH) / 2
    first, second = placed(HIGH * is_first, 6), placed(LOW * ~is_first, 1)
    assert gain(second, first + second)[0] > 15


def test_those_who_join_and_leave_each_keep_their_own_output():
    stays, leaves = talkers(110)
    joins = talkers(110, seed=1)[1]
    seconds = np.arange(len(stays)) / RATE
    images = placed(stays, 7), placed(leaves * (seconds < 45), 4), placed(joins * (seconds > 65), 0)
    sf.write("mix.wav", sum(images), RATE, "FLOAT")
    report = succeeds("separate", "mix.wav", "--blind", "-o", "out")
    assert report["sources_found"] == 3
    for name, image in zip(report["sources"], images, strict=True):
        assert improvement(image, audio(f"out/{name}"), sum(images)) > 12


def test_the_result_says_where_each_source_is():
    sf.write("mix.wav", LEFT + RIGHT, RATE, "FLOAT")
    np.save("h.npy", envelope(RIGHT))
    _, out, _ = invoke(*SEPARATE, "--sources", "Auto")
    assert "source_1 is on the left: the left channel has it 0.2" in out
    assert "source_2 is on the right: the right channel has it 0.3" in out
    report = json.loads(Path("out/report.json").read_text())
    assert report["attended"] == "source_2"
    delays = [direction["delays_ms"] for direction in report["directions"].values()]
    np.testing.assert_allclose(delays, np.array([[0, 2], [3, 0]]) / 8, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_a_head_that_keeps_turning_is_followed(rate):
    high, low = talkers(40)
    moving = turning(high, 5.5, 1.5), turning(low, 1.5, 1.5)
    left, right = (soxr.resample(image, RATE, rate) for image in moving)
    decibels, result = gain(left, left + right, rate)
    assert result.sources_found == 2
    assert decibels > 8


@pytest.mark.parametrize("channels", [1, 2])
def test_one_talker_is_left_whole(channels):
    talker = placed(HIGH, 6, channels)
    sf.write("mix.wav", talker + hiss(talker, -30), RATE, "FLOAT")
    np.save("h.npy", envelope(talker))
    _, out, err = invoke(*SEPARATE, "--plot", "--boost", 6)
    assert "target is the mixture" in out.splitlines()[1]
    assert "the mixture" in err.splitlines()[0]
    assert not json.loads(Path("out/report.json").read_text())["came_apart"]
    heard = (audio(name).reshape(talker.shape) for name in ("out/target.wav", "mix.wav"))
    assert improvement(talker, *heard) > -1


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("db", [0, -20])
def test_talkers_in_one_place_come_to_no_harm(channels, db):
    loud, soft = placed(HIGH, 6, channels), placed(LOW, 6, channels) * 10 ** (db / 20)
    with pytest.warns(UserWarning, match="the mixture"):
        decibels, result = gain(loud, loud + soft)
    assert result.came_apart or np.array_equal(result.target, np.float32(loud + soft))
    assert result.confidence < 0.9
    assert decibels > -1


def test_one_talker_is_left_whole_across_a_turn_of_the_head():
    is_before = np.arange(len(HIGH)) < len(HIGH) / 2
    talker = placed(HIGH * is_before, 6) + placed(HIGH * ~is_before, 2)
    mix = talker + hiss(talker, -40)
    with pytest.warns(UserWarning, match="follows the whole mixture"):
        found = separate(mix, RATE, magnitudes(talker, 512, 125).sum(axis=0))
    assert improvement(talker, found.target, mix) > -1


def test_an_instrument_alone_is_left_whole():
    part = duo(10)[0]
    with pytest.warns(UserWarning, match="follows the whole mixture"):
        assert gain(part, part + hiss(part, -30))[0] > -1


@pytest.mark.parametrize(
    ("sounds", "as_stems"), [((LEFT, RIGHT), False), ((LEFT, RIGHT), True), (duo(10), False)]
)
def test_a_microphones_offset_changes_nothing(sounds, as_stems):
    sounds = [sound - sound.mean(axis=0) for sound in sounds]
    stems = sounds if as_stems else ()
    plain, offset = (
        separate(sum(sounds) + shift, RATE, envelope(sounds[0]), stems=stems).target
        for shift in (0, 0.5)
    )
    assert np.sum((offset - plain) ** 2) < 0.01 * np.sum(plain**2)


@pytest.mark.parametrize("as_stems", [False, True])
def test_an_offset_that_is_a_sources_own_stays_with_it(as_stems):
    left, right = np.outer(HIGH + 0.02, [1, 0]), np.outer(LOW, [0, 1])
    assert gain(left, left + right, stems=[left, right] if as_stems else ())[0] > 30
