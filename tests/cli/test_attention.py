"""Switches and timing, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from neurosep import Decoder, separate
from tests.support import (
    RATE,
    SIDE_RATE,
    audio,
    eeg_for,
    envelope,
    improvement,
    invoke,
    refuses,
    si_sdr,
    succeeds,
    talkers,
    trial,
)

SECONDS = 40
LEFT, RIGHT = (np.outer(voice, ear) for voice, ear in zip(talkers(SECONDS), np.eye(2), strict=True))
MIX = LEFT + RIGHT
SWITCHING = np.r_[LEFT[: 17 * RATE], RIGHT[17 * RATE :]]
SEPARATE = ["separate", "mix.wav", "--side", "h.npy", "-o", "out"]


@pytest.fixture(autouse=True)
def files():
    sf.write("mix.wav", MIX, RATE, "FLOAT")
    np.save("h.npy", envelope(SWITCHING))


def gain(wanted):
    return improvement(wanted, audio("out/target.wav"), MIX)


def in_bands(sound):
    """A side of many rows, each the envelope of one band."""
    spectrum = np.fft.rfft(sound.sum(axis=1))
    bands = np.arange(len(spectrum)) * 6 // len(spectrum) == np.arange(6)[:, None]
    return np.array([envelope(np.fft.irfft(spectrum * band)) for band in bands])


@pytest.mark.slow
@pytest.mark.parametrize("make_side", [envelope, in_bands])
def test_the_table_of_attention_is_what_weights_the_target(make_side):
    np.save("h.npy", make_side(SWITCHING))
    report = succeeds(*SEPARATE, "--plot")
    table = pd.read_csv("out/attention.csv", index_col="time")
    assert list(table) == list(report["attention"]) == ["source_1", "source_2"]
    assert table.index.tolist() == list(range(SECONDS))
    assert report["switches"] == [pytest.approx(17, abs=1)]
    assert report["confidence"] == pytest.approx(table.max(axis=1).mean(), abs=0.02)
    times = np.arange(len(MIX)) / RATE
    weights = np.transpose([np.interp(times, table.index + 0.5, table[name]) for name in table])
    assert improvement(weights * MIX, audio("out/target.wav"), MIX) > 35
    assert gain(SWITCHING) > 18


def test_nmf_has_a_table_of_how_surely_the_target_is_right(stems):
    report = succeeds("separate", "mix.wav", "--side", "low.npy", "-o", "out")
    table = pd.read_csv("out/attention.csv", index_col="time")
    assert table["target"].mean() == pytest.approx(report["confidence"], abs=0.01)


@pytest.mark.slow
def test_the_user_may_say_how_often_attention_switches():
    Path("jobs.csv").write_text(
        "id,mix,side,switch every\na,mix.wav,h.npy,Never\nb,mix.wav,h.npy,30\nc,mix.wav,h.npy,\n"
    )
    succeeds("batch", "jobs.csv", "--jobs", 1, "--controls", "blind", "-o", "all")
    spreads = [np.ptp(pd.read_csv(f"all/{job}/attention.csv")["source_1"]) for job in "abc"]
    assert spreads == pytest.approx([0, 1, 1], abs=0.01)
    report = succeeds(*SEPARATE, "--switch-every", "never")
    assert (report["settings"]["switch_every"], report["switches"]) == ("never", [])
    in_python = separate(MIX, RATE, np.load("h.npy"), switch_every="never").target
    assert np.array_equal(in_python, audio("out/target.wav"))
    assert np.array_equal(in_python, audio("all/a/target.wav"))


@pytest.mark.parametrize("seconds", ["0", "1", "nan", "often"])
def test_an_impossible_rate_of_switches_is_refused(seconds):
    with pytest.raises(Exception, match="never, or a number of seconds that is at least 2"):
        invoke(*SEPARATE, "--switch-every", seconds)
    with pytest.raises(ValueError, match="switch"):
        separate(MIX, RATE, np.load("h.npy"), switch_every=seconds)


def test_the_papers_method_follows_no_switches():
    assert "cannot follow switches" in refuses(*SEPARATE, "--method", "paper", "--switch-every", 60)


@pytest.mark.slow
@pytest.mark.parametrize("make_side", [envelope, in_bands])
@pytest.mark.parametrize("frames", [6, -130])
def test_a_side_that_is_out_of_step_is_corrected_and_reported(make_side, frames):
    np.save("h.npy", np.roll(make_side(LEFT), frames, axis=-1))
    report = succeeds(*SEPARATE)
    assert report["side_offset"] == pytest.approx(frames / SIDE_RATE, abs=0.02)
    assert report["side_drift"] == 0
    (warning,) = report["warnings"]
    assert ("late" if frames > 0 else "early") in warning
    assert gain(LEFT) > 25


@pytest.mark.parametrize("before", [False, True])
def test_a_bare_side_that_is_too_long_is_not_left_squeezed(before):
    parts = [envelope(LEFT), envelope(RIGHT)[:96]]
    np.save("h.npy", np.concatenate(parts[::-1] if before else parts))
    report = succeeds(*SEPARATE)
    assert report["side_drift"] == pytest.approx(-1e6 * 1.5 / 41.5, rel=0.04)
    assert report["side_offset"] == pytest.approx(before * 1.5 * 40 / 41.5, abs=0.05)
    assert gain(LEFT) > 25


def test_eeg_with_spare_time_at_its_start_still_steers_by_either_road():
    Decoder.train(*zip(*(trial(30, seed) for seed in range(3)), strict=True), 64).save("d.npz")
    eeg = eeg_for(envelope(RIGHT), np.random.default_rng(3))  # not the training trials' noise
    np.savez("long.npz", eeg=np.r_[eeg[-28:], eeg], rate=SIDE_RATE)
    report = succeeds("separate", "mix.wav", "--eeg", "long.npz", "--decoder", "d.npz", "-o", "out")
    assert not report["trained_on"]
    assert report["side_offset"] == pytest.approx(28 / SIDE_RATE, abs=0.03)
    assert gain(RIGHT) > 25

    succeeds("decode", "long.npz", "--duration", SECONDS, "--decoder", "d.npz", "-o", "side.npz")
    succeeds("separate", "mix.wav", "--side", "side.npz", "-o", "saved")
    assert np.array_equal(audio("saved/target.wav"), audio("out/target.wav"))
    np.savez("bare.npz", side=np.load("side.npz")["side"], rate=32)
    succeeds("separate", "mix.wav", "--side", "bare.npz", "-o", "bare")
    assert not np.array_equal(audio("bare/target.wav"), audio("out/target.wav"))


def refit(frames, *flags, output="out"):
    """Separate with a refitted decoder, by EEG that is late by so many frames."""
    Decoder.train(*zip(*(trial(30, seed) for seed in range(3)), strict=True), 64).save("d.npz")
    eeg = eeg_for(envelope(RIGHT), np.random.default_rng(0))
    np.savez("eeg.npz", eeg=np.roll(eeg, frames, axis=0), rate=SIDE_RATE)
    steering = ["--eeg", "eeg.npz", "--decoder", "d.npz", "--refit", *flags]
    return succeeds("separate", "mix.wav", *steering, "-o", output)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [[], ["--method", "paper", "--iterations", 20, "--contrastive-iterations", 101]]
)
@pytest.mark.parametrize("frames", [-64, 64])
def test_a_decoder_is_refitted_at_the_corrected_timing(method, frames):
    assert refit(frames, *method)["side_offset"] == pytest.approx(frames / SIDE_RATE, abs=0.05)
    refit(0, *method, output="in_step")
    assert si_sdr(audio("in_step/target.wav"), audio("out/target.wav")) > 20


@pytest.mark.parametrize("frames", [-64, 64])
def test_a_refitted_decoder_finds_the_talker_by_eeg_that_is_out_of_step(frames):
    refit(frames)
    assert gain(RIGHT) > 25


def test_a_damaged_response_is_refused():
    np.savez("h.npz", side=np.load("h.npy"), rate=SIDE_RATE, neurosep_response='{"hz": [1]}')
    assert "h.npz" in refuses("separate", "mix.wav", "--side", "h.npz")


def test_train_reports_a_common_offset_and_its_advice_works():
    for seed in range(3):
        eeg, heard = trial(42, seed, delay=10 + 96)
        np.savez(f"eeg{seed}.npz", eeg=eeg, rate=SIDE_RATE)
        np.savez(f"heard{seed}.npz", envelope=heard[: 40 * SIDE_RATE], rate=SIDE_RATE)
    Path("trials.csv").write_text(
        "eeg,stimulus\n" + "".join(f"eeg{n}.npz,heard{n}.npz\n" for n in range(3))
    )
    late = succeeds("train", "trials.csv", "--onset", 0, "-o", "late.npz")
    assert late["eeg_offset"] == pytest.approx(1.5, abs=0.05)
    assert "Add 1.5 to each trial's onset" in late["warnings"][0]
    mended = succeeds("train", "trials.csv", "--onset", 1.5, "-o", "mended.npz")
    assert (mended["eeg_offset"], mended["warnings"]) == (0, [])
    assert mended["correlation"] > 0.8 > 2 * late["correlation"]


@pytest.mark.parametrize("make_side", [envelope, in_bands])
def test_nan_in_a_side_is_time_without_evidence(make_side):
    side = np.atleast_2d(make_side(LEFT))
    side[0, 10 * SIDE_RATE : 25 * SIDE_RATE] = np.nan
    np.save("h.npy", side)
    assert "side information is NaN or empty for 15.0 s" in succeeds(*SEPARATE)["warnings"][0]
    evidence = json.loads(Path("out/report.json").read_text())["evidence"]
    if make_side is envelope:
        assert np.abs(evidence["support"][11:24]).max() < 1e-9 < np.mean(evidence["support"][:10])
    assert gain(LEFT) > 20
    with pytest.warns(UserWarning, match="15.0 s"):
        np.testing.assert_allclose(separate(MIX, RATE, side).target, audio("out/target.wav"))
    np.save("h.npy", np.nan * side)
    assert "Every frame" in refuses(*SEPARATE, "--overwrite")
