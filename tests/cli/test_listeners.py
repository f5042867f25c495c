"""`train --by`, `train --leave-out` and `test`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import resample_poly

from neurosep import Decoder
from tests.support import ROOT, invoke, refuses, succeeds, trial

RATE = ["--eeg-rate", 64]
DELAYS = {"ann": 4, "bob": 4, "cy": 20}  # so a decoder from the others does not suit cy
TEST = ["test", "testing.csv", *RATE, "-o", "tested"]


@pytest.fixture
def tables():
    """Four trials of 12 s for each listener, of which the last is for testing."""
    rows = []
    for number, (listener, delay) in enumerate(DELAYS.items()):
        for piece in range(4):
            name = f"{listener}{piece}"
            eeg, heard = trial(12, 10 * number + piece, delay=delay, noise=2)
            np.save(f"{name}.npy", eeg)
            np.save(f"{name}_heard.npy", heard)
            rows.append([name, listener, f"{name}.npy", f"{name}_heard.npy"])
    table = pd.DataFrame(rows, columns=["id", "listener", "eeg", "stimulus"])
    is_test = table.index % 4 == 3
    table[~is_test].to_csv("training.csv", index=False)
    table[is_test].to_csv("testing.csv", index=False)
    return table[~is_test], table[is_test]


def train(*flags):
    return succeeds("train", "training.csv", *RATE, *flags)


def weights(path):
    return Decoder.load(path).weights


def test_each_listener_gets_the_decoder_that_a_loop_would_train(tables):
    report = train("--by", "Listener", "-o", "decoders", "--held-out", "sides", "--threads", 2)
    assert [each["file"] for each in report["decoders"]] == ["ann.npz", "bob.npz", "cy.npz"]
    assert len(list(Path("sides").glob("*.npz"))) == 9
    assert train("--by", "Listener", "-o", "decoders")["status"] == "up to date"
    tables[0].query("listener == 'bob'").to_csv("training.csv", index=False)
    for threads in (1, 3):
        train("-o", f"{threads}.npz", "--threads", threads)
        assert np.array_equal(weights(f"{threads}.npz"), weights("decoders/bob.npz"))


def test_a_listener_who_is_left_out_is_scored_by_weights_that_never_saw_them(tables):
    fixed = ["--ridge", 1, "--band", "0,14"]
    pooled = train("--leave-out", "listener", "-o", "d.npz", *fixed)
    assert (pooled["held_out_by"], pooled["warnings"]) == ("listener", [])
    each = train("--leave-out", "listener", "--by", "listener", "-o", "others", *fixed)
    scores = [[x["correlation"] for x in found] for found in (pooled["groups"], each["decoders"])]
    np.testing.assert_allclose(*scores, atol=1e-3)
    assert scores[0][2] < 0.3 < 0.5 < scores[0][0]
    tables[0].query("listener != 'cy'").to_csv("training.csv", index=False)
    train("-o", "two.npz", *fixed)
    np.testing.assert_allclose(weights("others/cy.npz"), weights("two.npz"), atol=1e-9)


def test_it_is_said_when_the_left_out_heard_the_same_stimulus(tables):
    shutil.copy("ann0_heard.npy", "bob1_heard.npy")
    (warning,) = train("--leave-out", "listener", "-o", "d.npz")["warnings"]
    assert "A held-out listener has a stimulus that was also used in training" in warning


def test_any_label_names_a_file_in_the_folder(tables):
    labels = {"ann": "../a", "bob": "..\\a", "cy": "=c d"}
    for table, name in zip(tables, ["training.csv", "testing.csv"], strict=True):
        table.replace({"listener": labels}).to_csv(name, index=False)
    train("--by", "listener", "-o", "decoders")
    assert len(list(Path("decoders").glob("*.npz"))) == 3
    assert succeeds(*TEST, "--decoder", "decoders")["correlation"] > 0.7


@pytest.mark.parametrize(
    ("change", "flag", "cause"),
    [
        ({"listener": ["ann"] * 8 + [""]}, "--by", "line 10: The listener is missing"),
        ({"listener": "ann"}, "--leave-out", "two or more values of listener"),
        ({"duration": [None] * 6 + [3] * 3}, "--by", "listener cy: 9.0 s of EEG is too little"),
    ],
)
def test_a_bad_listener_gets_one_line_and_no_decoder_is_written(tables, change, flag, cause):
    tables[0].assign(**change).to_csv("training.csv", index=False)
    assert cause in refuses("train", "training.csv", *RATE, flag, "listener", "-o", "out")
    assert "no column 'room'" in refuses("train", "training.csv", flag, "room", "-o", "out")


def test_scores_are_those_of_a_script(tables):
    train("--method", "ridge", "--by", "listener", "-o", "decoders")
    report = succeeds(*TEST, "--decoder", "decoders", "--windows", "3,0.25")
    correlations, correct = [], []
    for row in tables[1].itertuples():
        side = Decoder.load(f"decoders/{row.listener}.npz").decode(np.load(row.eeg), 64)[0]
        heard = resample_poly(np.load(row.stimulus), 1, 2)
        correlations.append(stats.pearsonr(side, heard)[0])
        side, *sounds = (x.reshape(-1, 8) for x in (side, heard, np.roll(heard, 6 * 32)))
        match, mismatch = (stats.pearsonr(side, sound, axis=1)[0] for sound in sounds)
        correct += list(match > mismatch)
    assert report["correlation"] == pytest.approx(np.mean(correlations), abs=2e-3)
    long, short = report["accuracy"]
    assert (long["window"], long["decisions"], long["chance"]) == (3, 12, 9 / 12)
    assert short["accuracy"] == pytest.approx(np.mean(correct), abs=0.01)
    assert short["interval"][0] < short["accuracy"] < short["interval"][1] < 1
    decisions = pd.read_csv("tested/decisions.csv").query("window == 0.25")
    assert np.mean(decisions["correct"] == correct) > 0.98
    assert decisions["start"].tolist() == list(np.arange(0, 12, 0.25)) * 3
    assert pd.read_csv("tested/trials.csv")["listener"].tolist() == sorted([*DELAYS] * 2)
    three = pd.read_csv("tested/trials.csv")
    more = three.assign(trial=three["trial"] + "b", listener=three["listener"] + "b", signature="")
    pd.concat([three, more]).to_csv("tested/trials.csv", index=False)
    assert "does not show attention" in succeeds("report", "tested")["findings"][0]["claim"]


def test_a_window_is_right_only_if_it_beats_every_ignored_source(tables):
    train("--by", "listener", "-o", "decoders")
    testing = tables[1].assign(decoder=[f"decoders/{name}.npz" for name in DELAYS])
    others = "ann0_heard.npy; ann1_heard.npy"
    testing.assign(ignored=others).to_csv("testing.csv", index=False)
    (found,) = succeeds(*TEST, "--windows", 4)["accuracy"]
    assert (found["accuracy"], found["chance"]) == (1, stats.binom.ppf(0.95, 9, 1 / 3) / 9)
    swapped = testing.assign(
        stimulus="ann0_heard.npy", ignored="ann1_heard.npy;" + testing.stimulus
    )
    swapped.to_csv("testing.csv", index=False)
    assert succeeds(*TEST, "--windows", 4, "--overwrite")["accuracy"][0]["accuracy"] == 0


def test_training_trials_and_windows_that_do_not_fit_are_warned_of(tables):
    train("-o", "d.npz")
    pd.concat([tables[1], tables[0][4:5]]).to_csv("testing.csv", index=False)
    report = succeeds(*TEST, "--decoder", "d.npz", "--windows", "20,2,2")
    too_long, twice, seen = report["warnings"]
    assert "20 s is too long for 4 of 4" in too_long
    assert "2 s 2 times" in twice
    assert "trained on 1 of 4 trials, such as bob1" in seen
    assert [each["decisions"] for each in report["accuracy"]] == [0, 24]
    assert pd.read_csv("tested/trials.csv")["trained_on"].tolist() == [0] * 6 + [1] * 2
    status, out, _ = invoke(*TEST, "--decoder", "d.npz", "--windows", "20,2,2")
    assert (status, out.splitlines()[-1]) == (0, "tested is up to date, so it was left as it was.")


def test_a_row_without_a_decoder_gets_one_line(tables):
    assert "line 2: This row has no decoder" in refuses(*TEST)
    assert "not a folder from `train --by`" in refuses(*TEST, "--decoder", ".")
    train("--by", "listener", "-o", "decoders")
    tables[1].assign(listener=["ANN", "bob", "dee"]).to_csv("testing.csv", index=False)
    assert "line 4: decoders has no decoder for the listener 'dee'" in refuses(
        *TEST, "--decoder", "decoders"
    )


def test_decoders_of_format_1_and_without_preprocessing_are_tested_too():
    eeg, heard = trial(20, seed=9)
    np.save("eeg.npy", eeg)
    np.save("heard.npy", heard)
    Path("testing.csv").write_text("eeg,stimulus\neeg.npy,heard.npy")
    Decoder.train(*zip(trial(40, seed=1)), 64, preprocess=False).save("plain.npz")
    for path in (ROOT / "tests/stored/format_1/decoder.npz", "plain.npz"):
        assert succeeds(*TEST, "--decoder", path, "--overwrite")["correlation"] > 0.8
