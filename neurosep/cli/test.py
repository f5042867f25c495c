from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.trial_table import describe_compression, read_trials
from neurosep.jobs.common import Outcome, folder_of
from neurosep.pipelines import WINDOWS
from neurosep.progress import Track


@click.command("test", short_help="Score a decoder on other trials.")
@click.argument("manifest", metavar="TRIALS.csv", type=options.PATH)
@click.option(
    "--decoder",
    type=options.PATH,
    metavar="D.npz|DIR",
    help="From `neurosep train`. From a folder of `train --by`, each row gets its own.",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR",
    help="[default: tested/<folder>/<trials>__<decoder>]",
)
@options.recording
@click.option(
    "--side-rate",
    type=options.POSITIVE,
    metavar="HZ",
    help="The frame rate of the sides.  [default: the file's own, or else a side spans its sound]",
)
@click.option(
    "--side-start",
    type=options.NOT_NEGATIVE,
    metavar="S",
    help="The time in each side at which its sound starts.",
)
@options.windows
@options.audio_rate
@options.overwrite
@options.printing
def command(manifest: Path, output: Path | None, overwrite: bool, **flags: Any) -> int:
    """Give the correlation with the attended sound, and the accuracy for each window length.

    TRIALS.csv is as for `train`, and may have a column decoder. Each window is a choice between the
    stimulus and what is in ignored or, without that, the same stimulus at another time.

    To score a decoder of your own, give its output in a column side, in place of eeg.
    """
    name = "__".join(path.stem for path in (manifest, flags["decoder"]) if path)
    folder = output or "tested" / folder_of(manifest) / name

    def job(track: Track) -> Outcome:
        from neurosep.jobs.test import test

        rows = read_trials(manifest, flags)
        return test(manifest, rows, flags["windows"] or WINDOWS, folder, overwrite, track)

    return run(job, _describe, folder, flags)


def _describe(report: Report) -> Iterator[str]:
    yield from describe_compression(report)
    overall = (
        "{trials} trial(s): r = {correlation:.3f} (chance stays under {correlation_chance:.3f})"
    )
    yield overall.format_map(report)
    if report["mismatched"]:
        yield f"{report['mismatched']} have nothing ignored, so the rival is a mismatch in time"
    table: list[tuple[object, ...]] = [
        ("window", "decisions", "accuracy", "95% interval", "chance")
    ]
    for each in report["accuracy"]:
        figures = ("-", "-", "-")
        if each["decisions"]:
            interval = "{:.0%}-{:.0%}".format(*each["interval"])
            figures = (f"{each['accuracy']:.0%}", interval, f"{each['chance']:.0%}")
        table.append((f"{each['window']:g} s", each["decisions"], *figures))
    if report.get("switches"):
        times = ["to follow", *(f"{x['switch_seconds']:.1f} s" for x in report["accuracy"])]
        table = [(*row, time) for row, time in zip(table, times, strict=True)]
    yield from aligned(table)
    if report.get("switches"):
        yield f"the time to follow is the median over {report['switches']} switch(es)"
    if report.get("mesd"):
        yield f"minimal expected switch duration: {report['mesd']:.1f} s"
