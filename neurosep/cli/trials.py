from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import batch, options, train, trial_table
from neurosep.cli.running import Report, run
from neurosep.jobs.common import Outcome
from neurosep.progress import Track

_MOST_KINDS = 20  # of event that are printed


def _conditions(
    context: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> list[tuple[str, str]]:
    for text in texts:
        if not text.partition("=")[0].strip() or "=" not in text:
            raise click.BadParameter(
                f"give a column and a value, as in trial_type=story, not {text!r}."
            )
    return [(text.partition("=")[0].strip(), text.partition("=")[2].strip()) for text in texts]


@click.command("trials", short_help="Write the table of trials for a data set or a live session.")
@click.argument("folder", type=options.PATH)
@click.option(
    "--where",
    multiple=True,
    callback=_conditions,
    metavar="COLUMN=VALUE",
    help="Take only the events with this value as trials. Repeat the flag to allow another value, "
    "or to require another column.",
)
@click.option(
    "--stimulus",
    metavar="PATTERN",
    help="The attended sound's file, as in 'stimuli/{trial_type}.wav'. Braces take an event's "
    "column or the recording's entity. By default the file is in the column stim_file.",
)
@click.option("--ignored", metavar="PATTERN", help="The ignored sound's file, as a like pattern.")
@click.option(
    "-o", "--output", type=options.PATH, default="trials.csv", metavar="FILE", show_default=True
)
@options.overwrite
@options.printing
def command(folder: Path, output: Path, overwrite: bool, **flags: Any) -> int:
    """List the trials in FOLDER, for `train`, `test`, `trf` and `batch`.

    In BIDS, a trial is an event that starts a sound. The other columns of events.tsv and
    participants.tsv are carried along. In a session of `live`, a trial is a stretch in which the
    listener was told to attend to one of the stems.
    """

    def job(track: Track) -> Outcome:
        from neurosep.files.datasets.choices import Choices
        from neurosep.jobs.listing import list_trials

        meaningful = {*batch.COLUMNS, *trial_table.COLUMNS, *train.NOT_BY_TRIAL}
        choices = Choices(flags["where"], flags["stimulus"], flags["ignored"])
        return list_trials(folder, choices, output, overwrite, meaningful)

    return run(job, _describe, output, flags)


def _describe(report: Report) -> Iterator[str]:
    yield "{kind}: {trials} trial(s) of {listeners} listener(s)".format_map(report)
    for each in report["events"][:_MOST_KINDS]:
        yield "  {kind}: {events} event(s) {outcome}".format_map(each)
    if (more := len(report["events"]) - _MOST_KINDS) > 0:
        yield f"  and {more} more kinds of event, which --json lists"
    yield f"columns: {', '.join(report['columns'])}"
