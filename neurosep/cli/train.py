from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli import options
from neurosep.cli.manifest import folder_name, row_flags
from neurosep.cli.options import Number, Numbers
from neurosep.cli.running import Report, aligned, run
from neurosep.errors import InputError
from neurosep.files.excerpt import Excerpt
from neurosep.files.inputs import about, at_line
from neurosep.jobs.common import Outcome, Track, short_name
from neurosep.jobs.requests import taken

if TYPE_CHECKING:
    from neurosep.jobs.trials import TrialRow

_FILES = [
    click.Option([f"--{name}"], type=options.SOURCE) for name in ("eeg", "stimulus", "ignored")
]


@click.command("train", short_help="Train an EEG decoder on trials of known sound.")
@click.argument("manifest", metavar="TRIALS.csv", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="DECODER.npz")
@options.recording
@click.option(
    "--feature",
    type=options.choice("envelope", "activations"),
    help="What to decode.  [default: envelope]",
)
@click.option(
    "--components",
    type=click.IntRange(2, 64),
    metavar="N",
    help="Of the activations' dictionary.  [default: 16]",
)
@click.option(
    "--lags",
    type=Numbers(Number(), 2),
    metavar="FIRST,LAST",
    help="In ms of EEG after the sound.  [default: -250,400]",
)
@click.option(
    "--band",
    type=Numbers(options.NOT_NEGATIVE, 2),
    metavar="LOW,HIGH",
    help="In Hz.  [default: by cross-validation]",
)
@click.option(
    "--ridge",
    type=Numbers(options.POSITIVE),
    metavar="LIST",
    help="Values to choose among.  [default: 0.003 to 100]",
)
@click.option("--rereference", type=options.choice("average", "none"), help="[default: average]")
@click.option(
    "--windows",
    type=Numbers(Number(0.1)),
    metavar="LIST",
    help="Seconds for each decision on attention.  [default: 1,5,10,30]",
)
@click.option(
    "--held-out", metavar="DIR", help="Write each trial's side, from weights that never saw it."
)
@options.audio_rate
@options.seed
@options.plot
@options.overwrite
@options.printing
def command(manifest: Path, output: Path, overwrite: bool, **flags: Any) -> int:
    """Train a ridge backward model from EEG to what was heard.

    TRIALS.csv has the columns eeg, stimulus (audio, or an array at the EEG's rate) and, to measure
    attention, ignored. A column named after a recording flag sets it for that row.
    """

    def job(track: Track) -> Outcome:
        from neurosep.jobs.train import TrainSettings, train

        rows = _read_trials(manifest, flags)
        return train(manifest, rows, taken(TrainSettings, flags), output, overwrite, track)

    return run(job, _describe, output, flags)


def _read_trials(manifest: Path, flags: dict[str, Any]) -> list["TrialRow"]:
    from neurosep.files.manifests import read_manifest
    from neurosep.jobs.trials import TrialRow

    by_row = {field.name for field in fields(Excerpt)} | {"audio_rate"}
    params = _FILES + [param for param in command.params if param.name in by_row]
    known = ["id", *(str(param.name) for param in params)]
    entries = read_manifest(manifest, ["eeg", "stimulus"], known)
    rows: dict[str, TrialRow] = {}
    for number, (line, cells, carried) in enumerate(entries, 1):
        with at_line(manifest, line):
            own = row_flags(cells, params, manifest.parent)
            given = cells.get("id") or f"{number:03}_{short_name(own['eeg'])}"
            name = folder_name(given).replace("/", "_")
            if name.casefold() in rows:
                raise InputError(f"the id {name!r} is used twice")
            excerpt = taken(Excerpt, flags | own)
            rows[name.casefold()] = TrialRow(
                own["eeg"],
                own["stimulus"],
                own.get("ignored"),
                excerpt,
                name,
                carried,
                (flags | own)["audio_rate"],
            )
    with about(manifest):
        for name in map(str.lower, carried):
            if name in ("lags", "band", "ridge", "feature"):
                raise InputError(f"{name} cannot differ by trial; give it as --{name}")
    return list(rows.values())


def _describe(report: Report) -> Iterator[str]:
    design = "{trials} trial(s), {channels} channels, {band[0]:g}-{band[1]:g} Hz, ridge {ridge:g}"
    yield design.format_map(report)
    yield (
        f"held-out r = {report['correlation']:.3f} (chance stays under {report['chance']:.3f}; "
        f"held out by {report['held_out_by']})"
    )
    if report["attention"]:
        rows = [
            (f"{a['window']:g} s", a["windows"], f"{a['accuracy']:.0%}")
            for a in report["attention"]
        ]
        yield from aligned([("window", "decisions", "accuracy"), *rows])
        yield f"each trial's figures are in {report['attention_table']}"
