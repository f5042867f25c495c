import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from tests.cli.listener import attend_to_the_left, save_eeg
from tests.support import (
    RATE,
    SAMPLES,
    audio,
    duo,
    eeg_for,
    envelope,
    invoke,
    refuses,
    succeeds,
    talkers,
)

BATCH = ["batch", "jobs.csv", "--jobs", 1, "--controls"]


@pytest.fixture
def jobs():
    """Mixtures of 4 s and 6 s. In each, ann attends to the low part and bob to the high one."""
    rows = []
    for number, seconds in enumerate([4, 6]):
        parts = duo(seconds, number)
        sf.write(f"mix{number}.wav", sum(parts), RATE, "FLOAT")
        for listener, part in zip(["ann", "bob"], parts, strict=True):
            name = f"{listener}{number}"
            np.save(f"{name}.npy", envelope(part))
            sf.write(f"{name}.wav", part, RATE, "FLOAT")
            rows.append([name, f"mix{number}.wav", f"{name}.npy", f"{name}.wav", listener])
    table = pd.DataFrame(rows, columns=["id", "mix", "side", "reference", "subject"])
    table.to_csv("jobs.csv", index=False)
    return table


def lenders(table):
    """The side that each job's other-trial control takes, and the batch's warnings."""
    table.to_csv("jobs.csv", index=False)
    report = succeeds(*BATCH, "other-trial", "--iterations", 5)
    controls = pd.read_csv("separated/summary.csv").dropna(subset="control")
    return {row.id: Path(row.side).stem for row in controls.itertuples()}, report["warnings"]


@pytest.mark.slow
def test_controls_share_the_fits_and_are_what_the_single_command_gives(jobs):
    assert succeeds(*BATCH, "other-trial,Blind", "--boost", 6)["controls"] == 8
    summary = pd.read_csv("separated/summary.csv", keep_default_na=False)
    assert summary["control"].tolist() == [""] * 4 + ["other-trial"] * 4 + ["blind"] * 4
    for column in ("id", "reference", "subject"):
        assert summary[column].tolist() == jobs[column].tolist() * 3
    assert set(summary["separator"]) == {"nmf"}
    assert summary["right_source_won"][:4].tolist() == ["1"] * 4
    assert set(summary["right_source_won"][8:]) == set(summary["confidence"][8:]) == {""}
    reports = [json.loads(Path(folder, "report.json").read_text()) for folder in summary["output"]]
    assert sum(not report["fits_reused"] for report in reports) == 2

    np.save("cut.npy", np.load("ann1.npy")[: 4 * 64])
    np.save("looped.npy", np.resize(np.load("ann0.npy"), 6 * 64))
    for number, side in enumerate(["cut.npy", "looped.npy"]):
        succeeds("separate", f"mix{number}.wav", "--side", side, "-o", side[:-4])
        control = audio(f"separated/controls/other-trial/ann{number}/target.wav")
        np.testing.assert_allclose(control, audio(f"{side[:-4]}/target.wav"), atol=1e-5)
    succeeds("separate", "mix1.wav", "--blind", "-o", "blind")
    control = audio("separated/controls/blind/bob1/source_1.wav")
    assert np.array_equal(control, audio("blind/source_1.wav"))
    assert succeeds(*BATCH, "other-trial,blind", "--boost", 6)["up_to_date"] == 12


@pytest.mark.slow
def test_the_other_trial_is_the_listeners_own_if_they_have_one(jobs):
    found, warnings = lenders(jobs.iloc[[0, 3, 2]])
    assert found == {"ann0": "ann1", "ann1": "ann0", "bob1": "ann0"}
    assert "1 other-trial control took another listener's side" in warnings[-1]


@pytest.mark.slow
def test_a_copy_of_the_mixture_or_of_its_source_is_not_other_audio(jobs):
    shutil.copy("mix0.wav", "copy.wav")
    sf.write("louder.wav", 2 * audio("mix0.wav"), RATE, "FLOAT")
    again = jobs.iloc[[0, 0]].assign(id=["copy", "louder"], mix=["copy.wav", "louder.wav"])
    again = again.assign(side="bob0.npy", reference=["bob0.wav", "ann0.wav"])
    assert lenders(pd.concat([jobs[:1], again, jobs[2:3]]))[0]["ann0"] == "ann1"
    jobs[:2].to_csv("jobs.csv", index=False)
    assert "two trials that share no audio" in refuses(*BATCH, "other-trial")


@pytest.mark.slow
def test_eeg_of_another_length_serves_as_a_control():
    study = SAMPLES / "study"
    succeeds("train", study / "training.csv", "--by", "listener", "-o", "decoders")
    sf.write("short.wav", audio(study / "mix_6.ogg")[: 7 * 16_000], 16_000)
    mixes = {"mix": [study / "mix_5.ogg", "short.wav"], "onset": [40, 50], "id": ["a", "b"]}
    table = pd.DataFrame(mixes).assign(eeg=study / "s3.npz", listener="s3", refit=[True, False])
    table.to_csv("jobs.csv", index=False)
    succeeds(*BATCH, "other-trial", "--decoder", "decoders")
    summary = pd.read_csv("separated/summary.csv")
    assert summary["p_value"][:2].max() < summary["p_value"][2:].min()
    report = json.loads(Path("separated/controls/other-trial/a/report.json").read_text())
    assert report["settings"]["onset"] == 50
    assert Path(report["inputs"]["decoder"]["path"]).name == "s3.npz"


@pytest.mark.slow
def test_the_summary_says_which_decoder_saw_its_eeg():
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz")
    first = pd.read_csv(SAMPLES / "trials.csv").iloc[0]
    rows = [("seen", first["stimulus"], first["eeg"]), ("new", "mix.wav", "listener.npz")]
    lines = [f"{name},{SAMPLES / mix},{SAMPLES / eeg}" for name, mix, eeg in rows]
    Path("eeg.csv").write_text("\n".join(["id,mix,eeg", *lines]))
    succeeds("batch", "eeg.csv", "--decoder", "d.npz", "--iterations", 2, "--jobs", 1, "-o", "out")
    assert pd.read_csv("out/summary.csv")["trained_on"].tolist() == [1, 0]


@pytest.mark.slow
def test_a_choice_among_known_streams_is_called_so_and_only_speech_has_a_stoi():
    rows = ["id,eeg,stimulus,ignored"]
    for name, parts in {"music": duo(8), "speech": talkers(8)}.items():
        for role, part in zip("ab", parts, strict=True):
            sf.write(f"{name}_{role}.wav", part, RATE, "FLOAT")
        save_eeg(f"{name}.npz", eeg_for(envelope(parts[0]), np.random.default_rng(0)))
        rows.append(f"{name},{name}.npz,{name}_a.wav,{name}_b.wav")
    Path("jobs.csv").write_text("\n".join(rows))
    attend_to_the_left(1)  # for its decoder
    _, said, _ = invoke(*BATCH[:-1], "--decoder", "decoder.npz")
    assert "Nothing was separated blindly in 2 jobs" in said
    summary = pd.read_csv("separated/summary.csv", index_col="id")
    assert summary["stoi"].isna().to_dict() == {"music": True, "speech": False}
    assert (
        "Nothing was separated blindly" in succeeds("report", "separated")["findings"][0]["claim"]
    )
