from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, run
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import Outcome
from neurosep.progress import Track


@click.command("features", short_help="Describe audio files in a table for `cluster`.")
@click.argument("audio", nargs=-1, required=True, type=options.SOURCE)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FEATS.csv")
@click.option("--frames", is_flag=True, help="A row for each 23 ms frame, not for each file.")
@click.option(
    "--window", type=options.Number(0.1), metavar="S", help="A row for each clip of this length."
)
@options.audio_rate
@options.overwrite
@options.printing
def command(
    audio: tuple[InputFile, ...],
    output: Path,
    frames: bool,
    window: float | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Write the level, spectral shape, MFCCs, chroma, pitch and voicing of each AUDIO file."""
    if frames and window:
        raise click.UsageError("give --frames or --window, and not both")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.features import features

        return features(list(audio), flags["audio_rate"], frames, window, output, overwrite, track)

    return run(job, _describe, output, flags)


def _describe(report: Report) -> list[str]:
    return [f"{len(report['columns'])} columns for {report['recordings']} file(s)"]
