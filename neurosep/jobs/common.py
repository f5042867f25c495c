"""What all jobs share: their outcome, progress, timing and default output folders."""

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
    status: str
    output: Path | None
    report: dict[str, Any]


class Stopwatch:
    def __init__(self) -> None:
        self._laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self._laps[stage] = self._laps.get(stage, 0) + now - self._last
        self._last = now

    def timings(self) -> dict[str, float]:
        laps = self._laps | {"total": sum(self._laps.values())}
        return {stage: round(seconds, 3) for stage, seconds in laps.items()}


def one_line(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; use a smaller input or fewer jobs at once"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, InputError):
        return " ".join(with_flags(error.message).splitlines())
    return " ".join(f"{type(error).__name__}: {error}".splitlines())


def as_printed(report: dict[str, Any]) -> dict[str, Any]:
    """Return the report with the parameters in its warnings spelt as flags."""
    return report | {"warnings": list(map(with_flags, report.get("warnings", [])))}


def folder_of(path: Path) -> Path:
    """A file's folder below the working directory, or just its name if it lies elsewhere."""
    parent, here = path.absolute().parent, Path.cwd()
    for candidate in (parent, parent.resolve()):
        if candidate.is_relative_to(here) and ".." not in candidate.parts:
            return candidate.relative_to(here)
    return Path(parent.resolve().name)


def short_name(source: InputFile) -> str:
    return "_".join([source.path.stem, *re.findall(r"[\w-]+", source.member)])
