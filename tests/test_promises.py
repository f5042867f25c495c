"""What a release promises. The files in stored/ are from releases: add to them, never redo them."""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

import neurosep
from neurosep.cli import neurosep as command_group
from neurosep.files.inputs import InputFile
from neurosep.files.results.responses import response_beside
from tests.support import (
    RATE,
    ROOT,
    audio,
    blobs,
    duo,
    eeg_for,
    envelope,
    improvement,
    succeeds,
    trial,
)

STORED = ROOT / "tests" / "stored"
FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4 = (STORED / f"format_{number}" for number in range(1, 5))


def assert_same_clusters(path, before):
    """In the columns that there were, with no row an outlier."""
    now = pd.read_csv(path)
    pd.testing.assert_frame_equal(now.iloc[:, : before.shape[1]], before, atol=1e-5)
    assert not now["outlier"].any()


def surface():
    """Every flag of every command, and every argument and member of the public names."""
    found = {
        f"neurosep {name}": [
            flag for param in command.params for flag in param.opts if flag[0] == "-"
        ]
        for name, command in command_group.commands.items()
    }
    for name in neurosep.__all__:
        public = getattr(neurosep, name)
        members = {f"{name}.{key}": getattr(public, key) for key in vars(public) if key[0] != "_"}
        for key, value in ({name: public} | members).items():
            found[key] = list(inspect.signature(value).parameters) if callable(value) else []
    del found["Decoder"]  # made by `train` and `load`
    return found


def test_the_public_surface_is_the_recorded_one():
    found, recorded = surface(), json.loads((STORED / "surface.json").read_text())
    for name in command_group.commands:  # flags have no order
        found[f"neurosep {name}"].sort()
        recorded[f"neurosep {name}"].sort()
    assert found == recorded


def test_a_format_1_decoder_decodes_as_it_did():
    decoder = neurosep.Decoder.load(FORMAT_1 / "decoder.npz")
    eeg, heard = trial(10, seed=9)
    side = decoder.decode(eeg, 64)
    np.testing.assert_allclose(side, np.load(FORMAT_1 / "side.npy"), atol=1e-4)
    assert np.corrcoef(side, heard[::2])[0, 1] > 0.8 > decoder.chance


@pytest.mark.slow
def test_a_format_1_decoder_with_a_dictionary_still_steers():
    """By EEG whose sign is such that the decoder's strongest row follows one part's envelope."""
    path = FORMAT_1 / "activations.npz"
    parts = duo(20)
    sf.write("mix.wav", sum(parts), RATE, "FLOAT")
    for number, part in enumerate(parts):
        np.save("eeg.npy", -eeg_for(envelope(part), np.random.default_rng(0), noise=0.1))
        steering = ["--eeg", "eeg.npy", "--eeg-rate", 64, "--decoder", path]
        assert succeeds("separate", "mix.wav", *steering, "-o", number)["side_rows"] == 3
        assert improvement(part, audio(f"{number}/target.wav"), sum(parts)) > 5


def test_a_format_3_decoder_and_its_side_keep_their_response():
    decoder = neurosep.Decoder.load(FORMAT_3 / "decoder.npz")
    side = FORMAT_3 / "side.npz"
    eeg, _ = trial(10, seed=9)
    np.testing.assert_allclose(decoder.decode(eeg, 64), np.load(side)["side"], atol=1e-4)
    np.testing.assert_array_equal(response_beside(InputFile(side)).curves, decoder.response.curves)
    assert decoder.response.strength > 2


def test_a_format_3_decoder_knows_its_training_eeg_in_other_units():
    decoder = neurosep.Decoder.load(FORMAT_3 / "remembering.npz")
    with pytest.warns(UserWarning, match="never saw it"):
        decoder.decode(1e-6 * trial(10, seed=1)[0], 64)


def test_a_format_4_decoder_decodes_as_it_did_and_knows_its_training_eeg():
    decoder = neurosep.Decoder.load(FORMAT_4 / "decoder.npz")
    side = decoder.decode(trial(10, seed=9)[0], 64)
    np.testing.assert_allclose(side, np.load(FORMAT_4 / "side.npy"), atol=1e-4)
    with pytest.warns(UserWarning, match="never saw it"):
        decoder.decode(1e-6 * trial(10, seed=1)[0], 64)


