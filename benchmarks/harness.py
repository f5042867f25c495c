"""Measure time and peak memory, format tables, and locate the data sets for the benchmarks."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from neurosep.cli import neurosep

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NEUROSEP_DATA", ROOT.parent / "shared" / "data")).resolve()

Table = list[Sequence[object]]  # the header comes first

# A child process inherits its parent's peak memory, so this small process starts the measured one.
_MEASURER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class MissingData(Exception):
    """MissingData means that a benchmark lacks a data set or a program, and must be skipped."""


class Cost(NamedTuple):
    """A Cost holds the elapsed time and the peak memory of one process."""

    seconds: float
    gib: float


def data(name: str) -> Path:
    """Return the path of a file or folder in the data folder, or raise MissingData."""
    if not (DATA / name).exists():
        raise MissingData(f"The data are missing. Set NEUROSEP_DATA to a folder that holds {name}.")
    return DATA / name


def run(program: str, *args: object) -> Cost:
    """Run `neurosep` or a script in peers/ as a new process, and return its time and memory."""
    peer = ROOT / "benchmarks" / "peers" / f"{program}.py"
    command = [sys.executable, *(["-m", program] if program == "neurosep" else [peer]), *args]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-Sc", _MEASURER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(time.perf_counter() - start, int(done.stdout) / 2**20)


def report_of(*args: object) -> dict[str, Any]:
    """Run a neurosep command in this process, and return its report.

    This saves the time that imports take, so it suits the benchmarks that do not measure time.
    """
    words = [*map(str, args), "--json"]
    result = CliRunner().invoke(neurosep, words, catch_exceptions=False, standalone_mode=False)
    if result.return_value:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


def race(*entrants: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return the median time of each function in seconds.

    The functions take turns, so that other work on the machine slows them all alike.
    """

    def seconds(entrant: Callable[[], object]) -> float:
        start = time.perf_counter()
        entrant()
        return time.perf_counter() - start

    return np.median([list(map(seconds, entrants)) for _ in range(rounds)], axis=0).tolist()


def on_both_cores(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Apply `work` to each item in two single-threaded processes, and return the results."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, _one_thread) as pool:
        return list(pool.map(work, items))


def versus(name: str, ours: float, theirs: float, unit: str) -> tuple[str, ...]:
    """Return a table row with our figure, the other program's, and theirs divided by ours."""
    return name, f"{ours:.2f} {unit}", f"{theirs:.2f} {unit}", f"{theirs / ours:.1f}×"


def markdown(table: Table) -> str:
    """Return a table as Markdown text."""
    header, *rows = table
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _one_thread() -> None:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    threadpool_limits(1)
