"""These tests run experiments with `live` on files, and go on to `trials` and `report`."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from scipy import signal as filters

from tests.cli.listener import attend_to_the_left, save_eeg
from tests.support import (
    COMMAND,
    RATE,
    SIDE_RATE,
    audio,
    eeg_for,
    envelope,
    invoke,
    refuses,
    succeeds,
    talkers,
    wait_for,
)

LIVE = ["live", "mix.wav", "--stem", "ann.wav", "--stem", "bob.wav"]
MARKED = [*LIVE, "--markers", "markers.csv"]


def experiment(seconds, markers, turn=15):
    """Write two talkers, a side that changes between them at every turn, and those instructions."""
    voices = [voice / 2 for voice in talkers(seconds)]
    for name, sound in zip(["ann", "bob", "mix"], [*voices, sum(voices)], strict=True):
        sf.write(f"{name}.wav", sound, RATE, "FLOAT")
    is_bobs = np.arange(seconds * SIDE_RATE) // (turn * SIDE_RATE) % 2
    np.save("side.npy", np.choose(is_bobs, list(map(envelope, voices))))
    told = [(t, f"attend {['ann', 'BOB.wav'][t // turn % 2]}") for t in range(0, seconds, turn)]
    table = pd.DataFrame([*told, *markers.items()], columns=["onset", "value"])
    table.to_csv("markers.csv", index=False)
    return voices


def measured_gain(voices, folder, start, stop):
    """Return the mean dB by which the instructed talker stands out in what was played."""
    played, gains = audio(f"{folder}/enhanced.wav"), []
    for time in np.arange(start, stop, 0.5):
        span = slice(int(time * RATE), int((time + 0.5) * RATE))
        ann, bob = np.linalg.lstsq(np.transpose(voices)[span], played[span])[0]
        gains.append(20 * np.log10(ann / bob) * (-1) ** (time // 15))
    return np.mean(gains)


def test_each_mode_does_what_it_says_and_the_report_has_what_was_played():
    modes = {0: "steering off", 30: "Steering CUE", 60: "steering sham", 90: "steering eeg"}
    voices = experiment(120, modes | {7: "=1+1"})
    report = succeeds(*MARKED, "--side", "side.npy", "-o", "out")
    off, cue, sham, eeg = found = [report["conditions"][x] for x in ("off", "cue", "sham", "eeg")]
    for start, scores in zip(modes, found, strict=True):
        assert scores["seconds"] == 30 and scores["decoded_accuracy"] > 0.65
        played = measured_gain(voices, "out", start, start + 30)
        assert scores["gain_db"] == pytest.approx(played, abs=0.3)
    assert not audio("out/residual.wav")[: 30 * RATE].any()
    assert (off["accuracy"], off["gain_db"], off["switch_seconds"]) == (0.5, 0, None)
    assert cue["accuracy"] > 0.97 and cue["gain_db"] > 8.5 and cue["switch_seconds"] < 0.4
    assert eeg["accuracy"] == pytest.approx(eeg["decoded_accuracy"], abs=0.02)
    assert cue["switch_seconds"] < eeg["switch_seconds"] < 5 and sham["gain_db"] < eeg["gain_db"]
    assert report["steered"] == pytest.approx(0.75, abs=0.01) and not report["warnings"]
    kept = pd.read_csv("out/markers.csv")
    assert kept.onset.is_monotonic_increasing and len(kept) == 13 and "'=1+1" in list(kept.value)
    assert "to follow a switch" in invoke(*MARKED, "--side", "side.npy", "-o", "out")[1]


def test_the_instruction_never_steers_by_eeg_and_the_listener_never_steers_the_sham():
    experiment(30, {})
    np.save("other.npy", np.load("side.npy")[::-1])
    runs = {
        "told": [*MARKED, "--side", "side.npy"],
        "untold": [*LIVE, "--side", "side.npy"],
        "sham": [*MARKED, "--side", "side.npy", "--steering", "sham", "--seed", 5],
        "same seed": [*LIVE, "--side", "other.npy", "--steering", "sham", "--seed", 5],
        "own seed": [*LIVE, "--side", "side.npy", "--steering", "sham"],
        "another's seed": [*LIVE, "--side", "other.npy", "--steering", "sham"],
        "yoked": [*MARKED, "--steering", "sham", "--sham", "told"],
    }
    reports = {name: succeeds(*words, "-o", name) for name, words in runs.items()}
    played = {name: audio(f"{name}/enhanced.wav") for name in runs}
    np.testing.assert_array_equal(played["told"], played["untold"])
    np.testing.assert_array_equal(played["sham"], played["same seed"])
    assert not np.allclose(played["own seed"], played["another's seed"], atol=0.01)
    assert Path("sham/decoded.csv").read_text() == Path("told/attention.csv").read_text()
    yoked, real = (pd.read_csv(f"{name}/attention.csv")["ann.wav"] for name in ("yoked", "told"))
    assert np.corrcoef(yoked, real)[0, 1] > 0.9
    assert "had the same instructions" in reports["yoked"]["warnings"][0]
    assert "never moved" in refuses(*LIVE, "--steering", "sham", "--sham", "yoked")


def test_a_change_of_mode_makes_no_click():
    experiment(6, {1: "steering cue", 2: "attend bob", 3: "steering sham", 5: "steering off"})
    tones = np.sin(2 * np.pi * np.outer([101, 170], np.arange(6 * RATE)) / RATE) / 4
    for name, sound in zip(["ann", "bob", "mix"], [*tones, sum(tones)], strict=True):
        sf.write(f"{name}.wav", sound, RATE, "FLOAT")
    succeeds(*MARKED, "--steering", "off", "-o", "out")
    high_pass = filters.butter(8, 600, "high", fs=RATE, output="sos")
    assert np.abs(filters.sosfilt(high_pass, audio("out/enhanced.wav"))[1000:]).max() < 1e-4


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("3,attend carl", "ann.wav, bob.wav or none"),
        ("3,steering shame", "eeg, off, cue or sham"),
        ("3,steering eeg", "nothing is decoded"),
        ("soon,attend ann", "'soon' as its onset"),
    ],
)
def test_a_table_with_a_wrong_marker_is_refused_before_any_sound(row, complaint):
    experiment(4, {})
    Path("markers.csv").write_text(f"onset,value\n0,attend ann\n{row}\n")
    assert complaint in refuses(*MARKED, "--steering", "off")


def test_a_calibration_needs_no_decoder_and_its_trials_train_one():
    experiment(60, {58: "attend none"})
    eeg = eeg_for(np.load("side.npy"), np.random.default_rng(0))
    save_eeg("eeg.npz", np.vstack([eeg[: 4 * SIDE_RATE], eeg]))
    calibration = [*MARKED, "--eeg", "eeg.npz", "--onset", 4, "--steering", "off"]
    report = succeeds(*calibration, "--listener", "s1", "-o", "study/first")
    assert report["steered"] == 0 and report["signal_missing"] < 1
    assert report["conditions"]["off"]["decoded_accuracy"] is None
    succeeds("trials", "study/first", "-o", "tables/trials.csv")
    table = pd.read_csv("tables/trials.csv")
    assert table.stimulus.tolist() == ["../ann.wav", "../bob.wav"] * 2
    assert table[["onset", "audio_onset", "duration"]].values.tolist()[-1] == [49, 45, 13]
    assert set(table.listener) == {"s1"} and set(table.steering) == {"off"}
    assert succeeds("train", "tables/trials.csv", "-o", "own.npz")["correlation"] > 0.6
    assert succeeds("trials", "study", "--where", "attend=bob.wav")["trials"] == 2
    assert "cannot show" in succeeds("report", "study")["findings"][0]["claim"]


@pytest.mark.slow
@pytest.mark.parametrize("obeys", [True, False])
def test_report_finds_that_eeg_beats_sham_only_if_listeners_follow_the_instruction(obeys):
    experiment(120, {60: "steering sham"})
    side = np.load("side.npy")
    for number in range(8):
        noise = np.random.default_rng(number).normal(0, side.std(), side.shape)
        np.save("own.npy", obeys * side + noise)
        succeeds(
            *MARKED, "--side", "own.npy", "--listener", f"<s{number}>", "-o", f"study/{number}"
        )
    report = succeeds("report", "study")
    (finding,) = report["findings"]
    assert finding["supported"] == obeys and "across 8 listeners" in finding["evidence"]
    assert not report["warnings"] and Path("report/figures/session_8.pdf").exists()
    assert "&lt;s7&gt;" in Path("report/report.html").read_text(encoding="utf-8")
    table = pd.read_csv("report/statistics.csv").query("measure == 'gain_db' and unit == '<s3>'")
    own = json.loads(Path("study/3/report.json").read_text())["conditions"]["sham"]["gain_db"]
    assert table.query("condition == 'sham'").value.tolist() == pytest.approx([own, own], abs=1e-3)


@pytest.mark.slow
def test_a_sham_that_is_unlucky_for_everyone_is_no_effect_and_one_eeg_is_one_listener():
    experiment(30, {})
    side = np.load("side.npy")
    np.save("contrary.npy", np.concatenate([envelope(audio("bob.wav"))[:960], -side[960:]]))
    succeeds(*LIVE, "--side", "contrary.npy", "-o", "contrary")
    for number in range(7):
        np.save("own.npy", np.random.default_rng(number).standard_normal(side.shape))
        for mode in ("eeg", "sham"):
            words = ["--side", "own.npy", "--steering", mode, "--sham", "contrary"]
            succeeds(*MARKED, *words, "-o", f"study/s{number}/{mode}")
    succeeds(*MARKED, "--side", "own.npy", "--listener", "twin", "-o", "study/twin")
    report = succeeds("report", "study")
    (finding,) = report["findings"]
    assert "at all" in finding["claim"] and "across 7 listeners" in finding["evidence"]
    assert "same EEG" in str(report["warnings"]) and "same folder" in str(report["warnings"])


@pytest.mark.parametrize("unplugged", [0, 4])
def test_eeg_that_goes_flat_stops_steering_within_4_s_but_unplugged_inputs_do_not(unplugged):
    _, _, eeg = attend_to_the_left(24)
    eeg[:, :unplugged] = 0
    eeg[12 * SIDE_RATE :] = eeg[12 * SIDE_RATE]
    save_eeg("eeg.npz", eeg)
    words = "mix.wav --stem left.wav --stem right.wav --eeg eeg.npz --decoder decoder.npz -o out"
    report = succeeds("live", *words.split())
    assert 12 < np.flatnonzero(audio("out/residual.wav")[:, 0])[-1] / RATE < 16
    assert report["signal_missing"] == pytest.approx(11.5, abs=1.5)


@pytest.mark.slow
def test_ctrl_c_in_a_replay_keeps_the_result_so_far_and_a_rerun_completes_it():
    experiment(600, {})
    words = [*MARKED, "--side", "side.npy", "-o", "out"]
    with subprocess.Popen([*COMMAND, *words, "--json"], stdout=subprocess.PIPE) as process:
        wait_for(lambda: any(x.stat().st_size > 1e5 for x in Path().glob("out/**/*target*")))
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert process.returncode == 130 and report["interrupted"] and 1 < report["duration"] < 600
    whole = audio("out/target.wav") + audio("out/residual.wav")
    np.testing.assert_allclose(whole, audio("mix.wav")[: len(whole)], atol=1e-6)
    assert succeeds(*words)["duration"] == 600
