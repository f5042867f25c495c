from functools import cache

import numpy as np
import psutil
import pytest

import neurosep
from neurosep.live import convolution, ears, path
from tests.support import (
    RATE,
    SIDE_RATE,
    duo,
    envelope,
    improvement,
    placed,
    talkers,
    wait_for,
)


@cache
def room(seconds=16):
    return [placed(voice, place) for voice, place in zip(talkers(seconds), (6, 2), strict=True)]


def steered(mix, side, stems=(), size=RATE, **options):
    """The target in step with the mixture, and the engine."""
    channels = mix.reshape(len(mix), -1).shape[1]
    names = "abcd"[: len(stems)]
    live = neurosep.Live(RATE, channels, side_rate=SIDE_RATE, stems=names, **options)
    targets = []
    for start in range(0, len(mix), size):
        block = slice(start, start + size)
        live.hear(side[start * SIDE_RATE // RATE : block.stop * SIDE_RATE // RATE])
        targets.append(live.split(mix[block], [stem[block] for stem in stems])[0])
    return np.roll(np.concatenate(targets), -live.delay, axis=0), live


def gain(source, target, mix, start, stop):
    span = slice(start * RATE, stop * RATE - 500)
    return improvement(source[span], target[span], mix[span])


@pytest.mark.parametrize("attended", [0, 1])
def test_the_mixture_is_heard_until_the_attended_talker_can_be_brought_out(attended):
    images = room()
    mix = sum(images)
    target, live = steered(mix, envelope(images[attended]))
    np.testing.assert_array_equal(target[: 2 * RATE], np.float32(mix[: 2 * RATE]))
    assert gain(images[attended], target, mix, 8, 16) > 10
    assert live.attention[f"source_{attended + 1}"] > 0.95  # numbered from the left
    assert live.latency_ms < 10


def test_the_length_of_the_blocks_changes_nothing():
    images = room(8)
    small, large = (steered(sum(images), envelope(images[0]), size=n)[0] for n in (37, 9000))
    assert gain(images[0], small, sum(images), 6, 8) > 5
    np.testing.assert_allclose(small, large, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("latency", [3, 9.5, 30])
def test_the_output_never_depends_on_input_beyond_the_latency(latency):
    images, now = room(8), 7 * RATE + 13
    mix, side = sum(images), envelope(images[0])
    other_mix = np.concatenate([mix[:now], -3 * mix[: len(mix) - now]])
    other_side = np.where(np.arange(len(side)) < 7 * SIDE_RATE, side, -side)
    target, live = steered(mix, side, latency=latency)
    other, _ = steered(other_mix, other_side, latency=latency)
    assert latency - 0.2 < live.latency_ms <= latency
    past = now - round(live.latency_ms * RATE / 1000)
    np.testing.assert_array_equal(target[:past], other[:past])
    assert not np.allclose(target[past:now], other[past:now], atol=1e-4)  # the look-ahead is used


def test_a_switch_is_followed_among_stems_and_the_boost_bounds_what_is_played():
    parts = duo(30)
    side = np.r_[envelope(parts[0])[: 15 * SIDE_RATE], envelope(parts[1])[15 * SIDE_RATE :]]
    target, live = steered(sum(parts), side, parts, boost=6)
    assert gain(parts[0], target, sum(parts), 5, 15) > 20
    assert gain(parts[1], target, sum(parts), 22, 30) > 20
    ends = [part[-500:] for part in parts]
    played = live.process(sum(ends), ends)
    np.testing.assert_allclose(np.linalg.lstsq(np.transpose(ends), played)[0], [0.5, 1], atol=0.01)


@pytest.mark.parametrize("hole", [np.nan, np.inf, None])
def test_without_a_side_the_mixture_comes_back(hole):
    parts = duo(30)
    mix, side = sum(parts), envelope(parts[0])
    if hole is None:
        side = side[: 10 * SIDE_RATE]
    else:
        side[10 * SIDE_RATE : 20 * SIDE_RATE] = hole
    target, _ = steered(mix, side, parts)
    assert gain(parts[0], target, mix, 5, 10) > 20
    np.testing.assert_array_equal(
        target[15 * RATE : 20 * RATE], np.float32(mix)[15 * RATE : 20 * RATE]
    )
    assert (gain(parts[0], target, mix, 24, 30) > 20) == (hole is not None)


@pytest.mark.parametrize("kind", ["silence", "copies", "offset", "not numbers", "one talker"])
def test_sound_that_cannot_be_separated_does_no_harm(kind):
    voice = talkers(14)[0]
    mix = {
        "silence": np.zeros((len(voice), 2)),
        "copies": np.c_[voice, voice],
        "offset": np.ones((len(voice), 2)),
        "not numbers": np.where(np.abs(voice) > 0.3, np.nan, voice)[:, None] * [1, np.nan],
        "one talker": placed(voice, 2),
    }[kind]
    target, _ = steered(mix, envelope(voice))
    mix = np.nan_to_num(mix)
    assert np.sum((target - mix)[:-500] ** 2) <= 0.05 * np.sum(mix**2)


def test_music_whose_parts_share_a_place_is_not_cut_up_by_filters():
    parts = duo(12)
    mix = sum(placed(part, 4, ring=ring) for part, ring in zip(parts, (0.3, 0.31), strict=True))
    _, live = steered(mix, envelope(parts[0]))
    assert not live.attention


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_channels_that_repeat_each_other_separate_as_the_pair_does(noise):
    images = [np.tile(image, 2) for image in room()]
    mix = sum(images) + noise * np.random.default_rng(0).standard_normal(images[0].shape)
    target, _ = steered(mix, envelope(images[0]))
    assert gain(images[0], target, mix, 8, 16) > 10


@pytest.mark.slow
def test_a_process_of_its_own_decides_the_same_and_its_death_brings_back_the_mixture():
    images = room(8)
    mix, side = np.float32(sum(images)), envelope(images[0])
    _, inline = steered(mix, side)
    before = set(psutil.Process().children())
    with neurosep.Live(RATE, side_rate=SIDE_RATE, realtime=True) as live:
        kernels = [convolution._multiply, convolution._remember, path._limit, ears._guard]
        compiled = [len(kernel.signatures) for kernel in kernels]
        live.hear(side)
        live.process(mix)

        def has_caught_up():
            live.process(mix[:16])
            return len(live.timetable.decisions) >= len(inline.timetable.decisions)

        wait_for(has_caught_up)
        for ours, theirs in zip(live.timetable.decisions, inline.timetable.decisions, strict=False):
            np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-6)
        assert gain(images[0], np.roll(live.split(mix)[0], -live.delay, 0), mix, 1, 2) > 5
        assert compiled == [len(kernel.signatures) for kernel in kernels]

        (worker,) = set(psutil.Process().children()) - before
        worker.kill()
        live.process(mix)
        assert wait_for(lambda: live.failure) == "its process ended"
        np.testing.assert_array_equal(live.process(mix)[-RATE:], mix[: -live.delay][-RATE:])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"channels": 1}, "one channel"),
        ({"stems": ["a"]}, "one stem"),
        ({"side_rate": None}, "side_rate"),
        ({"boost": np.nan}, "boost"),
        ({"latency": 0}, "latency"),
        ({"switch_every": "often"}, "switch_every"),
        ({"rate": 192_000}, "past the limit"),
    ],
)
def test_bad_settings_are_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        neurosep.Live(**{"rate": RATE, "side_rate": SIDE_RATE} | options)


def test_blocks_and_frames_of_the_wrong_shape_are_refused():
    live = neurosep.Live(RATE, side_rate=SIDE_RATE)
    live.hear(np.ones((5, 2)))
    with pytest.raises(ValueError, match=r"\(frames, 2\)"):
        live.hear(np.ones((5, 3)))
    with pytest.raises(ValueError, match=r"\(samples, 2\)"):
        live.process(np.ones((2, 100)))
