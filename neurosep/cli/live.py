from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.console import Console, libraries_silenced
from neurosep.cli.running import Report, aligned, run
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import DONE, Outcome, one_line
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.live import BOOST_DB, LATENCY_MS, MOST_TALKERS
from neurosep.progress import Track
from neurosep.study.labels import STEERING_MODES


class _FileOr(click.ParamType):
    """A file, or a device or a stream, written `kind:NAME`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.name = f"file|{kind}:name"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return f"FILE|{self.kind}:NAME" if isinstance(param, click.Option) else None

    def convert(self, value: Any, param: Any, ctx: Any) -> InputFile | Named:
        kind, colon, name = value.partition(":")
        if not (colon and kind.casefold() in ("device", "lsl")):
            return InputFile.parse(value)
        if kind.casefold() != self.kind or not name:
            self.fail(f"give a file or {self.kind}:NAME; --list shows the names.", param, ctx)
        return Named(self.kind, name)


@click.command("live", short_help="Steer what a listener hears, as it happens.")
@click.argument("audio", type=_FileOr("device"), required=False)
@click.option("--side", type=_FileOr("lsl"), help="The attended source's activations over time.")
@click.option("--eeg", type=_FileOr("lsl"), help="EEG to decode them from.")
@click.option("--decoder", type=options.PATH, metavar="FILE", help="From `neurosep train`.")
@click.option(
    "--stem",
    "stems",
    type=options.SOURCE,
    multiple=True,
    help="One source of this mixture, to choose among. Repeat it for each.",
)
@click.option(
    "--markers",
    type=_FileOr("lsl"),
    help="Listen to the experiment's markers, from a stream or from a table with the columns onset "
    "and value. 'attend NAME' gives the listener's instruction, and 'steering MODE' the condition.",
)
@click.option(
    "--steering",
    type=options.choice(*STEERING_MODES),
    help="Choose what moves the gains until a marker changes it: the EEG, nothing, the "
    "instruction, or a sham. A calibration with off needs no decoder.  [default: eeg]",
)
@click.option(
    "--sham",
    type=options.PATH,
    metavar="FOLDER",
    help="Make the sham repeat what was decoded in another session. By default it is drawn at "
    "random.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    help="Fix the sham's random draw. By default each session and each replayed file has its own.",
)
@click.option(
    "--listener",
    metavar="NAME",
    help="Name the listener, so that `report` and `trials` know which sessions belong together.",
)
@click.option("--play", metavar="DEVICE", help="Play the steered sound on this device.")
@click.option(
    "--boost",
    type=options.Number(0, 120),
    metavar="DB",
    help=f"The most by which the attended source stands out.  [default: {BOOST_DB:g}]",
)
@click.option(
    "--latency",
    type=options.Number(2, 60),
    metavar="MS",
    help=f"Without the device's buffers. More separates better.  [default: {LATENCY_MS:g}]",
)
@options.switch_every
@click.option(
    "--sources",
    type=options.CountOrAuto(2, MOST_TALKERS),
    metavar="N|auto",
    help="How many talkers there are.  [default: auto]",
)
@click.option(
    "--microphones",
    type=options.Numbers(click.IntRange(1)),
    metavar="LIST",
    help="The device's inputs, from left to right.  [default: 1,2]",
)
@click.option(
    "--audio-rate",
    type=click.IntRange(2000),
    metavar="HZ",
    help="Of the device, or of an array that has no rate.",
)
@options.side_timing
@options.recording
@click.option("-o", "--output", type=options.PATH, metavar="DIR", help="[default: in live/]")
@click.option("--list", "is_listing", is_flag=True, help="Show the devices and streams, and exit.")
@options.overwrite
@options.printing
def command(output: Path | None, overwrite: bool, is_listing: bool, **flags: Any) -> int:
    """Bring out the attended source of AUDIO as it comes in, with under 10 ms of delay.

    AUDIO is a file, device:NAME, or the folder of an earlier session. Files are replayed as fast
    as can be, unless they are played. Ctrl-C ends a run, and keeps its result so far.

    This is for research. It is no medical device, and has not been tried on a person.
    """
    if is_listing:
        return run(_list, _describe_list, None, flags, closing="")
    if flags["audio"] is None:
        raise click.UsageError("give AUDIO, or --list")
    try:
        request = LiveRequest.from_flags(flags)
    except InputError as error:
        raise click.UsageError(one_line(error)) from None
    folder = output or "live" / request.default_folder()

    def job(track: Track) -> Outcome:
        from neurosep.jobs.live.job import Operator, live

        with Console(request.is_realtime, bool(request.side), flags["quiet"]) as console:
            return live(request, folder, overwrite, track, Operator(console.begin, console.show))

    return run(job, _describe, folder, flags)


def _list(track: Track) -> Outcome:
    require_extra("live", "--list")
    with libraries_silenced():
        from neurosep.lab.devices import describe_devices
        from neurosep.lab.streams import describe_stream, find_streams

        found = {"streams": list(map(describe_stream, find_streams()))}
        try:
            found["devices"] = describe_devices()
        except InputError as error:
            found |= {"devices": [], "warnings": [str(error)]}
    return Outcome(DONE, None, found)


def _describe_list(found: Report) -> Iterator[str]:
    for kind in ("devices", "streams"):
        yield f"{kind}:"
        yield from (f"  {line}" for line in found[kind] or ["none"])


def _describe(report: Report) -> Iterator[str]:
    if report["signal_rate"]:
        yield f"{'EEG' if report['signal'] == 'eeg' else 'side'}: at {report['signal_rate']:.5g} Hz"
    yield "steered for {steered:.0%} of {duration:.1f} s, among {sources_found} sources".format_map(
        report
    )
    yield f"confidence = {report['confidence']:.2f}, the share of the time expected to be right"
    if report["attended"]:
        each = ", ".join(f"{name} {share:.2f}" for name, share in report["attention"].items())
        yield f"attended: {report['attended']} ({each})"
    if any(period["attend"] for period in report["periods"]):
        yield from _conditions(report["conditions"])
    buffers = report.get("device_latency_ms")
    device = f", and {buffers:g} ms in the device" if buffers else ""
    yield f"latency: {report['latency_ms']:.1f} ms{device}"
    yield f"load: {report['realtime_factor']:.0%} of one core, {report['dropouts']} dropout(s)"


def _conditions(conditions: dict[str, Report]) -> list[str]:
    columns = {
        "seconds": ("time", "{:.0f} s"),
        "accuracy": ("accuracy", "{:.0%}"),
        "switch_seconds": ("to follow a switch", "{:.1f} s"),
        "gain_db": ("gain", "{:z.1f} dB"),
        "decoded_accuracy": ("EEG's own accuracy", "{:.0%}"),
    }
    rows = [["steering", *(title for title, _ in columns.values())]]
    for mode, scores in conditions.items():
        cells = ((scores[key], form) for key, (_, form) in columns.items())
        rows.append(
            [mode, *("-" if value is None else form.format(value) for value, form in cells)]
        )
    return aligned(rows)
