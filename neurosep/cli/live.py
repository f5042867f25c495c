"""Define the command `live`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.console import Console, libraries_silenced
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, run
from neurosep.cli.separate import describe_attended
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import DONE, Outcome, one_line
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.live import BOOST_DB, LATENCY_MS, MOST_TALKERS
from neurosep.progress import Track
from neurosep.study.labels import STEERING_MODES
from neurosep.wording import counted


class _FileOr(click.ParamType):
    """An input is a file, or else a device or a stream, which is written `kind:NAME`."""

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
            self.fail(
                f"{value!r} is not allowed. Give a file or {self.kind}:NAME. --list shows the "
                "names.",
                param,
                ctx,
            )
        return Named(self.kind, name)


@options.command(
    "live",
    "Steer what a listener hears, as it happens.",
    {
        "Replay recorded files, to see what a session would do:": (
            "mix.wav --eeg s01.vhdr --decoder s01.npz -o replay"
        ),
        "Run a closed loop from microphones and an amplifier to headphones:": (
            "device:USB --eeg lsl:actiCHamp --decoder s01.npz --play USB -o block1"
        ),
    },
)
@click.argument("audio", type=_FileOr("device"), required=False)
@option_group(
    "Steering",
    flag(
        "--eeg",
        type=_FileOr("lsl"),
        help="Steer by the listener's EEG, from a file or from a Lab Streaming Layer (LSL) stream.",
    ),
    flag(
        "--side",
        type=_FileOr("lsl"),
        help="Steer by side information instead, such as an envelope from your own decoder.",
    ),
    flag(
        "--boost",
        type=values.Number(0, 120),
        metavar="DB",
        help="Let the attended source stand out by up to this many decibels, by turning the "
        "others down. Keep it moderate, so that the listener can still switch to them.  "
        f"[default: {BOOST_DB:g}]",
    ),
    options.switch_every,
    options.side_timing,
)
@option_group("EEG", options.decoder, options.recording)
@option_group(
    "Sound",
    flag(
        "--stem",
        "stems",
        type=values.SOURCE,
        multiple=True,
        help="Give the clean recording of one source, and repeat the flag for each. The steering "
        "then chooses among these files, so that mono and music work too.",
    ),
    flag(
        "--sources",
        type=values.CountOrAuto(2, MOST_TALKERS),
        metavar="N|auto",
        help="Say how many talkers there are, from 2 to 4. By default they are counted, which "
        "takes some seconds and can be wrong.",
    ),
    flag(
        "--play",
        metavar="DEVICE",
        help="Play the steered sound on this device. Give its number, part of its name, or "
        "default.",
    ),
    flag(
        "--latency",
        type=values.Number(2, 60),
        metavar="MS",
        help="Delay the sound by this many milliseconds, on top of the device's buffers. More "
        "delay separates better, but over 10 ms can disturb the listener.  [default: "
        f"{LATENCY_MS:g}]",
    ),
    flag(
        "--microphones",
        type=values.Numbers(values.WholeNumber(1)),
        metavar="LIST",
        help="Listen to these inputs of the device, in order from left to right.  [default: 1,2]",
    ),
    flag(
        "--audio-rate",
        type=values.WholeNumber(2000),
        metavar="HZ",
        help="Open the microphones at this sample rate, or give the rate of audio in a bare array.",
    ),
    flag(
        "--list",
        "is_listing",
        is_flag=True,
        help="Show the names of the sound devices and of the LSL streams, and exit.",
    ),
)
@option_group(
    "Experiment",
    flag(
        "--markers",
        type=_FileOr("lsl"),
        help="Follow your experiment's markers, from a stream or from a table with the columns "
        "onset and value. 'attend NAME' says which source the listener was told to follow, for "
        "scoring. 'steering MODE' changes the mode, as --steering does.",
    ),
    flag(
        "--steering",
        type=values.choice(*STEERING_MODES),
        help="Choose the mode at the start. 'eeg' follows the listener's attention. 'off' plays "
        "the plain mixture, and needs no decoder, so it suits a calibration. 'cue' follows the "
        "'attend' markers. 'sham' is a control that ignores the listener.  [default: eeg]",
    ),
    flag(
        "--sham",
        type=values.PATH,
        metavar="FOLDER",
        help="Make the sham repeat what was decoded in another session. By default the sham is a "
        "random walk.",
    ),
    flag(
        "--seed",
        type=values.WholeNumber(0),
        metavar="N",
        help="Fix the sham's random walk, to repeat it. By default each session has its own.",
    ),
    flag(
        "--listener",
        metavar="NAME",
        help="Name the listener, so that `report` and `trials` know which sessions belong "
        "together.",
    ),
)
@option_group(
    "Output",
    options.output("Write the results to this folder. By default it is a new folder inside live/."),
    options.overwrite,
    options.printing,
)
def command(output: Path | None, overwrite: bool, is_listing: bool, **flags: Any) -> int:
    """Bring out the attended source of AUDIO as it comes in, with under 10 ms of delay.

    AUDIO is a file, or microphones as device:NAME, or the folder of an earlier session to replay.
    Without --play or a stream, files are processed as fast as possible, and not in real time.
    Ctrl-C ends a run, and keeps its result so far.

    This is for research. It is no medical device, and has not been tried on a person.
    """
    if is_listing:
        return run(_list, _describe_list, None, flags)
    if flags["audio"] is None:
        raise click.UsageError(
            "AUDIO is missing. Give a file or device:NAME, or give --list to see the devices."
        )
    try:
        request = LiveRequest.from_flags(flags)
    except InputError as error:
        raise click.UsageError(one_line(error)) from None
    folder = output or "live" / request.default_folder()

    def job(track: Track) -> Outcome:
        from neurosep.jobs.live.job import Operator, live

        with Console(request.is_realtime, bool(request.side), flags["quiet"]) as console:
            return live(request, folder, overwrite, track, Operator(console.begin, console.show))

    return run(job, partial(_describe, folder), folder, flags)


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
    titles = {
        "devices": "These are the sound devices, for device:NAME and --play:",
        "streams": "These are the LSL streams, for --eeg, --side and --markers:",
    }
    for kind, title in titles.items():
        yield title
        yield from (f"  {line}" for line in found[kind] or ["none"])


def _describe(folder: Path, report: Report) -> Iterator[str]:
    from neurosep.attention.summary import LOW_CONFIDENCE

    if report["signal_rate"]:
        signal = "EEG" if report["signal"] == "eeg" else "side information"
        yield f"The {signal} came at {report['signal_rate']:.5g} Hz."
    yield (
        f"The sound was steered for {report['steered']:.0%} of its {report['duration']:.1f} s, "
        f"among {counted(report['sources_found'], 'source')}."
    )
    if any(period["attend"] for period in report["periods"]):
        yield "Each mode of steering was scored against the listener's instruction:"
        yield from _conditions(report["conditions"])
    elif report["attended"]:
        confidence = report["confidence"]
        yield describe_attended(report)
        yield (
            f"The choice is {'reliable' if confidence >= LOW_CONFIDENCE else 'uncertain'}: it is "
            f"expected to be correct {confidence:.0%} of the time (confidence = {confidence:.2f})."
        )
    buffers = report.get("device_latency_ms")
    device = f", and the device added {buffers:g} ms" if buffers else ""
    yield f"neurosep delayed the sound by {report['latency_ms']:.1f} ms{device}."
    yield (
        f"It used {report['realtime_factor']:.0%} of one core, and the sound had "
        f"{counted(report['dropouts'], 'dropout')}."
    )
    yield f"Open {folder / 'enhanced.wav'} to hear what the listener gets."


def _conditions(conditions: dict[str, Report]) -> list[str]:
    columns = {
        "seconds": ("time", "{:.0f} s"),
        "accuracy": ("accuracy", "{:.0%}"),
        "switch_seconds": ("to follow a switch", "{:.1f} s"),
        "gain_db": ("gain", "{:z.1f} dB"),
        "decoded_accuracy": ("accuracy of the EEG", "{:.0%}"),
    }
    rows = [["steering", *(title for title, _ in columns.values())]]
    for mode, scores in conditions.items():
        cells = ((scores[key], form) for key, (_, form) in columns.items())
        rows.append(
            [mode, *("-" if value is None else form.format(value) for value, form in cells)]
        )
    return aligned(rows)
