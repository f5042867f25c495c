from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import declared_flags, options
from neurosep.cli.running import Report, run
from neurosep.errors import InputError
from neurosep.jobs.common import Outcome, one_line
from neurosep.jobs.requests import Request
from neurosep.progress import Track


@click.command("separate", short_help="Pull the attended source out of a mixture.")
@click.argument("mix", type=options.SOURCE)
@click.option("--side", type=options.SOURCE, help="The attended source's activations over time.")
@click.option("--eeg", type=options.SOURCE, help="A recording to decode them from.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR",
    help="[default: separated/<folder>/<mix>__<side>]",
)
@options.steering
@declared_flags.of_separators(with_sounds=True)
@options.products
@options.threads
@options.overwrite
@options.printing
def command(output: Path | None, threads: int | None, overwrite: bool, **flags: Any) -> int:
    """Split MIX into target.wav, the source that the side follows, and residual.wav.

    The side is a signal that rises and falls with the attended source, such as its envelope
    decoded from EEG. It is (rows, frames) in a NumPy, MATLAB, HDF5 or text file. Name an array
    inside a file as file::path. The side may also be audio of the part, such as a close
    microphone, a guide track, or someone humming it.
    """
    try:
        request = Request.from_flags(flags)
    except InputError as error:
        raise click.UsageError(one_line(error)) from None
    folder = output or "separated" / request.default_folder()

    def job(track: Track) -> Outcome:
        from neurosep.jobs.separate import separate
        from neurosep.threads import default_threads

        return separate(
            request, folder, overwrite=overwrite, threads=threads or default_threads(), track=track
        )

    return run(job, _describe, folder, flags)


def _describe(report: Report) -> Iterator[str]:
    reason = report["separator_reason"]
    yield f"separator: {report['separator']}" + (f", as {reason}" if reason else "")
    if not report.get("came_apart", True):
        yield "no sources came apart, so the target is the mixture"
    for name, direction in report["directions"].items():
        yield f"{name}: {_in_words(**direction)}"
    if report["p_value"] is None:
        yield f"blind: {', '.join(report['sources'])}"
        return
    yield "side: {side_rows} row(s) at {side_rate:.4g} Hz, from {side_rate_from}".format_map(report)
    if "guide_offset" in report:
        yield f"the mixture starts {report['guide_offset']:.2f} s into the guide track"
    yield f"p = {report['p_value']:.3f}, the chance that an unrelated side would fit as well"
    yield f"confidence = {report['confidence']:.2f}, the share of the time expected to be right"
    if report["attention"]:
        each = ", ".join(f"{name} {share:.2f}" for name, share in report["attention"].items())
        yield f"attended: {report['attended']} ({each})"
    if report["switches"]:
        yield f"attention seems to switch at {', '.join(f'{t:.0f} s' for t in report['switches'])}"


def _in_words(delays_ms: list[float], levels_db: list[float]) -> str:
    if len(delays_ms) > 2:
        delays, levels = (", ".join(f"{x:g}" for x in each) for each in (delays_ms, levels_db))
        return f"reaches the channels after {delays} ms, at {levels} dB"
    earlier, louder = delays_ms[1] - delays_ms[0], levels_db[0] - levels_db[1]  # on the left
    leftwards = earlier / 0.1 + louder / 2  # at a head, each of these is about 12°
    if abs(leftwards) < 0.5:
        return "in the middle"
    side, sign = ("left", 1) if leftwards > 0 else ("right", -1)
    return f"on the {side}, by {sign * earlier + 0:.2f} ms and {sign * louder + 0:.1f} dB"
