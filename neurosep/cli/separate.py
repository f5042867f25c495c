"""Define the command `separate`."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from neurosep.cli import declared_flags, options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, describe_pictures, run
from neurosep.errors import InputError
from neurosep.jobs.common import Outcome, one_line
from neurosep.jobs.requests import Request
from neurosep.progress import Track
from neurosep.wording import counted, joined

_HOW = {
    "spatial": "by their directions",
    "ensemble": "by their stereo positions",
    "nmf": "by their spectra",
    "paper": "by the published method",
    "solos": "by the sound of their solos",
    "stems": "by the given stems",
}
_CHOICES = """\
neurosep needs to know which source you want. Choose one of these ways:

  --blind writes every source to its own file. Start here if you have only the recording.
    neurosep separate {mix} --blind

  --side takes side information that follows the wanted source. That can be a guide track, such as
  a close microphone or someone humming the part, or an envelope in an array.
    neurosep separate {mix} --side guide.wav

  --eeg takes the listener's EEG. It needs a decoder, which `neurosep train` makes.
    neurosep separate {mix} --eeg listener.vhdr --decoder decoder.npz"""


@options.command(
    "separate",
    "Pull the attended source out of a mixture.",
    {
        "Extract the talker who wore a lapel microphone:": "mix.wav --side lapel.wav -o talker",
        "Extract what a listener attended to, with the sound starting 2.5 s into the EEG:": (
            "mix.wav --eeg s01.vhdr --onset 2.5 --decoder decoder.npz -o heard"
        ),
    },
)
@click.argument("mix", type=values.SOURCE)
@option_group(
    "Steering",
    "Give exactly one of --side, --eeg, --blind and --random-side.",
    flag(
        "--side",
        type=values.SOURCE,
        help="Steer by side information: a signal that rises and falls with the wanted source. "
        "It can be a guide track, which is any audio in which that source stands out, such as a "
        "lapel microphone. It can also be an envelope in a NumPy, MATLAB, HDF5 or text file. "
        "Name an array inside a file as in data.mat::envelope.",
    ),
    flag(
        "--eeg",
        type=values.SOURCE,
        help="Steer by the EEG that was recorded while the listener heard this mixture. This needs "
        "--decoder.",
    ),
    options.steering,
)
@option_group("EEG", "These options go with --eeg.", options.decoding)
@declared_flags.of_separators(with_sounds=True)
@option_group(
    "Output",
    options.output(
        "Write the results to this folder. By default a folder inside separated/ is named after "
        "the inputs."
    ),
    options.products,
    options.overwrite,
    options.printing,
)
@options.audio_rate
@options.threads
def command(output: Path | None, threads: int | None, overwrite: bool, **flags: Any) -> int:
    """Split the audio file MIX into target.wav, the wanted source, and residual.wav, the rest.

    Say which source you want by a listener's EEG, or by side information such as a guide track.
    With --blind, you get all the sources instead. The outputs always add up to the mixture.

    Talkers are told apart by their directions, so speech needs two or more microphones. Music can
    be separated in mono too.
    """
    if not any(flags[name] for name in ("side", "eeg", "blind", "random_side")):
        raise click.UsageError(_CHOICES.format(mix=shlex.quote(str(flags["mix"]))))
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

    return run(job, partial(_describe, folder), folder, flags)


def _describe(folder: Path, report: Report) -> Iterator[str]:
    name, reason = report["separator"], report["separator_reason"]
    how = f"{_HOW[name]} " if name in _HOW else ""
    because = f", as {reason}" if reason else ""
    yield f"The sources were told apart {how}(separator: {name}){because}."
    if not report.get("came_apart", True):
        yield "No sources came apart, so the target is the mixture."
    for name, direction in report["directions"].items():
        yield f"  {name} {_direction(**direction)}."
    if report["p_value"] is None:
        yield (
            "A blind separation cannot be scored without the true sources. Listen to judge how "
            "clean the sources are, and to find the one that you want."
        )
        yield f"Open {joined([str(folder / name) for name in report['sources']], 'and')}."
    else:
        yield from _steering(folder, report)
    yield from describe_pictures(folder, report)


def _steering(folder: Path, report: Report) -> Iterator[str]:
    if (offset := report.get("guide_offset")) is not None:
        order = "before" if offset >= 0 else "after"
        yield f"The guide track starts {abs(offset):.2f} s {order} the mixture, and was lined up."
    else:
        yield (
            f"The side information has {counted(report['side_rows'], 'row')} at "
            f"{report['side_rate']:.4g} Hz, a rate that comes from {report['side_rate_from']}."
        )
    yield from _strength(report)
    if report["switches"]:
        times = [f"{time:.0f} s" for time in report["switches"]]
        yield f"Attention seems to switch at {joined(times, 'and')}."
    yield f"Open {folder / 'target.wav'} to hear the result. The rest is in residual.wav beside it."


def _strength(report: Report) -> Iterator[str]:
    from neurosep.attention.summary import LOW_CONFIDENCE, SIGNIFICANCE

    p_value, confidence = report["p_value"], report["confidence"]
    fit = "better" if p_value < SIGNIFICANCE else "no better"
    yield f"The side information matches the mixture {fit} than chance (p = {p_value:.3f})."
    if report["attention"]:
        yield describe_attended(report)
    verdict = "reliable" if confidence >= LOW_CONFIDENCE else "uncertain"
    yield (
        f"The choice of source is {verdict}: it is expected to be right {confidence:.0%} of the "
        f"time (confidence = {confidence:.2f}). That does not say how clean the target sounds."
    )


def describe_attended(report: Report) -> str:
    """Say which source was most likely attended, with each source's probability."""
    each = ", ".join(f"{name} {share:.2f}" for name, share in report["attention"].items())
    return f"The likeliest source is {report['attended']} (probabilities: {each})."


def _direction(delays_ms: list[float], levels_db: list[float]) -> str:
    if len(delays_ms) > 2:
        delays, levels = (", ".join(f"{x:g}" for x in each) for each in (delays_ms, levels_db))
        return f"reaches the channels after {delays} ms, at {levels} dB"
    earlier, louder = delays_ms[1] - delays_ms[0], levels_db[0] - levels_db[1]  # on the left
    leftwards = earlier / 0.1 + louder / 2  # At a head, 0.1 ms and 2 dB are each about 12°.
    if abs(leftwards) < 0.5:
        return "is in the middle"
    near, far, sign = ("left", "right", 1) if leftwards > 0 else ("right", "left", -1)
    lead = f"{sign * earlier:z.2f} ms earlier and {sign * louder:z.1f} dB louder"
    return f"is on the {near}: the {near} channel has it {lead} than the {far} channel"
