"""Run `batch`, which makes many separations and writes a summary table.

Each mixture is fitted only once, however many listeners heard it.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.reports import REPORT
from neurosep.files.results.summaries import OUTCOME, check_summary, write_summary
from neurosep.jobs.common import DONE, ERROR, INTELLIGIBILITY, RATIOS, UP_TO_DATE, Outcome, one_line
from neurosep.jobs.requests import Request
from neurosep.progress import Track
from neurosep.study.labels import with_carried
from neurosep.threads import in_order
from neurosep.wording import counted

if TYPE_CHECKING:
    from neurosep.jobs.proposals import Proposer

_COLUMNS = (
    *(*OUTCOME, "seconds", *RATIOS, "warnings", "mix", "side", "output"),
    *("reference", "control", "separator", "confidence", "right_source_won", *INTELLIGIBILITY),
    *("trained_on", "held_out", "mixture_improvement", "signature"),
)

Row = dict[str, Any]


class Job(NamedTuple):
    """A Job is one separation in a batch, with the true sources to score it against."""

    name: str  # the job's folder, relative to the batch's folder
    request: Request
    output: Path
    overwrite: bool
    reference: InputFile | None
    interferers: tuple[InputFile, ...]
    carried: dict[str, str]
    control: str | None = None  # the kind of control, if this is a control of the job so named
    mixture_control: "Job | None" = None  # This control's score goes in the job's own row.


Group = Sequence[Job]  # jobs that can share their fits
Runner = Callable[[Sequence[Group]], Iterable[list[Row]]]


def batch(
    jobs: Sequence[Job],
    output: Path,
    shard: tuple[int, int] | None,
    run: Runner,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Run the jobs, or one shard of them, and write their summary.

    `shard` is (number, count), with the number counted from 1. Jobs that can share a fit always go
    to the same shard.
    """
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.request.fit_key(), []).append(job)
    number, count = shard or (1, 1)
    mine = list(groups.values())[number - 1 :: count]
    summary = output / ("summary_{}_of_{}.csv".format(*shard) if shard else "summary.csv")
    columns = list(with_carried(dict.fromkeys(_COLUMNS), jobs[0].carried))
    for group in mine:
        for job in group:
            _require_writable(job.output)
    check_summary(summary, overwrite)
    finished = (row for rows in run(mine) for row in rows)
    tracked = track(finished, "jobs", sum(map(len, mine)))
    found = {(row["id"], row["control"]): row for row in tracked}
    rows = [
        with_carried(found[job.name, job.control], job.carried)
        for job in jobs
        if (job.name, job.control) in found
    ]
    write_summary(summary, rows, columns, overwrite)
    report = _tally(rows, summary)
    status = ERROR if report["failed"] else DONE if report["done"] else UP_TO_DATE
    return Outcome(status, output, report)


def run_group(group: Group, threads: int) -> list[Row]:
    """Run a group of jobs in this worker, and return a row of the summary for each.

    The threads are used first for the shared fit, and then for the listeners who share it.
    """
    from threadpoolctl import threadpool_limits

    from neurosep.jobs.proposals import Proposer

    proposer, at_once = Proposer(threads), min(threads, len(group))

    def run(job: Job) -> Row:
        row, start = row_for(job), time.perf_counter()
        try:
            for cells in _stages(job, proposer, threads // at_once):
                row |= cells
        except Exception as error:  # The other jobs go on, whatever the error.
            row.update(status=ERROR, error=one_line(error), seconds=time.perf_counter() - start)
        return row

    with threadpool_limits(1):
        return list(in_order(run, group, at_once))


def row_for(job: Job, error: str | None = None) -> Row:
    """Return a job's row of the summary, with its paths and with the status set to an error."""
    request = job.request
    paths = {"mix": request.mix, "side": request.side or request.eeg, "output": job.output}
    paths["reference"] = job.reference
    row = {"id": job.name, "status": ERROR, "error": error, "control": job.control}
    return (
        dict.fromkeys(_COLUMNS) | row | {name: path and str(path) for name, path in paths.items()}
    )


def _stages(job: Job, proposer: "Proposer", threads: int) -> Iterator[Row]:
    """Run a job, and yield its cells one by one, so that a failure to score keeps the p-value."""
    from neurosep.jobs.evaluate import evaluate
    from neurosep.jobs.separate import separate

    status, _, report = separate(
        job.request, job.output, overwrite=job.overwrite, threads=threads, shared=proposer
    )
    yield {"status": status, "seconds": report["timings"]["total"]}
    yield {name: report[name] for name in ("p_value", "confidence", "separator")}
    yield {name: int(report.get(name, False)) for name in ("trained_on", "held_out")}
    yield {"signature": report.get("signature")}
    scored = {}
    if job.reference:
        truths = job.reference, job.interferers
        scored = evaluate(InputFile(job.output), *truths, stoi="for speech").report
    yield {name: scored.get(name) for name in (*RATIOS, *INTELLIGIBILITY)}
    won = scored.get("right_source_won")
    yield {"right_source_won": None if won is None else int(won)}
    yield {"warnings": " ".join(report["warnings"] + scored.get("warnings", []))}
    if (control := job.mixture_control) and job.reference:
        separate(
            control.request,
            control.output,
            overwrite=job.overwrite,
            threads=threads,
            shared=proposer,
        )
        scored = evaluate(InputFile(control.output), job.reference, (), stoi="never").report
        yield {"mixture_improvement": scored["si_sdr_improvement"]}


def _tally(rows: list[Row], summary: Path) -> Row:
    statuses = [row["status"] for row in rows]
    report: Row = {
        "jobs": len(rows),
        "done": statuses.count(DONE),
        "up_to_date": statuses.count(UP_TO_DATE),
        "failed": statuses.count(ERROR),
        "controls": sum(bool(row["control"]) for row in rows),
        "given_stems": sum(row["separator"] == "stems" and not row["control"] for row in rows),
        "summary": str(summary),
        "warnings": [f"{_title(row)}: {row['error']}" for row in rows if row["error"]],
    }
    # A control is meant to fit badly, so its warnings are not counted.
    if warned := sum(bool(row["warnings"]) and not row["control"] for row in rows):
        report["warnings"].append(
            f"{counted(warned, 'job')} gave warnings. Read them in {summary}."
        )
    if report["failed"]:
        report["error"] = (
            f"{report['failed']} of {counted(len(rows), 'job')} failed. The reasons are in "
            f"{summary}."
        )
    return report


def _title(row: Row) -> str:
    return f"{row['id']} ({row['control']} control)" if row["control"] else str(row["id"])


def _require_writable(folder: Path) -> None:
    """Raise InputError unless the folder can be written to, or already holds a result.

    A finished folder is not tested, as it may have been made read-only.
    """
    with about(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is a file, but a folder is needed there. Rename the file or move it."
            )
        if not (folder / REPORT).exists():
            with about(nearest):
                tempfile.TemporaryFile(dir=nearest).close()
