"""Define the command `trials`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import batch, options, train, trial_table, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, run
from neurosep.jobs.common import Outcome
from neurosep.progress import Track
from neurosep.wording import counted, joined

_MOST_KINDS = 20  # of event that are printed


def _conditions(
    context: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> list[tuple[str, str]]:
    for text in texts:
        if not text.partition("=")[0].strip() or "=" not in text:
            raise click.BadParameter(
                f"{text!r} is incomplete. Give a column and a value, as in trial_type=story."
            )
    return [(text.partition("=")[0].strip(), text.partition("=")[2].strip()) for text in texts]


@options.command(
    "trials",
    "Write the table of trials for a data set or a live session.",
    {
        "List the trials of a BIDS data set:": "my_bids -o trials.csv",
        "Take only some events, and say where their sounds are:": (
            "my_bids --where trial_type=story --stimulus 'stimuli/{story}.wav'"
        ),
    },
)
@click.argument("folder", type=values.PATH)
@option_group(
    "Choosing the trials",
    flag(
        "--where",
        multiple=True,
        callback=_conditions,
        metavar="COLUMN=VALUE",
        help="Take only the events with this value as trials. If you repeat the flag, values for "
        "one column are alternatives, and different columns must all match.",
    ),
    flag(
        "--stimulus",
        metavar="PATTERN",
        help="Say where the attended sound is, if the events have no column stim_file. In a "
        "pattern such as 'stimuli/{trial_type}.wav', a name in braces is filled in from the "
        "event's column, or from a BIDS entity such as run.",
    ),
    flag(
        "--ignored",
        metavar="PATTERN",
        help="Say where the ignored sound is, by a pattern as for --stimulus, so that attention "
        "can be scored.",
    ),
)
@option_group(
    "Output",
    options.output("Write the table to this CSV file.", "FILE", default="trials.csv"),
    options.overwrite,
    options.printing,
)
def command(folder: Path, output: Path, overwrite: bool, **flags: Any) -> int:
    """List the trials in FOLDER as a table for `train`, `test`, `trf` and `batch`.

    FOLDER is a data set in the BIDS or CND layout, or a session of `live`. In BIDS, a trial is an
    event that starts a sound, and the other columns of events.tsv and participants.tsv are copied
    to the table. In a session, a trial is a stretch in which the listener was told to attend to one
    of the stems.
    """

    def job(track: Track) -> Outcome:
        from neurosep.files.datasets.choices import Choices
        from neurosep.jobs.listing import list_trials

        meaningful = {*batch.COLUMNS, *trial_table.COLUMNS, *train.NOT_BY_TRIAL}
        choices = Choices(flags["where"], flags["stimulus"], flags["ignored"])
        return list_trials(folder, choices, output, overwrite, meaningful)

    return run(job, partial(_describe, output), output, flags)


def _describe(output: Path, report: Report) -> Iterator[str]:
    trials, listeners = (counted(report[f"{noun}s"], noun) for noun in ("trial", "listener"))
    yield f"This {report['kind']} folder has {trials} of {listeners}."
    for each in report["events"][:_MOST_KINDS]:
        yield "  The events with {kind} ({events}×) {outcome}.".format_map(each)
    if (more := len(report["events"]) - _MOST_KINDS) > 0:
        yield f"  Add --json to see {counted(more, 'more kind')} of event."
    yield f"The table's columns are {joined(report['columns'], 'and')}."
    yield f"Open {output} to check that these are the trials that you expect."
