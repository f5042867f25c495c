"""Kill commands while they replace an earlier result, and check what they leave behind."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.harness import ROOT, Table

SAMPLES = ROOT / "sample_data"
KILLS = 50  # for each command
COMMANDS = {  # each command's arguments, and a flag whose value changes the result
    "separate": ([SAMPLES / "mix.wav", "--side", SAMPLES / "h.npy", "-o", "out"], "--iterations"),
    "train": ([SAMPLES / "trials.csv", "--held-out", "out/sides", "-o", "out/d.npz"], "--ridge"),
    "batch": ([SAMPLES / "jobs.csv", "--jobs", 1, "-o", "out"], "--iterations"),
    "cluster": ([SAMPLES / "notes.csv", "-o", "out"], "-k"),
}
OLD, NEW = 2, 3
OUTCOMES = ("old", "new", "being renamed", "broken")


def at_random_moments() -> Table:
    """Kill each command KILLS times, and count the results that are left in each state."""
    rng = np.random.default_rng(0)
    table: Table = [("results left", *OUTCOMES)]
    for name, (words, flag) in COMMANDS.items():
        command = [sys.executable, "-m", "neurosep", name, *map(str, words), "--overwrite", flag]
        for value in (OLD, NEW):
            shutil.rmtree("out", ignore_errors=True)
            start = time.perf_counter()
            subprocess.run([*command, str(value)], check=True, capture_output=True)
            seconds = time.perf_counter() - start
            Path("out").rename(f"{name}_{value}")
        found = Counter[str]()
        for kill in range(KILLS):
            shutil.rmtree("out", ignore_errors=True)
            shutil.copytree(f"{name}_{OLD}", "out")
            # Most of a run is start-up, so every second kill is aimed at the writing.
            is_aimed = bool(kill % 2)
            _kill([*command, str(NEW)], is_aimed, rng.uniform(0, 0.05 if is_aimed else seconds))
            markers = Path(f"{name}_{OLD}").rglob("d.npz" if name == "train" else "report.json")
            found.update(_outcome(marker, Path(f"{name}_{NEW}")) for marker in markers)
        table.append((f"`{name}`", *(found[outcome] for outcome in OUTCOMES)))
    return table


def _kill(command: list[str], is_aimed: bool, seconds: float) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as run:
        while is_aimed and run.poll() is None and not any(Path("out").rglob(".*.partial")):
            time.sleep(0.001)
        time.sleep(seconds)
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)


def _outcome(old_marker: Path, new_folder: Path) -> str:
    marker = Path("out", *old_marker.parts[1:])
    if not marker.exists():  # If the files were being renamed, the next run finishes that.
        return "being renamed" if any(marker.parent.glob(".*.ready")) else "broken"
    report = _report(marker)
    for name, digest in report["sha256"].items():
        path = marker.parent / name
        if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            return "broken"
    known = {"old": old_marker, "new": new_folder.joinpath(*old_marker.parts[1:])}
    same = (age for age, path in known.items() if _report(path)["settings"] == report["settings"])
    return next(same, "broken")


def _report(marker: Path) -> dict:
    if marker.suffix == ".npz":
        return json.loads(str(np.load(marker)["details"]))["report"]
    return json.loads(marker.read_text())
