"""Define the command `report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, run
from neurosep.jobs.common import Outcome
from neurosep.progress import Track


@options.command(
    "report",
    "Turn a study's results into statistics, figures and a page.",
    {
        "Report on the output folders of `test` and `batch`:": "tested separated",
        "Also compare the groups in the column hearing:": "tested separated --by hearing",
    },
)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=values.PATH)
@option_group(
    "Statistics",
    flag(
        "--by",
        metavar="COLUMN",
        help="Also report each group or condition in this column of your tables, and test the "
        "differences between them.",
    ),
    flag(
        "--unit",
        metavar="COLUMN",
        help="Treat the values in this column as the independent units of the tests. With only "
        "one listener, give --unit id to test across their trials. By default a column called "
        "listener, subject or participant is used.",
    ),
)
@option_group(
    "Output",
    options.output("Write the page, the table and the figures to this folder.", default="report"),
    options.overwrite,
    options.printing,
)
def command(
    folders: tuple[Path, ...],
    by: str | None,
    unit: str | None,
    output: Path,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Run statistics on a study's results, and write them up as report.html.

    Each DIR is an output folder of `batch`, `test`, `train`, `trf` or `live`. The page works
    offline. Its numbers are also in statistics.csv, and its figures are in figures/.
    """

    def job(track: Track) -> Outcome:
        from neurosep.jobs.report import report

        return report(folders, unit, by, output, overwrite, track)

    def describe(report: Report) -> Iterator[str]:
        for finding in report["findings"]:
            yield finding["claim"]
            yield f"  {finding['evidence']}"
        yield f"Open {output / 'report.html'} in a browser for the figures, tables and methods."

    return run(job, describe, output, flags)
