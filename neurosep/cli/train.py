from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep import decoders
from neurosep.cli import declared_flags, options
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.trial_table import describe_compression, read_trials
from neurosep.errors import InputError
from neurosep.features import FEATURES
from neurosep.files.inputs import about, listed
from neurosep.jobs.common import Outcome
from neurosep.jobs.requests import taken
from neurosep.progress import Track

NOT_BY_TRIAL = ("lags", "band", "ridge", "feature")


@click.command("train", short_help="Train an EEG decoder on trials of known sound.")
@click.argument("manifest", metavar="TRIALS.csv", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="D.npz|DIR")
@click.option("--by", metavar="COLUMN", help="Train one for each value, such as each listener.")
@click.option(
    "--leave-out",
    metavar="COLUMN",
    help="Hold out by this column. With the same --by, each is trained on all the others.",
)
@options.recording
@click.option(
    "--feature",
    type=options.choice(*FEATURES),
    help="What to decode.  [default: envelope]",
)
@click.option(
    "--components",
    type=click.IntRange(2, 64),
    metavar="N",
    help="Of the activations' dictionary.  [default: 16]",
)
@declared_flags.of_decoders()
@options.windows
@click.option(
    "--held-out", metavar="DIR", help="Write each trial's side, from weights that never saw it."
)
@options.audio_rate
@options.plot
@options.threads
@options.overwrite
@options.printing
def command(
    manifest: Path, output: Path, overwrite: bool, threads: int | None, **flags: Any
) -> int:
    """Train a decoder from EEG to what was heard.

    TRIALS.csv has the columns eeg, stimulus (audio, or an array at the EEG's rate) and, to measure
    attention, ignored, with ; between several. A column named after a recording flag sets it for
    that row.
    """
    if flags["by"] and output.suffix.lower() == ".npz":
        raise click.UsageError("with --by, -o is a folder for the decoders")
    if flags["held_out"] and Path(flags["held_out"]).resolve() == output.resolve():
        raise click.UsageError("give --held-out a folder of its own")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.train import TrainOutputs, train
        from neurosep.pipelines.train import TrainSettings
        from neurosep.threads import default_threads

        own = {name: flags.get(option.flag) for name, option in decoders.all_options().items()}
        method = decoders.set_up(flags["method"] or decoders.DEFAULT, own)
        settings = taken(TrainSettings, flags | {"method": method})
        wanted = taken(TrainOutputs, flags)
        rows = read_trials(manifest, flags, [c for c in (wanted.by, settings.leave_out) if c])
        with about(manifest):
            for name in map(str.lower, rows[0].carried):
                if name in NOT_BY_TRIAL:
                    raise InputError(f"{name} cannot differ by trial; give it as --{name}")
        return train(
            manifest, rows, settings, wanted, output, overwrite, threads or default_threads(), track
        )

    return run(job, _describe, output, flags)


def _describe(report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    yield from dict.fromkeys(_channels(report.get("decoders", [report])))
    if "decoders" in report:
        yield from _by_label(report["by"], report["decoders"])
        return
    yield "{trials} trial(s), {channels} channels, {model}".format_map(report)
    yield (
        f"held-out r = {report['correlation']:.3f} (chance stays under {report['chance']:.3f}; "
        f"held out by {report['held_out_by']})"
    )
    if "groups" in report:
        yield from _by_label(report["held_out_by"], report["groups"])
    if report["attention"]:
        rows = [
            (f"{a['window']:g} s", a["decisions"], f"{a['accuracy']:.0%}")
            for a in report["attention"]
        ]
        yield from aligned([("window", "decisions", "accuracy"), *rows])
        yield f"each trial's figures are in {report['attention_table']}"


def _channels(reports: list[Report]) -> Iterator[str]:
    for decoder in reports:
        if decoder["channels_used"]:
            yield f"electrodes: {listed(decoder['channels_used'], 12)}"
        if decoder["channels_left_out"]:
            yield f"left out: {listed(decoder['channels_left_out'])}"


def _by_label(column: str, scores: list[Report]) -> list[str]:
    rows = [
        (s["label"], s["trials"], f"{s['correlation']:.3f}", f"{s['chance']:.3f}") for s in scores
    ]
    return aligned([(column, "trials", "held-out r", "chance"), *rows])
