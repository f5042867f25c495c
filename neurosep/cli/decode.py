from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, run
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import Outcome
from neurosep.jobs.requests import taken
from neurosep.progress import Track


@click.command("decode", short_help="Turn an EEG recording into side information.")
@click.argument("recording", type=options.SOURCE)
@click.option(
    "--decoder", type=options.PATH, required=True, metavar="FILE", help="From `neurosep train`."
)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="H.npz|H.npy")
@options.recording
@options.overwrite
@options.printing
def command(
    recording: InputFile, decoder: Path, output: Path, overwrite: bool, **flags: Any
) -> int:
    """Decode RECORDING to a (rows, frames) array. An .npz file also holds its rate."""
    if output.suffix.lower() not in (".npy", ".npz"):
        raise click.UsageError("the output's name must end in .npz or .npy")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.decode import decode

        return decode(recording, decoder, taken(Excerpt, flags), output, overwrite)

    return run(job, _describe, output, flags)


def _describe(report: Report) -> list[str]:
    seconds = report["frames"] / report["rate"]
    return [f"{report['rows']} row(s) at {report['rate']:g} Hz, {seconds:.2f} s"]
