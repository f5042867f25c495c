"""Give every command the same habits for progress, warnings, errors and --json."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from neurosep.errors import InputError
from neurosep.jobs.common import ERROR, UP_TO_DATE, Outcome, one_line
from neurosep.progress import Track, untracked

Report = dict[str, Any]


def run(
    job: Callable[[Track], Outcome],
    describe: Callable[[Report], Iterable[str]],
    output: Path | None,
    flags: dict[str, Any],
) -> int:
    """Run a job, print its result as JSON or by `describe`, and return the exit status."""
    track = _progress if sys.stderr.isatty() and not flags["quiet"] else untracked
    os.environ["NEUROSEP_TELL_COMPILING"] = "" if flags["quiet"] else "yes"
    try:
        (status, output, report), failure = job(track), 1
    except (InputError, OSError, MemoryError) as error:
        status, report, failure = ERROR, {"error": one_line(error)}, 1
    except KeyboardInterrupt:
        status, report, failure = ERROR, {"error": "interrupted"}, 130
    if report.get("interrupted"):
        failure = 130
    for warning in report.get("warnings", []):
        _tell(f"warning: {warning}")
    if flags["json"]:
        brief = {key: value for key, value in report.items() if key != "evidence"}
        click.echo(json.dumps({"status": status, "output": output and str(output)} | brief))
    elif report.keys() != {"error"}:
        click.echo("\n".join(describe(report)))
        if status == UP_TO_DATE and output:
            click.echo(f"{output} is up to date, so it was left as it was.")
    if status == ERROR:
        _tell(f"error: {report['error']}")
    return failure if status == ERROR else 0


def describe_pictures(folder: Path, report: Report) -> list[str]:
    """Say where in the folder the result's pictures are, if it has any."""
    pictures = [str(folder / name) for name in report["files"] if name.endswith(".png")]
    if len(pictures) > 2:
        return [f"The pictures are the .png files in {folder}."]
    return [f"Open {' and '.join(pictures)} to see the result drawn."] if pictures else []


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """Return the lines of a table, with names on the left and figures on the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip()
        for row in cells
    ]


def _tell(line: str) -> None:
    """Print a line to stderr. A log that is full must not cost the user their result."""
    with suppress(OSError):
        click.echo(line, err=True)


def _progress(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    from tqdm import tqdm

    layout = "{desc:<12}{bar:30} {n_fmt}/{total_fmt}  {elapsed}, {remaining} left"
    return tqdm(items, label, total, leave=False, bar_format=layout)
