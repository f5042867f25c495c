"""Provide what all jobs share: their outcome, timing, error text and default output folders."""

import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from neurosep.errors import InputError, with_flags
from neurosep.files.inputs import InputFile

DONE, UP_TO_DATE, ERROR = "done", "up to date", "error"
RATIOS = ("si_sdr", "si_sdr_improvement", "sdr", "sir", "sar")  # in dB
INTELLIGIBILITY = ("stoi", "estoi")


class Outcome(NamedTuple):
    """An Outcome holds a job's status, the path that it wrote, and its report."""

    status: str
    output: Path | None
    report: dict[str, Any]


class Stopwatch:
    """A Stopwatch measures how long each stage of a job takes."""

    def __init__(self) -> None:
        self._laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Add the time since the previous lap to this stage."""
        now = time.perf_counter()
        self._laps[stage] = self._laps.get(stage, 0) + now - self._last
        self._last = now

    def timings(self) -> dict[str, float]:
        """Return the seconds of each stage, and their total."""
        laps = self._laps | {"total": sum(self._laps.values())}
        return {stage: round(seconds, 3) for stage, seconds in laps.items()}


def one_line(error: BaseException) -> str:
    """Return an error's message on one line, with any parameters spelt as flags."""
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Use a smaller input, or run fewer jobs at once."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, InputError):
        return " ".join(with_flags(error.message).splitlines())
    return " ".join(f"{type(error).__name__}: {error}".splitlines())


def as_printed(report: dict[str, Any]) -> dict[str, Any]:
    """Return the report with the parameters in its warnings spelt as flags."""
    return report | {"warnings": list(map(with_flags, report.get("warnings", [])))}


def folder_of(path: Path) -> Path:
    """Return a file's folder relative to the working directory.

    For a file that lies elsewhere, return just the name of its folder.
    """
    parent, here = path.absolute().parent, Path.cwd()
    for candidate in (parent, parent.resolve()):
        if candidate.is_relative_to(here) and ".." not in candidate.parts:
            return candidate.relative_to(here)
    return Path(parent.resolve().name)


def short_name(source: InputFile) -> str:
    """Return the file's name without its suffix, joined to the name of any array inside it."""
    return "_".join([source.path.stem, *re.findall(r"[\w-]+", source.member)])
