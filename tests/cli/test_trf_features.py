"""`trf` with several features of the sound."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neurosep
from tests.support import RATE, SIDE_RATE, eeg_for, envelope, refuses, succeeds, talkers, trial


def test_each_column_has_its_own_response_ridge_and_share():
    (eeg, loudness), (late, surprise), (_, pitch) = (
        trial(60, n, delay=8 + 8 * n) for n in range(3)
    )
    np.savez("eeg.npz", eeg=eeg + late / 2, rate=SIDE_RATE)
    heard = pd.DataFrame({"loudness": loudness, "surprise": surprise, "pitch": 150 + 20 * pitch})
    heard.to_csv("heard.csv", index=False)
    Path("trials.csv").write_text("eeg,stimulus\neeg.npz,heard.csv\n")
    report = succeeds("trf", "trials.csv", "-o", "out")
    weights = pd.read_csv("out/trf.csv").query("channel == 1").set_index("lag_ms")
    assert list(weights["feature"].unique()) == report["features"] == list(heard)
    peaks = weights.groupby("feature")["weight"].idxmax()
    assert (peaks["loudness"], peaks["surprise"]) == (125, 250)
    adds, ridges = report["models"][0]["adds"], report["ridges"]
    assert adds["loudness"] > adds["surprise"] > 0.02 > abs(adds["pitch"])
    assert ridges["pitch"] > 10 * ridges["loudness"]
    succeeds("report", "out", "-o", "paper")
    assert "surprise" in Path("paper/report.html").read_text()


def test_listed_features_come_in_their_order_and_mel_bands_share_a_ridge():
    voice, other = talkers(30)
    eeg = eeg_for(envelope(voice), np.random.default_rng(0))
    given = {"ignored": [other], "audio_rate": RATE, "lags": (0, 200)}
    found = neurosep.trf([eeg], [voice], SIDE_RATE, feature="onsets,mel", **given)
    assert list(found.by_feature) == ["onsets", *(f"mel_{band}" for band in range(1, 9))]
    assert list(found.report["ridges"]) == ["onsets", "mel"]
    attended, ignored = sum(found.by_feature[f"mel_{band}"] for band in range(1, 9))[:, 0]
    assert found.lags[attended.argmax()] == pytest.approx(125, abs=16)
    assert attended.max() > 4 * np.abs(ignored).max()


@pytest.mark.parametrize("command", ["train", "trf"])
@pytest.mark.parametrize(
    ("feature", "cause"), [("pitch", "Choose one or more of envelope"), ("mel", "needs audio")]
)
def test_a_feature_that_cannot_be_had_is_refused(command, feature, cause):
    eeg, heard = trial(30, 0)
    np.savez("trial.npz", eeg=eeg, heard=heard, rate=SIDE_RATE)
    Path("trials.csv").write_text("eeg,stimulus\ntrial.npz::eeg,trial.npz::heard\n")
    assert cause in refuses(command, "trials.csv", "--feature", feature, "-o", "out")
