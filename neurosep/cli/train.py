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
    metavar="LIST",
    help=f"Compare the EEG with these features of the sound: any of {', '.join(FEATURES)}. "
    "Further columns of a stimulus array are features too.  "
    "[default: envelope,onsets; ridge: envelope]",
)
@click.option(
    "--start-from",
    type=options.PATH,
    metavar="D.npz|DIR",
    help="Adapt a decoder that was trained on other listeners, so that less EEG is needed. "
    "From a folder of `train --by`, each listener gets the decoder with their name.",
)
@click.option(
    "--curve",
    is_flag=True,
    help="Also write and plot the accuracy against the minutes of training, to plan a session.",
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
        from neurosep.jobs.train import TrainOutputs, decoder_to_start_from, train
        from neurosep.pipelines.train_settings import TrainSettings, method_and_feature
        from neurosep.threads import default_threads

        wanted = taken(TrainOutputs, flags)
        rows = read_trials(manifest, flags, [c for c in (wanted.by, flags["leave_out"]) if c])
        own = {name: flags.get(option.flag) for name, option in decoders.all_options().items()}
        earlier = decoder_to_start_from(rows[:1])  # Those in one folder share their settings.
        method, feature = method_and_feature(flags["method"], own, flags["feature"], earlier)
        settings = taken(TrainSettings, flags | {"method": method, "feature": feature})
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
    if "borrowed_seconds" in report:
        yield f"the earlier decoder counts as {report['borrowed_seconds']:g} s of this EEG"
    if "groups" in report:
        yield from _by_label(report["held_out_by"], report["groups"])
    if report["attention"]:
        rows = [
            (f"{a['window']:g} s", a["decisions"], f"{a['accuracy']:.0%}")
            for a in report["attention"]
        ]
        yield from aligned([("window", "decisions", "accuracy"), *rows])
        yield f"each trial's figures are in {report['attention_table']}"
    if "curve" in report:
        rows = [
            (f"{x['minutes']:g} min", f"{x['window']:g} s", f"{x['accuracy']:.0%}")
            for x in report["curve"]
        ]
        yield from aligned([("trained on", "window", "accuracy"), *rows])
        yield f"this curve is in {report['curve_table']}, with a picture beside it"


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
