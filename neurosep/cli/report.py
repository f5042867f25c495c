from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, run
from neurosep.jobs.common import Outcome
from neurosep.progress import Track


@click.command("report", short_help="Turn a study's results into statistics, figures and a page.")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--by", metavar="COLUMN", help="Also report each of its groups, and test between them."
)
@click.option(
    "--unit",
    metavar="COLUMN",
    help="What the tests are across.  [default: listener, subject or participant]",
)
@click.option(
    "-o", "--output", type=options.PATH, default="report", metavar="DIR", show_default=True
)
@options.overwrite
@options.printing
def command(
    folders: tuple[Path, ...],
    by: str | None,
    unit: str | None,
    output: Path,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Read the folders of `batch`, `test`, `train`, `trf` and `live`, and write report.html.

    The page works offline. Its numbers are in statistics.csv, and its figures in figures/.
    """

    def job(track: Track) -> Outcome:
        from neurosep.jobs.report import report

        return report(folders, unit, by, output, overwrite, track)

    def describe(report: Report) -> Iterator[str]:
        for finding in report["findings"]:
            yield finding["claim"]
            yield f"  {finding['evidence']}"
        yield f"the page is {output / 'report.html'}"

    return run(job, describe, output, flags)
