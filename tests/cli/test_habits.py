"""What shows only in a real process: exit codes, signals, terminals and imports."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from tests.support import COMMAND, RATE, audio, in_process_of_its_own, refuses, succeeds, wait_for

SEPARATE = ["separate", "mix.wav", "--side", "low.npy", "-o", "out"]


def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with subprocess.Popen([*COMMAND, *args], stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("command", [[], ["separate"], ["train"], ["batch"], ["cluster"]])
def test_help_loads_no_numerical_library(command):
    call = [sys.executable, "-X", "importtime", "-m", "neurosep", *command, "--help"]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["separate", "absent.wav", "--side", "h.npy"], 1),
        (["separate", "mix.wav"], 2),
        (["separate", "mix.wav", "--blind", "--boost", "3"], 2),
        (["separate", "mix.wav", "--side", "h.npy", "--side-rate", "nan"], 2),
        (["cluster", "t.csv", "-k", "0"], 2),
    ],
)
def test_errors_have_their_exit_status_and_one_line_of_json(args, status):
    done = in_process_of_its_own(*args, "--json")
    assert done.returncode == status
    assert json.loads(done.stdout)["status"] == "error"
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_progress_shows_on_a_terminal_unless_it_is_hidden(stems):
    assert "fitting" in on_a_terminal(*SEPARATE)
    assert on_a_terminal(*SEPARATE, "--seed", "1", "--overwrite", "--quiet") == ""


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_while_writing_leaves_no_result(stems, stop):
    sf.write("mix.wav", np.tile(stems["mix"], 40), RATE)
    with subprocess.Popen([*COMMAND, *SEPARATE], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: list(Path("out").glob(".*wav.partial")))
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (-stop if stop == signal.SIGKILL else 130)
    assert not list(Path("out").glob("[!.]*"))
    assert succeeds(*SEPARATE, "--iterations", 1)["status"] == "done"
    assert len(list(Path("out").iterdir())) == 4


@pytest.mark.slow
def test_two_runs_aimed_at_one_folder_leave_one_whole_result(stems):
    calls = [[*COMMAND, *SEPARATE, "--side", f"{name}.npy", "--overwrite"] for name in stems]
    runs = [subprocess.Popen(call, stdout=subprocess.DEVNULL) for call in calls[:2]]
    assert [run.wait() for run in runs] == [0, 0]
    side = json.loads(Path("out/report.json").read_text())["inputs"]["side"]["path"]
    succeeds("separate", "mix.wav", "--side", side, "-o", "alone")
    for name in ("target.wav", "residual.wav"):
        assert np.array_equal(audio(f"out/{name}"), audio(f"alone/{name}"))


def test_a_full_disk_gets_one_line_and_leaves_nothing(stems):
    sf.write("mix.wav", np.outer(stems["mix"], np.ones(16)), RATE)
    succeeds(*SEPARATE[:-1], "compiled")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_500_000, 2_500_000))

    done = in_process_of_its_own(*SEPARATE, preexec_fn=fill_the_disk)
    assert done.returncode == 1
    assert done.stderr == "error: out: Only part of the audio could be written. Is the disk full?\n"
    assert not Path("out").exists()


def test_a_missing_extra_gets_its_install_command(stems, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install "neurosep[plot]"' in refuses(*SEPARATE, "--plot")


@pytest.mark.slow
def test_only_a_first_run_says_that_it_is_compiling(stems, tmp_path):
    command = [*COMMAND, "separate", "mix.wav", "--blind", "--overwrite", "--seed"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([*command, seed], env=fresh, capture_output=True, text=True, check=True)
        for seed in "01"
    )
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
