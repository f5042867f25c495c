"""Define the command `trf`."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.trial_table import describe_compression, read_trials
from neurosep.jobs.common import Outcome, folder_of
from neurosep.jobs.requests import taken
from neurosep.progress import Track
from neurosep.wording import counted, joined

_REAL_LISTENERS = 0.04, 0.11  # the range of the best channel's r, in the benchmark `trf`


@options.command(
    "trf",
    "Fit temporal response functions from the sounds to the EEG.",
    {
        "Fit each listener's own responses:": "trials.csv --by listener -o responses",
        "See what onsets add to the envelope:": "trials.csv --feature envelope,onsets",
    },
)
@click.argument("manifest", metavar="TRIALS.csv", type=values.PATH)
@option_group(
    "Model",
    flag(
        "--by",
        metavar="COLUMN",
        help="Fit a separate model for each value in this column, such as each listener.",
    ),
    flag(
        "--feature",
        metavar="LIST",
        help="Fit a response to each of these features of the sound: any of envelope, onsets, mel, "
        "flux. Each column of a stimulus array is a feature too.  [default: envelope]",
    ),
    flag(
        "--lags",
        type=values.Numbers(values.Number(), 2),
        metavar="FIRST,LAST",
        help="Fit the response over this range of milliseconds after the sound. Negative lags give "
        "a baseline.  [default: -100,500]",
    ),
    flag(
        "--ridge",
        type=values.Numbers(values.Number(0, 1e12, min_open=True)),
        metavar="LIST",
        help="Choose the regularisation among these values. Lower ones give sharper but noisier "
        "peaks. By default cross-validation widens its search until it finds the best value.",
    ),
)
@option_group(
    "EEG",
    options.recording,
    flag(
        "--band",
        type=values.Numbers(values.NOT_NEGATIVE, 2),
        metavar="LOW,HIGH",
        help="Filter the EEG to this band, in Hz. Give 0 as LOW for no high-pass.  [default: "
        "0.5,30]",
    ),
    flag(
        "--rereference",
        type=values.choice("average", "none"),
        help="Re-reference the EEG to the average of its channels, as raw BioSemi files need.  "
        "[default: none]",
    ),
)
@option_group(
    "Output",
    options.output(
        "Write the results to this folder. By default a folder inside trf/ is named after the "
        "table."
    ),
    options.overwrite,
    options.printing,
)
@options.audio_rate
def command(manifest: Path, output: Path | None, overwrite: bool, **flags: Any) -> int:
    """Fit temporal response functions, which predict each EEG channel from the sounds.

    TRIALS.csv has the same columns as for `train`: eeg, stimulus and, optionally, ignored. The
    attended and the ignored sound each get their own response. `neurosep report` draws them.
    """
    folder = output or "trf" / folder_of(manifest) / manifest.stem

    def job(track: Track) -> Outcome:
        from neurosep.jobs.trf import trf
        from neurosep.pipelines.trf import TrfSettings

        rows = read_trials(manifest, flags, [flags["by"]] if flags["by"] else [])
        return trf(manifest, rows, taken(TrfSettings, flags), folder, overwrite, track)

    return run(job, partial(_describe, folder), folder, flags)


def _describe(folder: Path, report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    ridges, models = report["ridges"], report["models"]
    chosen = joined([f"{value:g} for {kind}" for kind, value in ridges.items()], "and")
    yield f"The responses were fitted at {report['rate']:g} Hz, with a ridge value of {chosen}."
    compared = list(ridges) if len(ridges) > 1 else []
    rows = [
        (
            each["label"] or "all",
            each["trials"],
            f"{each['correlation']:.3f}",
            each["best_channel"],
            f"{each['best_correlation']:.3f}",
            *(f"{each['adds'][kind]:+.3f}" for kind in compared),
        )
        for each in models
    ]
    header = report["by"] or "", "trials", "mean r", "best channel", "r there"
    yield "The table gives the correlation r between held-out EEG and its prediction."
    yield from aligned([(*header, *(f"r added by {kind}" for kind in compared)), *rows])
    low, high = _REAL_LISTENERS
    usual = sum(each["best_correlation"] >= low for each in models)
    yield (
        f"Real listeners' best channels reach {low} to {high}, and {usual} of "
        f"{counted(len(models), 'model')} here did at least as well. That is a guide, and not a "
        "test."
    )
    unit = report["unit"] or "the recording's unit"
    yield (
        f"Open {folder / 'trf.csv'} for the weights, in {unit} per standard deviation of a feature."
    )
    yield f"To draw them, run: neurosep report {shlex.quote(str(folder))}"
