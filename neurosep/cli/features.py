"""Define the command `features`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, run
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import Outcome
from neurosep.progress import Track
from neurosep.wording import counted


@options.command(
    "features",
    "Describe audio files in a table for `cluster`.",
    {
        "Make one row for each file:": "notes/*.wav -o feats.csv",
        "Make one row for each second of a long recording:": "meeting.wav --window 1 -o feats.csv",
    },
)
@click.argument("audio", nargs=-1, required=True, type=values.SOURCE)
@option_group(
    "Rows",
    "By default each file gets one row.",
    flag(
        "--window",
        type=values.Number(0.1),
        metavar="SECONDS",
        help="Cut the files into clips of this length, and make a row for each clip. Use it to "
        "find different talkers or instruments within one recording.",
    ),
    flag(
        "--frames",
        is_flag=True,
        help="Make a row for each frame of 23 ms, to follow the features over time.",
    ),
)
@option_group(
    "Output",
    options.output("Write the table to this CSV file.", "FILE", required=True),
    options.overwrite,
    options.printing,
)
@options.audio_rate
def command(
    audio: tuple[InputFile, ...],
    output: Path,
    frames: bool,
    window: float | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Measure the level, spectral shape, MFCCs, chroma, pitch and voicing of each AUDIO file.

    The result is a table that `neurosep cluster` can read.
    """
    if frames and window:
        raise click.UsageError(
            "--frames and --window both set what a row is. Give only one of them."
        )

    def job(track: Track) -> Outcome:
        from neurosep.jobs.features import features

        return features(list(audio), flags["audio_rate"], frames, window, output, overwrite, track)

    return run(job, partial(_describe, output), output, flags)


def _describe(output: Path, report: Report) -> list[str]:
    return [
        f"The table has {len(report['columns'])} columns for "
        f"{counted(report['recordings'], 'file')}.",
        f"Open {output} to see it, or give it to `neurosep cluster`.",
    ]