def test_a_format_4_cca_decoder_gives_the_same_rows_and_can_be_started_from():
    np.savez("eeg.npz", eeg=trial(10, seed=9)[0], rate=64)
    succeeds("decode", "eeg.npz", "--decoder", FORMAT_4 / "cca_decoder.npz", "-o", "side.npz")
    expected = np.load(FORMAT_4 / "cca_side.npy")
    np.testing.assert_allclose(np.load("side.npz")["side"], expected, atol=1e-4)
    earlier, (eeg, heard) = neurosep.Decoder.load(FORMAT_4 / "cca_decoder.npz"), trial(30, seed=8)
    assert neurosep.Decoder.train([eeg], [heard], 64, start_from=earlier).report["borrowed_seconds"]


def test_a_sessions_recording_in_format_1_replays_with_its_decoder_stems_and_settings():
    report = succeeds("live", STORED / "recording_1", "-o", "again")
    assert (report["duration"], report["settings"]["boost"]) == (5, 6)
    assert report["attended"] == "left.wav" and report["attention"]["right.wav"] < 0.4


def test_a_sessions_recording_in_format_2_replays_with_its_markers_and_its_sham():
    report = succeeds("live", STORED / "recording_2", "-o", "again")
    assert report["settings"]["listener"] == "s01" and list(report["conditions"]) == ["cue", "sham"]
    for table in ("attention.csv", "markers.csv"):
        pd.testing.assert_frame_equal(
            *(pd.read_csv(x / table) for x in (Path("again"), STORED / "recording_2"))
        )
    assert succeeds("trials", "again")["trials"] == 1
    assert succeeds("report", "again")["findings"][0]["topic"] == "closed loop"


def test_a_format_1_result_opens_and_its_model_assigns_as_it_did():
    shutil.copytree(FORMAT_1 / "clustered", "old")
    shutil.copy("old/model.npz", "model.npz")
    pd.DataFrame(blobs()[0], columns=list("abc")).to_csv("table.csv", index=False)
    before, report = (
        pd.read_csv("old/clusters.csv"),
        json.loads(Path("old/report.json").read_text()),
    )
    again = succeeds("cluster", "table.csv", "--model", "model.npz", "-o", "old", "--overwrite")
    assert_same_clusters("old/clusters.csv", before)
    assert report.keys() <= again.keys()
    assert np.isclose(again["bic"], report["bic"])


def test_a_format_2_model_assigns_as_it_did():
    before = pd.read_csv(FORMAT_2 / "clusters.csv")
    before.iloc[:, :-4].to_csv("table.csv", index=False)
    report = succeeds("cluster", "table.csv", "--model", FORMAT_2 / "model.npz", "-o", "again")
    assert_same_clusters("again/clusters.csv", before)
    assert (report["covariance"], report["rank"]) == ("lowrank", 5)
    assert np.isclose(report["bic"], json.loads((FORMAT_2 / "report.json").read_text())["bic"])


def test_a_format_3_model_assigns_as_it_did():
    before = pd.read_csv(FORMAT_3 / "clusters.csv")
    before[list("abc")].to_csv("table.csv", index=False)
    succeeds("cluster", "table.csv", "--model", FORMAT_3 / "model.npz", "-o", "again")
    assert_same_clusters("again/clusters.csv", before)


def test_a_format_3_model_knows_its_mark_in_a_table_that_has_it_once():
    before = pd.read_csv(FORMAT_3 / "marked/clusters.csv")[:8]
    before[["pitch", "level"]].to_csv("table.csv", index=False)
    model = FORMAT_3 / "marked/model.npz"
    report = succeeds("cluster", "table.csv", "--model", model, "-o", "again")
    assert_same_clusters("again/clusters.csv", before)
    assert report["missing_cells"] == 1 and not report["suspect_cells"]


def test_a_format_4_model_keeps_its_shared_values_and_its_codes():
    before = pd.read_csv(FORMAT_4 / "clusters.csv")
    before[["level", "age"]].to_csv("table.csv", index=False)
    report = succeeds("cluster", "table.csv", "--model", FORMAT_4 / "model.npz", "-o", "again")
    assert_same_clusters("again/clusters.csv", before)
    assert [(x["column"], x["value"]) for x in report["heaps"]] == [("level", 0)]
    assert [(x["column"], x["value"]) for x in report["marks"]] == [("age", 99)]
    assert np.load("again/model.npz")["format"] == np.load(FORMAT_4 / "model.npz")["format"] == 4


def test_an_old_decoder_has_the_chance_level_of_a_cross_validated_score():
    with np.load(FORMAT_1 / "decoder.npz") as stored:
        too_low = json.loads(str(stored["details"]))["report"]["chance"]
    decoder = neurosep.Decoder.load(FORMAT_1 / "decoder.npz")
    assert decoder.chance == pytest.approx(1.685 * too_low, rel=1e-3)
    decoder.save("again.npz")
    assert neurosep.Decoder.load("again.npz").chance == decoder.chance
