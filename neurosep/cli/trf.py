from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.options import Number, Numbers
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.trial_table import describe_compression, read_trials
from neurosep.jobs.common import Outcome, folder_of
from neurosep.jobs.requests import taken
from neurosep.progress import Track


@click.command("trf", short_help="Fit the EEG's responses to the attended and the ignored sound.")
@click.argument("manifest", metavar="TRIALS.csv", type=options.PATH)
@click.option("--by", metavar="COLUMN", help="Fit one for each value, such as each listener.")
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="[default: trf/<folder>/<trials>]"
)
@options.recording
@click.option(
    "--feature",
    metavar="LIST",
    help="Fit a response to each of these features of the sound: any of envelope, onsets, mel, "
    "flux. Each column of a stimulus array is a feature too.  [default: envelope]",
)
@click.option(
    "--lags",
    type=Numbers(Number(), 2),
    metavar="FIRST,LAST",
    help="In ms of EEG after the sound.  [default: -100,500]",
)
@click.option(
    "--band",
    type=Numbers(options.NOT_NEGATIVE, 2),
    metavar="LOW,HIGH",
    help="In Hz.  [default: 0.5,30]",
)
@options.ridge
@click.option("--rereference", type=options.choice("average", "none"), help="[default: none]")
@options.audio_rate
@options.overwrite
@options.printing
def command(manifest: Path, output: Path | None, overwrite: bool, **flags: Any) -> int:
    """Fit cross-validated temporal response functions, from the sounds' features to each channel.

    TRIALS.csv is as for `train`. The weights go to trf.csv, and `report` draws them.
    """
    folder = output or "trf" / folder_of(manifest) / manifest.stem

    def job(track: Track) -> Outcome:
        from neurosep.jobs.trf import trf
        from neurosep.pipelines.trf import TrfSettings

        rows = read_trials(manifest, flags, [flags["by"]] if flags["by"] else [])
        return trf(manifest, rows, taken(TrfSettings, flags), folder, overwrite, track)

    return run(job, _describe, folder, flags)


def _describe(report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    unit = report["unit"] or "the recording's unit"
    yield f"at {report['rate']:g} Hz, in {unit} for one standard deviation of a feature"
    ridges = report["ridges"]
    yield "ridge " + ", ".join(f"{value:g} for {kind}" for kind, value in ridges.items())
    compared = list(ridges) if len(ridges) > 1 else []
    rows = [
        (
            each["label"] or "all",
            each["trials"],
            f"{each['correlation']:.3f}",
            f"{each['best_correlation']:.3f} at {each['best_channel']}",
            *(f"{each['adds'][kind]:+.3f}" for kind in compared),
        )
        for each in report["models"]
    ]
    adds = [f"{kind} adds" for kind in compared]
    yield from aligned([(report["by"] or "", "trials", "held-out r", "best", *adds), *rows])
