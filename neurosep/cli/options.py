"""Define the flags that several commands share, and the layout of every command's help."""

from collections.abc import Callable
from typing import Any

import click
import cloup

from neurosep.cli.values import (
    NOT_NEGATIVE,
    PATH,
    POSITIVE,
    Number,
    Numbers,
    SecondsOrNever,
    WholeNumber,
    choice,
)

Decorator = Callable[[Any], Any]


class _Flag(cloup.Option):
    def get_help_extra(self, ctx: click.Context) -> Any:
        """Leave the allowed range out of the help. The message for a bad value states it."""
        return {key: text for key, text in super().get_help_extra(ctx).items() if key != "range"}


class _Command(cloup.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the examples without wrapping them, so that they can be copied."""
        formatter.write(f"\nExamples:\n{self.epilog}\n")


def command(name: str, summary: str, examples: dict[str, str]) -> Callable[[Any], click.Command]:
    """Make a function a command. `examples` map a sentence to the arguments for it."""
    shown = (f"  {what}\n    neurosep {name} {words}" for what, words in examples.items())
    return cloup.command(name, cls=_Command, short_help=summary, epilog="\n\n".join(shown))


def flag(*names: str, **settings: Any) -> Decorator:
    """Add an option to a command, as `click.option` does."""
    return cloup.option(*names, cls=_Flag, **settings)


def together(*options: Decorator) -> Decorator:
    """Join several options into one decorator, which keeps their order."""

    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def output(text: str, metavar: str = "DIR", **settings: Any) -> Decorator:
    """Add the option `-o`, with this help."""
    return flag(
        "-o", "--output", type=PATH, metavar=metavar, help=text, show_default=True, **settings
    )


printing = together(
    flag("--json", is_flag=True, help="Print the result as one line of JSON, for use in scripts."),
    flag("--quiet", "-q", is_flag=True, help="Hide the progress bars, as when writing to a log."),
)
overwrite = flag(
    "--overwrite",
    is_flag=True,
    help="Replace an earlier result that was made from other inputs or settings. Without this, "
    "the command stops and keeps that result.",
)
plot = flag("--plot", is_flag=True, help="Also save a picture of the result, to check it by eye.")
audio_rate = flag(
    "--audio-rate",
    type=WholeNumber(2000),
    metavar="HZ",
    help="Give the sample rate of audio that is stored as a bare array, such as a .npy file. "
    "Ordinary audio files do not need this.",
)
windows = flag(
    "--windows",
    type=Numbers(Number(0.1)),
    metavar="LIST",
    help="Report how often attention is decoded correctly from windows of these lengths, in "
    "seconds. Longer windows are more accurate, but must fit in a trial.  [default: 1,5,10,30]",
)
threads = flag(
    "--threads",
    type=WholeNumber(1, 256),
    metavar="N",
    help="Use at most this many threads, as when you share the computer with other work.  "
    "[default: one for each core, up to 8]",
)
decoder = flag(
    "--decoder",
    type=PATH,
    metavar="FILE",
    help="Decode the EEG with this decoder, which `neurosep train` makes.",
)

recording = together(
    flag(
        "--eeg-rate",
        type=POSITIVE,
        metavar="HZ",
        help="Give the EEG's sampling rate if its file does not state it, as with .npy or .csv.",
    ),
    flag(
        "--channels",
        metavar="LIST",
        help="Use only these EEG channels, by name or by number, as in Fz,Cz or 1-64. By default "
        "the scalp electrodes are recognised by their names.",
    ),
    flag(
        "--trigger",
        metavar="NAME",
        help="Start at this event in the EEG recording. Use it when a trigger marks the start of "
        "the sound.",
    ),
    flag(
        "--occurrence",
        type=WholeNumber(1),
        metavar="N",
        help="If the trigger occurs several times, start at its Nth occurrence, counting from 1.",
    ),
    flag(
        "--onset",
        type=Number(),
        metavar="SECONDS",
        help="Start this many seconds after the trigger or, without --trigger, after the start of "
        "the EEG file. Use it when the recording began before the sound.",
    ),
    flag(
        "--duration",
        type=POSITIVE,
        metavar="SECONDS",
        help="Use only this many seconds. The default is the length of the sound, or in `decode` "
        "the rest of the recording.",
    ),
)

side_timing = together(
    flag(
        "--side-rate",
        type=POSITIVE,
        metavar="HZ",
        help="Give the side information's number of values per second. By default this is read "
        "from the file, or else the values are taken to span the sound exactly.",
    ),
    flag(
        "--side-start",
        type=NOT_NEGATIVE,
        metavar="SECONDS",
        help="Say how many seconds into the side information the sound starts. Use it when the "
        "side information began earlier than the sound.",
    ),
)
switch_every = flag(
    "--switch-every",
    type=SecondsOrNever(2),
    metavar="SECONDS|never",
    help="Say how often the listener switches attention, on average, if your design fixes that. "
    "By default it is estimated from the data.",
)

steering = together(
    flag(
        "--blind",
        is_flag=True,
        help="Write every source to its own file, without steering. Use it when you have no EEG or "
        "guide track, or as a baseline.",
    ),
    flag(
        "--random-side",
        is_flag=True,
        help="Steer by random noise, as a baseline that shows what chance alone gives.",
    ),
    side_timing,
    switch_every,
)
decoding = together(
    decoder,
    recording,
    flag(
        "--refit",
        is_flag=True,
        help="Adapt the decoder to this recording during the separation. It may help if the "
        "decoder was trained on another day or another listener.",
    ),
)

products = together(
    flag(
        "--boost",
        type=Number(-120, 120),
        metavar="DB",
        help="Also write enhanced.wav, a remix in which the attended source stands out by this "
        "many decibels.",
    ),
    flag(
        "--subtype",
        type=choice("FLOAT", "PCM_16", "PCM_24", "PCM_32"),
        help="Choose the sample format of the WAV files. Use pcm_16 for programs that cannot read "
        "floating-point audio.  [default: float]",
    ),
    plot,
)
