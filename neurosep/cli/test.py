"""Define the command `test`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.trial_table import (
    against_chance,
    describe_columns,
    describe_compression,
    read_trials,
)
from neurosep.jobs.common import Outcome, folder_of
from neurosep.pipelines import WINDOWS
from neurosep.progress import Track
from neurosep.wording import counted


@options.command(
    "test",
    "Score a decoder on other trials.",
    {
        "Score a decoder on new trials:": "new_trials.csv --decoder decoder.npz",
        "Score each listener's own decoder, in windows of 2 and 10 s:": (
            "new_trials.csv --decoder decoders --windows 2,10 -o tested"
        ),
    },
)
@click.argument("manifest", metavar="TRIALS.csv", type=values.PATH)
@option_group(
    "EEG",
    flag(
        "--decoder",
        type=values.PATH,
        metavar="FILE|DIR",
        help="Score this decoder, which `neurosep train` makes. From a folder of `train --by`, "
        "each row gets its own decoder.",
    ),
    options.recording,
)
@option_group(
    "Your own decoder's output", "These options go with a column side.", options.side_timing
)
@option_group(
    "Output",
    options.output(
        "Write the results to this folder. By default a folder inside tested/ is named after the "
        "inputs."
    ),
    options.windows,
    options.overwrite,
    options.printing,
)
@options.audio_rate
def command(manifest: Path, output: Path | None, overwrite: bool, **flags: Any) -> int:
    """Measure how well a decoder follows the attended sound, and how often it picks that sound.

    TRIALS.csv has the same columns as for `train`: eeg, stimulus and, optionally, ignored. In each
    window, the decoder must choose between the stimulus and the ignored sounds. If a row has no
    ignored sound, the alternative is another part of the same stimulus.

    To score a decoder from elsewhere, name its output files in a column side, in place of eeg.

    The output trials.csv has a row for each trial and window length, with these columns:

    \b
      accuracy, guessing     the share of right decisions, and a guess's share
      r_attended, r_ignored  the mean r in the windows, with each sound
      correlation            r with the attended sound over the whole trial
      rival_correlation      the same with the ignored sound
      trained_on             1 if the decoder was trained on this very EEG
      held_out               1 if so, but weights that never saw it were used

    The columns mixture_advantage and signature are for `neurosep report`.
    """  # noqa: D301
    name = "__".join(path.stem for path in (manifest, flags["decoder"]) if path)
    folder = output or "tested" / folder_of(manifest) / name

    def job(track: Track) -> Outcome:
        from neurosep.jobs.test import test

        rows = read_trials(manifest, flags)
        return test(manifest, rows, flags["windows"] or WINDOWS, folder, overwrite, track)

    return run(job, partial(_describe, folder), folder, flags)


def _describe(folder: Path, report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    yield (
        f"Over {counted(report['trials'], 'trial')}, the decoded signal correlates with the "
        f"attended sound at r = {report['correlation']:.3f}."
    )
    yield against_chance(report["correlation"], report["correlation_chance"])
    if report["mismatched"]:
        yield (
            f"In {counted(report['mismatched'], 'trial')} with no ignored sound, the alternative "
            "was another part of the stimulus."
        )
    yield (
        "The table shows how often the decoder picks the attended sound. With few decisions, "
        "guessing can score high by luck, so each row gives the accuracy to beat."
    )
    table: list[tuple[object, ...]] = [
        ("window", "decisions", "accuracy", "95% interval", "to beat", "better than luck")
    ]
    for each in report["accuracy"]:
        figures = ("-", "-", "-", "-")
        if each["decisions"]:
            interval = "{:.0%}-{:.0%}".format(*each["interval"])
            verdict = "yes" if _beats_luck(each) else "not clearly"
            figures = (f"{each['accuracy']:.0%}", interval, f"{each['chance']:.0%}", verdict)
        table.append((f"{each['window']:g} s", each["decisions"], *figures))
    if report.get("switches"):
        times = [
            "to follow a switch",
            *(f"{x['switch_seconds']:.1f} s" for x in report["accuracy"]),
        ]
        table = [(*row, time) for row, time in zip(table, times, strict=True)]
    yield from aligned(table)
    if not all(each["decisions"] for each in report["accuracy"]):
        yield "A window gives no decisions if it is longer than the trials."
    if report.get("switches"):
        switches = counted(report["switches"], "switch", "switches")
        yield f"The time to follow a switch is the median over {switches}."
    if report.get("mesd") and any(map(_beats_luck, report["accuracy"])):
        yield (
            f"If these accuracies hold, a hearing aid would need about {report['mesd']:.1f} s to "
            "move to a newly attended talker (the minimal expected switch duration)."
        )
    yield describe_columns(folder / "trials.csv")


def _beats_luck(window: Report) -> bool:
    return bool(window["decisions"] and window["accuracy"] > window["chance"])
