"""Read the results of `live` for `report`, for `trials` and for a yoked sham session."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.inputs import about, parsing
from neurosep.files.results.reports import REPORT, Report, read_report
from neurosep.files.results.sessions import has_recording
from neurosep.files.tables.numerals import decimal_marks, read_number
from neurosep.files.tables.reading import read_cells
from neurosep.files.tables.writing import as_written
from neurosep.study.labels import EEG
from neurosep.study.markers import Period
from neurosep.study.sessions import LiveRecord

APPLIED, DECODED = "attention.csv", "decoded.csv"
_DEPTHS = ("*", "*/*", "*/*/*")  # A study may have folders for listeners, days and blocks.


def find_runs(folder: Path) -> list[Path]:
    """Return this folder if it is a result of `live`, and otherwise all such folders inside it."""
    if _is_run(folder):
        return [folder]
    inside = (path for depth in _DEPTHS for path in folder.glob(f"{depth}/"))
    return sorted(filter(_is_run, inside))


def run_report(folder: Path) -> Report:
    """Return a run's report, or raise InputError if the session was killed before writing one."""
    with about(folder):
        if report := read_report(folder):
            return report
        raise InputError(
            f"This session has a recording but no {REPORT}, as it did not end normally. "
            f"Make its result with `neurosep live {folder} -o {folder}`."
        )


def run_periods(report: Report) -> tuple[list[str], list[Period]]:
    """Return the sources' names, and the periods with their modes and instructions.

    A report of version 1.2 lists no periods, as its whole session was steered by EEG.
    """
    with parsing("a report of `live`"):
        names = list(report["attention"])
        whole = {"start": 0, "stop": report["duration"], "mode": EEG, "attend": None}
        return names, [
            Period(x["start"], x["stop"], x["mode"], x["attend"] and names.index(x["attend"]))
            for x in report.get("periods", [whole])
        ]


def decoded_table(folder: Path) -> Path:
    """Return the path of the table of the attention that was decoded from a run's EEG.

    A run that was not an experiment applied what it decoded, so it has only the one table.
    """
    return folder / (DECODED if DECODED in run_report(folder)["files"] else APPLIED)


def read_course(path: Path) -> tuple[Floats, dict[str, Floats]]:
    """Read a table of attention as (rows,) times, and each source's (rows,) probabilities."""
    with about(path):
        table = read_cells(path, required=["time"])
        rows = list(table.rows())
        marks = decimal_marks([cell for _, cells in rows for cell in cells])
        names = list(map(as_written, table.layout.names))
        numbers = np.array([list(_numbers(*row, names, marks)) for row in rows])
        if len(names) < 3 or not len(numbers) or not np.isfinite(numbers).all():
            raise InputError("This table is not as `live` wrote it. Replay the session.")
    return numbers[:, 0], dict(zip(names[1:], numbers.T[1:], strict=True))


def read_run(folder: Path) -> LiveRecord:
    """Read all that a study's report needs of one run."""
    report = run_report(folder)
    with about(folder):
        names, periods = run_periods(report)
    courses = [read_course(path) for path in (folder / APPLIED, decoded_table(folder))]
    tables = [(times, np.array(list(sources.values()))) for times, sources in courses]
    return LiveRecord(str(folder), str(folder.resolve().parent), report, names, periods, *tables)


def _is_run(folder: Path) -> bool:
    return (read_report(folder) or {}).get("command") == "live" or has_recording(folder)


def _numbers(line: int, cells: list[str], names: list[str], marks: set[str]) -> Iterator[float]:
    for cell, name in zip(cells, names, strict=True):
        yield read_number(cell, marks, line, name)
