"""The manual's new separator, added from another package just as the manual says."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from tests.support import (
    RATE,
    audio,
    duo,
    envelope,
    in_process_of_its_own,
    install_from_the_manual,
    si_sdr,
)

PANS = np.array([[0.8, 0.5], [0.4, 0.9]])
LOW, HIGH = map(np.outer, duo(6), PANS)
SEPARATE = ["separate", "mix.wav", "--separator", "desk", "--pans", "pans.txt", "-o", "out"]


@pytest.fixture(autouse=True)
def one_module():
    install_from_the_manual("Desk", "separators")
    sf.write("mix.wav", LOW + HIGH, RATE, "FLOAT")
    np.savetxt("pans.txt", PANS)
    np.save("low.npy", envelope(LOW))
    np.save("high.npy", envelope(HIGH))


def run(*words):
    return json.loads(in_process_of_its_own(*words, "--json").stdout)


@pytest.mark.slow
def test_its_option_and_its_file_are_flags_that_count():
    steered = [*SEPARATE, "--side", "high.npy"]
    report = run(*steered)
    assert (report["separator"], report["attended"]) == ("desk", "source_2")
    assert (report["settings"]["ridge"], report["inputs"]["pans"]["path"]) == (1e-6, "pans.txt")
    assert si_sdr(HIGH, audio("out/target.wav")) > 40
    assert run(*steered, "--ridge", 1e-6)["status"] == "up to date"
    assert run(*steered, "--ridge", 1, "--overwrite")["status"] == "done"
    assert si_sdr(HIGH, audio("out/target.wav")) < 10
    np.savetxt("pans.txt", np.eye(2))
    assert "(pans)" in run(*steered, "--ridge", 1)["error"]


def test_it_writes_blind_sources_and_shows_in_the_help():
    assert run(*SEPARATE, "--blind")["sources"] == ["source_1.wav", "source_2.wav"]
    assert si_sdr(LOW, audio("out/source_1.wav")) > 40
    assert "Keeps noise down" in in_process_of_its_own("separate", "--help").stdout
    assert "--ridge needs --pans" in run("separate", "mix.wav", "--blind", "--ridge", 1)["error"]


def test_a_batch_sets_it_by_columns_and_shares_its_candidates():
    rows = ["a,mix.wav,low.npy,pans.txt,", "b,mix.wav,high.npy,pans.txt,"]
    rows += ["c,mix.wav,low.npy,pans.txt,1", "d,mix.wav,low.npy,,"]
    Path("jobs.csv").write_text("\n".join(["id,mix,side,pans,ridge", *rows]))
    assert run("batch", "jobs.csv", "--jobs", 1, "--threads", 1)["done"] == 4
    reports = [json.loads(Path(f"separated/{name}/report.json").read_text()) for name in "abcd"]
    assert [report["separator"] for report in reports] == ["desk", "desk", "desk", "ensemble"]
    assert [report["fits_reused"] for report in reports] == [False, True, False, False]
    assert si_sdr(HIGH, audio("separated/b/target.wav")) > 40
    assert si_sdr(LOW, audio("separated/c/target.wav")) < 10


def test_python_takes_its_keywords():
    call = "neurosep.separate(*soundfile.read('mix.wav'), numpy.load('low.npy'), pans='pans.txt')"
    script = f"import neurosep, numpy, soundfile; print({call}.separator)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "desk\n"
