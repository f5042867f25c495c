"""The table of trials that `train`, `test` and `trf` read."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli import options
from neurosep.cli.manifest import Decoders, folder_name, located, row_flags
from neurosep.cli.running import Report
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, at_line
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import short_name
from neurosep.jobs.requests import taken

if TYPE_CHECKING:
    from neurosep.pipelines.trials import Trial

AUDIO_ONSET = click.Option(["--audio-onset"], type=options.NOT_NEGATIVE)
_OF_ROWS = [
    click.Option(["--eeg"], type=options.SOURCE),
    click.Option(["--stimulus"], type=options.SOURCE),
    click.Option(["--ignored"], type=options.SOURCE, multiple=True),
    AUDIO_ONSET,
]
_BY_ROW = {field.name for field in fields(Excerpt)} | {"audio_rate", "decoder"}
COLUMNS = {"id", *(str(param.name) for param in _OF_ROWS), *_BY_ROW}


def read_trials(
    manifest: Path, flags: dict[str, Any], label_columns: Sequence[str] = ()
) -> list["Trial"]:
    """`flags` are the running command's. If they include a decoder, every row needs one."""
    from neurosep.files.tables.manifests import read_manifest
    from neurosep.pipelines.trials import Trial

    command = click.get_current_context().command
    params = _OF_ROWS + [param for param in command.params if param.name in _BY_ROW]
    known = ["id", *(str(param.name) for param in params)]
    decoders = Decoders()
    rows: dict[str, Trial] = {}
    for number, entry in enumerate(read_manifest(manifest, ["eeg", "stimulus"], known), 1):
        with at_line(manifest, entry.line):
            chosen = flags | row_flags(entry.cells, params, manifest.parent)
            given = entry.cells.get("id") or f"{number:03}_{short_name(chosen['eeg'])}"
            name = folder_name(given).replace("/", "_")
            if name.casefold() in rows:
                raise InputError(f"the id {name!r} is used twice")
            if "decoder" in chosen and not chosen["decoder"]:
                raise InputError("has no decoder; give --decoder, or a column of that name")
            rows[name.casefold()] = Trial(
                name=name,
                eeg=chosen["eeg"],
                stimulus=chosen["stimulus"],
                ignored=chosen.get("ignored", ()),
                excerpt=taken(Excerpt, chosen),
                audio_rate=chosen["audio_rate"],
                carried=entry.carried,
                labels={column: entry.label(column) for column in label_columns},
                decoder=decoders.pick(chosen.get("decoder"), entry),
                audio_onset=chosen.get("audio_onset", 0.0),
                mix=_mix(entry.others.get("mix", ""), manifest.parent),
            )
    return list(rows.values())


def _mix(cell: str, folder: Path) -> InputFile | None:
    """The column is for `batch`, and here it may hold anything."""
    try:
        return InputFile(located(Path(cell), folder, may_be_folder=False))
    except (InputError, OSError):
        return None


def describe_compression(report: Report) -> Iterator[str]:
    if report.get("stimulus_compressed"):
        yield "stimulus arrays: compressed, as all are amplitudes"
    elif report.get("stimulus_compressed") is False:
        yield "stimulus arrays: not compressed"
