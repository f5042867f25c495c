"""`live` on files."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
import soxr

from tests.cli.listener import NAMES, attend_to_the_left, save_eeg
from tests.support import RATE, SIDE_RATE, audio, improvement, invoke, refuses, succeeds

BY_EEG = ["--eeg", "eeg.npz", "--decoder", "decoder.npz"]
STEMS = ["--stem", "left.wav", "--stem", "right.wav"]


def gain(source, folder, start):
    return improvement(
        *(x[start * RATE :] for x in (source, audio(f"{folder}/target.wav"), audio("mix.wav")))
    )


@pytest.mark.slow
def test_a_replay_is_in_step_with_the_mixture_and_the_same_every_time():
    left, _, _ = attend_to_the_left(12)
    report = succeeds("live", "mix.wav", "--side", "side.npy", "--boost", 6, "-o", "a")
    target, residual = audio("a/target.wav"), audio("a/residual.wav")
    np.testing.assert_allclose(target + residual, audio("mix.wav"), atol=1e-6)
    np.testing.assert_allclose(audio("a/enhanced.wav"), target + 10**-0.3 * residual, atol=1e-6)
    assert gain(left, "a", 7) > 10
    assert (report["sources_found"], report["attended"], report["dropouts"]) == (2, "source_1", 0)
    assert report["latency_ms"] < 10 and report["realtime_factor"] > 0 and not report["warnings"]

    table = pd.read_csv("a/attention.csv")
    assert list(table) == ["time", "source_1", "source_2"]
    assert table.time[0] == 0 and np.diff([*table.time, 12]).max() < 1
    assert (table.source_1[0], table.source_1.iloc[-1].round(1)) == (0.5, 1)
    assert report["confidence"] == pytest.approx(table.iloc[:, 1:].max(axis=1).mean(), abs=0.02)

    succeeds("live", "mix.wav", "--side", "side.npy", "-o", "b")
    np.testing.assert_array_equal(audio("b/target.wav"), target)
    again = succeeds("live", "mix.wav", "--side", "side.npy", "--boost", 9, "-o", "b")
    assert again["status"] == "up to date"
    assert "boost" in refuses("live", "mix.wav", "--side", "side.npy", "-o", "a")


def test_eeg_is_matched_by_name_and_its_side_is_on_the_sounds_clock():
    left, _, eeg = attend_to_the_left(16)
    succeeds("decode", "eeg.npz", "--decoder", "decoder.npz", "-o", "offline.npz")
    shuffled = np.c_[eeg[:, ::-1], np.sin(np.arange(len(eeg)))]
    save_eeg("eeg.npz", shuffled, [*(name.upper() for name in NAMES[::-1]), "ECG"])
    succeeds("live", "mix.wav", *BY_EEG, "-o", "out")
    assert gain(left, "out", 8) > 10
    ours, offline = np.load("out/side.npz"), np.load("offline.npz")
    assert ours.files == offline.files and ours["side"].shape == offline["side"].shape
    assert np.corrcoef(ours["side"][0, 64:-64], offline["side"][0, 64:-64])[0, 1] > 0.95
    assert succeeds("separate", "mix.wav", "--side", "out/side.npz")["attended"] == "source_1"

    save_eeg("eeg.npz", eeg, ["Fp1", *NAMES[1:]])
    assert "needs: Fz. Its channels are Fp1, Cz," in refuses("live", "mix.wav", *BY_EEG)


@pytest.mark.parametrize("steering", [BY_EEG, ["--side", "side.npy"]])
def test_a_signal_that_turns_to_nan_gives_way_to_the_mixture_and_returns(steering):
    left, _, eeg = attend_to_the_left(24)
    side, lost = np.load("side.npy"), slice(6 * SIDE_RATE, 14 * SIDE_RATE)
    eeg[lost] = side[lost] = np.nan
    save_eeg("eeg.npz", eeg)
    np.save("side.npy", side)
    report = succeeds("live", "mix.wav", *steering, *STEMS, "-o", "out")
    assert not audio("out/residual.wav")[11 * RATE : 14 * RATE].any()
    assert gain(left, "out", 19) > 15
    assert 7 < report["signal_missing"] < 11 and "no usable" in report["warnings"][0]


def test_stems_are_the_candidates_also_in_mono_and_when_they_need_placing():
    left, right, _ = attend_to_the_left(10)
    report = succeeds("live", "mix.wav", "--side", "side.npy", *STEMS, "-o", "given")
    assert list(report["attention"]) == ["left.wav", "right.wav"]
    np.testing.assert_allclose(audio("given/target.wav")[-RATE:], left[-RATE:], atol=1e-3)

    sf.write("mix.wav", (left + right)[:, 0], RATE, "FLOAT")
    assert "--stem" in refuses("live", "mix.wav", "--side", "side.npy")
    sf.write("left.wav", -0.2 * soxr.resample(left[:, 0], RATE, 11_025), 11_025)
    report = succeeds("live", "mix.wav", "--side", "side.npy", *STEMS[:2], "-o", "placed")
    assert list(report["attention"]) == ["left.wav", "the rest"]
    assert gain(left[:, 0], "placed", 5) > 15


def test_sound_with_no_sources_to_choose_among_says_so():
    left, right, _ = attend_to_the_left(5)
    sf.write("mix.wav", (left + right)[:, [0, 0]], RATE, "FLOAT")
    report = succeeds("live", "mix.wav", "--side", "side.npy", "--duration", 4, "-o", "out")
    np.testing.assert_array_equal(audio("out/target.wav"), audio("mix.wav")[: 4 * RATE])
    assert (report["sources_found"], report["confidence"], report["attended"]) == (0, 0.5, None)
    assert "no sources came apart" in report["warnings"][0]


def test_a_decoder_that_was_trained_on_this_eeg_is_warned_of():
    attend_to_the_left(30)
    Path("trials.csv").write_text("eeg,stimulus\neeg.npz,left.wav\n")
    succeeds("train", "trials.csv", "-o", "own.npz")
    report = succeeds("live", "mix.wav", "--eeg", "eeg.npz", "--decoder", "own.npz", *STEMS)
    assert "trained on some of this EEG" in report["warnings"][0]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "AUDIO is missing"),
        ("mix.wav", "one of --side and --eeg"),
        ("mix.wav --eeg e.npy", "needs --decoder"),
        ("lsl:sound --side h.npy", "device:NAME"),
        ("mix.wav --side lsl:", "lsl:NAME"),
        ("device:USB --side h.npy --stem a.wav", "--stem does not go with a device"),
        ("mix.wav --side lsl:h --side-start 0", "--side-start does not go with a stream"),
        ("mix.wav --side h.npy --microphones 1,2", "--microphones does not go"),
        ("mix.wav --side h.npy --channels Fz", "--channels does not go with --side"),
        (". --side h.npy", "--side does not go with a session's folder"),
        ("mix.wav --side h.npy --boost -3", "--boost"),
    ],
)
def test_flags_that_make_no_sense_together_are_bad_usage(words, complaint):
    with pytest.raises(click.UsageError) as error:
        invoke("live", *words.split())
    assert complaint in error.value.format_message()


def test_a_folder_that_is_no_session_is_refused():
    Path("folder/recording").mkdir(parents=True)
    assert "no live session's recording" in refuses("live", "folder")
    Path("folder/recording/session.json").write_text('{"format": 3}')
    assert "upgrade neurosep" in refuses("live", "folder")
    Path("folder/recording/session.json").write_text('{"format": 1}')
    assert "damaged" in refuses("live", "folder")
