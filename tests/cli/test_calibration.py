"""`train --start-from` and `--curve`, and `test` on the output of a user's own decoder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neurosep
from tests.support import SIDE_RATE, refuses, succeeds, trial


def study(listeners="abc", trials=3, noise=4, first_seed=0):
    rows = []
    for number, listener in enumerate(listeners * trials, first_seed):
        eeg, heard = trial(20, number, noise=noise)
        np.savez(f"eeg{number}.npz", eeg=eeg, rate=SIDE_RATE)
        np.savez(f"heard{number}.npz", heard=heard, rate=SIDE_RATE)
        files = {"eeg": f"eeg{number}.npz", "stimulus": f"heard{number}.npz"}
        rows.append({"listener": listener} | files)
    return pd.DataFrame(rows)


def save(table, name="trials.csv"):
    table.to_csv(name, index=False)
    return name


def test_each_listener_starts_from_the_others_decoder_with_its_settings():
    train = ["train", save(study()), "--by", "listener"]
    succeeds(*train, "--leave-out", "listener", "--lags", "0,300", "-o", "others")
    report = succeeds(*train, "--start-from", "others", "-o", "own")
    assert all(each["borrowed_seconds"] > 0 for each in report["decoders"])
    assert neurosep.Decoder.load("own/a.npz").lags[0] == 0
    assert succeeds(*train, "--start-from", "others", "-o", "own")["status"] == "up to date"
    assert "Add --overwrite" in refuses(*train, "--lags", "0,300", "-o", "own")
    assert "trained on this EEG" in refuses(*train, "--start-from", "others/a.npz", "-o", "bad")
    assert "give the --by" in refuses(*train[:2], "--start-from", "others", "-o", "bad.npz")
    succeeds("report", "own", "-o", "paper")
    methods = Path("paper/report.html").read_text()
    assert "envelope and onsets" in methods
    assert "started from an earlier decoder" in methods
    assert "de Cheveigné, A." in methods


@pytest.mark.parametrize("method", ["cca", "ridge"])
def test_the_curve_rises_with_the_minutes_and_scores_the_same_windows(method):
    flags = ["--method", method, "--curve", "--windows", 1, "-o", "d.npz"]
    report = succeeds("train", save(study("a", 12, noise=14)), *flags)
    curve = pd.read_csv("d_curve.csv")
    assert curve["minutes"].tolist() == [0.4, 0.8, 1.6, 3.2]
    assert set(curve["decisions"]) == {240}
    assert curve["correlation"].iloc[-1] == pytest.approx(report["correlation"], abs=1e-4)
    assert curve["correlation"].iloc[-1] > curve["correlation"].iloc[0] + 0.02
    assert curve["accuracy"].iloc[-1] > curve["accuracy"].iloc[0]
    assert Path("d_curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["cca", "ridge"])
def test_a_side_from_decode_scores_as_its_eeg_does(method):
    succeeds("train", save(study("a")), "--method", method, "-o", "d.npz")
    table = study("ab", 1, noise=10, first_seed=10)
    for name in table["eeg"]:
        succeeds("decode", name, "--decoder", "d.npz", "-o", f"side_{name}")
    sides = table.assign(side="side_" + table["eeg"]).drop(columns="eeg")
    table["side"] = "left"  # as many tables have it
    windows = ["--windows", "1,2"]
    ours = succeeds("test", save(table), "--decoder", "d.npz", *windows, "-o", "ours")
    theirs = succeeds("test", save(sides, "sides.csv"), *windows, "-o", "theirs")
    assert theirs["accuracy"] == ours["accuracy"]
    assert theirs["correlation"] == pytest.approx(ours["correlation"], abs=1e-5)
    assert "has no decoder" in refuses("test", "trials.csv", "-o", "neither")


def test_a_users_own_sides_are_scored_and_compared_in_pairs():
    """All listeners heard one story, and the better decoder is nearly perfect."""
    heard, rng = trial(30, 0)[1], np.random.default_rng(1)
    np.savez("heard.npz", heard=heard, rate=SIDE_RATE)
    rows = []
    for listener in "abcdefgh":
        for model, noise in {"network": 0.3, "linear": 6}.items():
            side = heard + noise * rng.standard_normal(len(heard))
            side[: 5 * SIDE_RATE] = np.nan
            np.save(f"{listener}_{model}.npy", side)
            rows.append((listener, model, f"{listener}_{model}.npy", "heard.npz"))
    table = pd.DataFrame(rows, columns=["listener", "model", "Side", "stimulus"])
    report = succeeds("test", save(table), "--windows", 1, "-o", "tested")
    assert report["accuracy"][0]["decisions"] == 16 * 25
    scores = pd.read_csv("tested/trials.csv").groupby("model")["accuracy"].mean()
    assert scores["network"] == 1 > scores["linear"] > 0.6
    succeeds("report", "tested", "--by", "model", "-o", "paper")
    assert "8 listeners" in Path("paper/report.json").read_text()
    assert "Cohen" in Path("paper/report.html").read_text()


def test_a_switch_is_timed_in_a_users_side():
    first, second = (trial(40, seed)[1] for seed in range(2))
    np.savez("first.npz", heard=first, rate=SIDE_RATE)
    np.savez("second.npz", heard=second, rate=SIDE_RATE)
    np.save("side.npy", np.r_[first[: 23 * SIDE_RATE], second[23 * SIDE_RATE :]])
    Path("trials.csv").write_text(
        "side,stimulus,ignored,onset,audio_onset,duration\n"
        "side.npy,first.npz,second.npz,0,0,20\nside.npy,second.npz,first.npz,20,20,20\n"
    )
    report = succeeds("test", "trials.csv", "--side-rate", SIDE_RATE, "--windows", 2, "-o", "out")
    assert report["switches"] == 1
    assert report["accuracy"][0]["switch_seconds"] == pytest.approx(4, abs=0.6)


def test_python_scores_a_list_of_sides():
    heard = [trial(20, seed)[1] for seed in range(2)]
    scores = neurosep.test(None, [x[::2] for x in heard], [x[::2] for x in heard], 32, windows=[1])
    assert scores.accuracy == {1: 1.0}
    assert scores.correlation == pytest.approx(1)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("stimulus\nheard0.npz", "no eeg, and no side"),
        ("side,stimulus\nabsent.npy,heard0.npz", "absent.npy"),
        ("side,stimulus\nshort.npz,heard0.npz", "The side information lasts 5.00 s"),
    ],
)
def test_a_row_without_a_fitting_side_is_refused(table, cause):
    study("a", 1)
    np.savez("short.npz", side=trial(5, 0)[1], rate=SIDE_RATE)
    Path("trials.csv").write_text(table + "\n")
    assert cause in refuses("test", "trials.csv", "-o", "out")
