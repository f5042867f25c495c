import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli import options, separate
from neurosep.cli.manifest import folder_name, located, row_flags
from neurosep.cli.running import Report, run
from neurosep.errors import InputError
from neurosep.files.inputs import at_line
from neurosep.jobs.common import Outcome, Track
from neurosep.jobs.requests import MODES_OF_FLAG, Request

if TYPE_CHECKING:
    from neurosep.jobs.batch import Job

_NOT_BY_ROW = ("output", "threads", "json", "quiet")
_PARAMS = [param for param in separate.command.params if param.name not in _NOT_BY_ROW]


def _shard(
    context: click.Context, param: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("give I/N, with I from 1 to N.")
    return int(parts[1]), int(parts[2])


@click.command("batch", short_help="Run a table of separations, here or on a cluster.")
@click.argument("manifest", metavar="JOBS.csv", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, default="separated", metavar="DIR", show_default=True
)
@click.option(
    "--jobs",
    "workers",
    type=click.IntRange(1),
    metavar="N",
    help="Processes.  [default: the cores]",
)
@click.option(
    "--threads", type=click.IntRange(1, 256), help="For each.  [default: its share of the cores]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--shard", callback=_shard, metavar="I/N", help="Do only the I-th of N parts, from 1."
)
@options.separation
@options.overwrite
@options.printing
def command(
    manifest: Path,
    output: Path,
    workers: int | None,
    threads: int | None,
    scheduler: str | None,
    shard: tuple[int, int] | None,
    **flags: Any,
) -> int:
    """Separate each row of JOBS.csv, skipping what is up to date, and write summary.csv.

    The columns are mix, side or eeg, and optionally id, reference and interferer. The flags of
    `separate` apply to all rows, and a column named after a flag sets it for that row.
    """

    def job(track: Track) -> Outcome:
        from neurosep.jobs.batch import batch
        from neurosep.jobs.runners import run_locally, run_on_dask

        if not scheduler:
            runner = partial(run_locally, jobs=workers, threads=threads)
            return batch(_read_jobs(manifest, output, flags, Path()), output, shard, runner, track)
        jobs = _read_jobs(manifest, output, flags, Path.cwd())  # workers have other folders
        return batch(
            jobs, output, shard, partial(run_on_dask, address=scheduler, threads=threads), track
        )

    return run(job, _describe, output, flags, closing="")


def _read_jobs(manifest: Path, output: Path, flags: dict[str, Any], here: Path) -> list["Job"]:
    """Check every row, so that a slip in the last one does not wait until the morning."""
    from neurosep.files.extras import require_extra
    from neurosep.files.manifests import read_manifest
    from neurosep.jobs.batch import Job

    known = ["id", "reference", "interferer", *(str(param.name) for param in _PARAMS)]
    common = {name: located(value, here) for name, value in flags.items()}
    folder, jobs, lines = here / manifest.parent, [], dict[str, int]()
    for line, cells, carried in read_manifest(manifest, ["mix"], known):
        with at_line(manifest, line):
            own = row_flags(cells, _PARAMS, folder)
            mode = next((name for name in ("side", "eeg") if name in own), "blind")
            chosen = {
                n: v for n, v in (common | own).items() if mode in MODES_OF_FLAG.get(n, [mode])
            }
            request = Request.from_flags(chosen)
            if request.products.plot:
                require_extra("plot", "--plot")
            name = (
                folder_name(cells["id"]) if "id" in cells else request.default_folder().as_posix()
            )
            if lines.setdefault(name.casefold(), line) != line:
                raise InputError(
                    f"its folder, {name}, is also line {lines[name.casefold()]}'s; give each an id"
                )
            reference, interferers = (
                [
                    located(Path(part.strip()), folder)
                    for part in cells.get(column, "").split(";")
                    if part.strip()
                ]
                for column in ("reference", "interferer")
            )
            if len(reference) > 1 or (interferers and not reference):
                raise InputError("scoring needs one reference")
            scoring = next(iter(reference), None), tuple(interferers)
            jobs.append(
                Job(name, request, here / output / name, chosen["overwrite"], *scoring, carried)
            )
    return jobs


def _describe(report: Report) -> list[str]:
    counts = "{jobs} job(s): {done} done, {up_to_date} up to date, {failed} failed".format_map(
        report
    )
    return [counts, f"wrote {report['summary']}"]
