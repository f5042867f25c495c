import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile as sf
from scipy.io import savemat

from neurosep import separate
from tests.support import (
    RATE,
    ROOT,
    audio,
    duo,
    eeg_for,
    envelope,
    improvement,
    refuses,
    slow_noise,
    succeeds,
)

LOW, HIGH = duo(10)
SOLOS = duo(10, seed=1)


@pytest.mark.parametrize("wanted", [LOW, HIGH])
def test_with_solos_a_noisy_side_gives_either_source(wanted):
    side = envelope(wanted) / envelope(wanted).std()
    side = side + slow_noise((4, len(side)), np.random.default_rng(0))
    result = separate(LOW + HIGH, RATE, side, method="paper", solos=SOLOS)
    assert improvement(wanted, result.target, LOW + HIGH) > 10
    assert result.confidence > 0.9


def test_a_collapse_is_said(stems):
    command = ["separate", "mix.wav", "--side", "low.npy", "--method", "paper", "--delta", 1e7]
    np.save("low.npy", 10 + np.load("low.npy"))
    assert any("nearly all of the mixture" in line for line in succeeds(*command)["warnings"])


def test_it_reports_no_switches():
    low, high = duo(30)
    sf.write("mix.wav", low + high, RATE)
    np.save("h.npy", envelope(np.r_[low[: 15 * RATE], high[15 * RATE :]]))
    command = ["separate", "mix.wav", "--side", "h.npy", "--overwrite"]
    assert succeeds(*command)["switches"]
    assert succeeds(*command, "--method", "paper")["switches"] == []


def test_the_manuals_recipe_runs_on_a_file_laid_out_as_mad_eeg():
    rng = np.random.default_rng(0)
    trials = {"duo": (HIGH, LOW), "bass_1": (SOLOS[0],)}
    trials |= {f"flute_{n}": (duo(10, seed=n)[1],) for n in (1, 2, 3)}
    with h5py.File("set.hdf5", "w") as file:
        for name, parts in trials.items():
            soli = np.array([*parts, *[0 * LOW] * (3 - len(parts))])
            response = eeg_for(envelope(parts[0]), rng, channels=20)
            file[f"0001/{name}/response"] = np.repeat(response, 4, axis=0).T
            file[f"0001/{name}/stimulus"] = np.tile(soli.sum(axis=0), (2, 1))
            file[f"0001/{name}/soli"] = soli
    page = (ROOT / "docs/paper.md").read_text(encoding="utf-8").replace("44100", str(RATE))
    (table,), scripts = (re.findall(rf"```{k}\n(.*?)```", page, re.S) for k in ("text", "bash"))
    Path("solos.csv").write_text(table)
    lines = "".join(scripts).replace("\\\n", " ").splitlines()
    reports = [succeeds(*shlex.split(line)[1:]) for line in lines]
    assert [report.get("separator") for report in reports[1:]] == ["paper", None, "paper", "paper"]
    assert reports[1]["attended"] == "set.hdf5::0001/flute_1/stimulus"
    assert reports[2]["si_sdr_improvement"] > 10


def test_an_array_is_audio_wherever_a_file_is(stems):
    pcm = np.round(np.c_[stems["mix"], stems["low"]] * 2**15).astype(np.int16)
    sf.write("mix.wav", pcm[:, 0], RATE)
    savemat("set.mat", {"sound": pcm, "fs": RATE})
    np.savez("bare.npz", sound=pcm.T, fs=256)
    succeeds("separate", "mix.wav", "--side", "low.npy", "-o", "wav")
    for mix, flags in [("set.mat::sound#1", []), ("bare.npz::sound#1", ["--audio-rate", RATE])]:
        succeeds("separate", mix, *flags, "--side", "low.npy", "-o", "out", "--overwrite")
        assert np.array_equal(audio("out/target.wav"), audio("wav/target.wav"))
    assert succeeds("evaluate", "out", "--reference", "bare.npz::sound#2")["si_sdr"] > 5
    succeeds("features", "mix.wav", "set.mat::sound#1", "-o", "f.csv")
    first, second = (row.partition(",")[2] for row in Path("f.csv").read_text().split()[1:])
    assert first == second
    assert "add --audio-rate" in refuses("separate", "bare.npz::sound", "--blind")
    assert "has channels 1 to 2, and no #3" in refuses("separate", "set.mat::sound#3", "--blind")
