"""Define the command `train`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep import decoders
from neurosep.cli import declared_flags, options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, describe_pictures, run
from neurosep.cli.trial_table import (
    against_chance,
    describe_columns,
    describe_compression,
    read_trials,
)
from neurosep.errors import InputError
from neurosep.features import FEATURES
from neurosep.files.inputs import about, listed
from neurosep.jobs.common import Outcome
from neurosep.jobs.requests import taken
from neurosep.progress import Track
from neurosep.wording import counted

NOT_BY_TRIAL = ("lags", "band", "ridge", "feature")


@options.command(
    "train",
    "Train an EEG decoder on trials with known sounds.",
    {
        "Train one decoder, and draw it:": "trials.csv -o decoder.npz --plot",
        "Train a decoder for each listener:": "trials.csv --by listener -o decoders",
    },
)
@click.argument("manifest", metavar="TRIALS.csv", type=values.PATH)
@option_group(
    "Several listeners",
    flag(
        "--by",
        metavar="COLUMN",
        help="Train a separate decoder for each value in this column, such as each listener.",
    ),
    flag(
        "--leave-out",
        metavar="COLUMN",
        help="Cross-validate by leaving out each value of this column in turn, to see how well "
        "the decoder works for someone new. With --by listener --leave-out listener, each "
        "listener's decoder is trained on all the other listeners instead of on their own EEG.",
    ),
    flag(
        "--start-from",
        type=values.PATH,
        metavar="FILE|DIR",
        help="Adapt a decoder that was trained on other listeners, so that less EEG is needed. "
        "From a folder of `train --by`, each listener gets the decoder with their name.",
    ),
)
@option_group("EEG", options.recording)
@option_group(
    "Decoder",
    "The defaults suit most studies.",
    flag(
        "--feature",
        metavar="LIST",
        help=f"Compare the EEG with these features of the sound: any of {', '.join(FEATURES)}. If "
        "a stimulus is an array, its first column is the envelope, and its other columns are "
        "added as features.  [default: envelope,onsets; with --method ridge: envelope]",
    ),
    flag(
        "--components",
        type=values.WholeNumber(2, 64),
        metavar="N",
        help="With --feature activations, decode this many NMF components of the sound. More can "
        "follow more notes, but need more EEG.  [default: 16]",
    ),
    declared_flags.of_decoders(),
)
@option_group(
    "Output",
    options.output(
        "Write the decoder to this .npz file. With --by, give a folder instead.",
        "FILE|DIR",
        required=True,
    ),
    options.windows,
    flag(
        "--curve",
        is_flag=True,
        help="Also write and plot the accuracy against the minutes of training, to plan how long a "
        "session should be.",
    ),
    flag(
        "--held-out",
        metavar="DIR",
        help="Also write each trial's decoded signal to this folder, from a fit that left that "
        "trial out. Give these files to `separate --side`, so that no trial is steered by a "
        "model that was trained on it.",
    ),
    options.plot,
    options.overwrite,
    options.printing,
)
@options.audio_rate
@options.threads
def command(
    manifest: Path, output: Path, overwrite: bool, threads: int | None, **flags: Any
) -> int:
    """Train a decoder that estimates the attended sound from EEG, and cross-validate it.

    TRIALS.csv has one row for each trial. The column eeg names the recording (EDF, BDF,
    BrainVision, EEGLAB, FIF, XDF or an array). The column stimulus names the attended sound, as
    audio or as an array at the EEG's rate. Paths are relative to the table.

    \b
      eeg,stimulus,ignored,onset
      s01.vhdr,story1.wav,other1.wav,12.5
      s01.vhdr,story2.wav,other2.wav,95.0

    The column ignored is optional. It names the competing sounds, with ; between several, so that
    attention can be scored. Any option under "EEG" can be a column too, as onset is above, and then
    applies to that row. For a BIDS or CND data set, `neurosep trials` writes the table for you.
    """  # noqa: D301
    if flags["by"] and output.suffix.lower() == ".npz":
        raise click.UsageError(
            "--by makes several decoders, so -o is a folder. Leave out the .npz."
        )
    if flags["held_out"] and Path(flags["held_out"]).resolve() == output.resolve():
        raise click.UsageError(
            "--held-out and -o are the same. Give --held-out a folder of its own."
        )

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
                    raise InputError(
                        f"The setting {name} cannot differ by trial. Remove that column, and give "
                        f"--{name} instead."
                    )
        return train(
            manifest, rows, settings, wanted, output, overwrite, threads or default_threads(), track
        )

    return run(job, partial(_describe, output), output, flags)


def _describe(output: Path, report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    yield from dict.fromkeys(_channels(report.get("decoders", [report])))
    if "decoders" in report:
        yield from _by_label(report["by"], report["decoders"])
        yield f"The decoders are in {output}. Give that folder to `test` or `batch` as --decoder."
        yield from describe_pictures(output, report)
        return
    yield (
        f"The decoder was fitted to {counted(report['trials'], 'trial')} of "
        f"{counted(report['channels'], 'channel')}. Its settings are: {report['model']}."
    )
    yield (
        f"In cross-validation, with the folds divided by {report['held_out_by']}, its "
        f"estimate correlates with the attended sound at r = {report['correlation']:.3f}."
    )
    yield against_chance(report["correlation"], report["chance"])
    if "borrowed_seconds" in report:
        yield (
            f"The earlier decoder was given the weight of {report['borrowed_seconds']:g} s of "
            "this EEG."
        )
    if "groups" in report:
        yield from _by_label(report["held_out_by"], report["groups"])
    if report["attention"]:
        rows = [
            (f"{a['window']:g} s", a["decisions"], f"{a['accuracy']:.0%}")
            for a in report["attention"]
        ]
        yield (
            "The table shows how often it picks the attended sound. A row with few decisions "
            "says little."
        )
        yield from aligned([("window", "decisions", "accuracy"), *rows])
        yield describe_columns(report["attention_table"])
    if "curve" in report:
        rows = [
            (f"{x['minutes']:g} min", f"{x['window']:g} s", f"{x['accuracy']:.0%}")
            for x in report["curve"]
        ]
        yield from aligned([("trained on", "window", "accuracy"), *rows])
        yield f"This learning curve is in {report['curve_table']}."
    yield from describe_pictures(output.parent, report)
    yield f"The decoder is in {output}. Give it to `test`, `separate` or `live` as --decoder."


def _channels(reports: list[Report]) -> Iterator[str]:
    for decoder in reports:
        if decoder["channels_used"]:
            yield f"These electrodes were used: {listed(decoder['channels_used'], 12)}."
        if decoder["channels_left_out"]:
            yield f"These channels were left out: {listed(decoder['channels_left_out'])}."


def _by_label(column: str, scores: list[Report]) -> Iterator[str]:
    rows = [
        (s["label"], s["trials"], f"{s['correlation']:.3f}", f"{s['chance']:.3f}") for s in scores
    ]
    above = sum(score["correlation"] > score["chance"] for score in scores)
    yield f"The held-out correlation is better than chance for {above} of these {len(scores)}:"
    yield from aligned([(column, "trials", "held-out r", "chance level"), *rows])
