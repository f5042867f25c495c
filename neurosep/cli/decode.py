"""Define the command `decode`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, run
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import Outcome
from neurosep.jobs.requests import taken
from neurosep.progress import Track
from neurosep.wording import counted


@options.command(
    "decode",
    "Estimate the attended sound's envelope from an EEG recording.",
    {
        "Decode a whole recording:": "s01.vhdr --decoder decoder.npz -o side.npz",
        "Decode 60 s from the second occurrence of a trigger:": (
            "s01.vhdr --decoder decoder.npz --trigger S1 --occurrence 2 --duration 60 -o side.npz"
        ),
    },
)
@click.argument("recording", type=values.SOURCE)
@option_group(
    "EEG",
    flag(
        "--decoder",
        type=values.PATH,
        required=True,
        metavar="FILE",
        help="Decode the EEG with this decoder, which `neurosep train` makes.",
    ),
    options.recording,
)
@option_group(
    "Output",
    options.output(
        "Write the decoded signal to this file. Prefer .npz, which also keeps the rate and the "
        "decoder's other outputs, and so steers better. A .npy file has only the estimated "
        "envelope.",
        "FILE",
        required=True,
    ),
    options.overwrite,
    options.printing,
)
def command(
    recording: InputFile, decoder: Path, output: Path, overwrite: bool, **flags: Any
) -> int:
    """Estimate the attended sound's envelope from the EEG in RECORDING, and save it as an array.

    `separate --eeg` does this by itself. Use `decode` when you want to keep or analyse the decoded
    signal. You can then give the file to `separate --side`.
    """
    if output.suffix.lower() not in (".npy", ".npz"):
        raise click.UsageError("The output's name must end in .npz or .npy. Change -o.")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.decode import decode

        return decode(recording, decoder, taken(Excerpt, flags), output, overwrite)

    return run(job, partial(_describe, output), output, flags)


def _describe(output: Path, report: Report) -> list[str]:
    seconds = report["frames"] / report["rate"]
    return [
        f"The decoder made {seconds:.2f} s of side information, in "
        f"{counted(report['rows'], 'row')} at {report['rate']:g} Hz.",
        f"It is in {output}, which `neurosep separate` takes as --side.",
    ]
