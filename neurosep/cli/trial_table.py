"""Read the table of trials that `train`, `test` and `trf` share."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli import values
from neurosep.cli.manifest import Decoders, folder_name, located, row_flags
from neurosep.cli.running import Report
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, at_line
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import short_name
from neurosep.jobs.requests import taken

if TYPE_CHECKING:
    from neurosep.files.tables.manifests import Entry
    from neurosep.pipelines.trials import Trial

AUDIO_ONSET = click.Option(["--audio-onset"], type=values.NOT_NEGATIVE)
_OF_ROWS = [
    click.Option(["--eeg"], type=values.SOURCE),
    click.Option(["--stimulus"], type=values.SOURCE),
    click.Option(["--ignored"], type=values.SOURCE, multiple=True),
    AUDIO_ONSET,
]
_SIDE = click.Option(["--side"], type=values.SOURCE)
_BY_ROW = {field.name for field in fields(Excerpt)} | {
    "audio_rate",
    "decoder",
    "side_rate",
    "side_start",
}
COLUMNS = {"id", *(str(param.name) for param in _OF_ROWS), *_BY_ROW}


def read_trials(
    manifest: Path, flags: dict[str, Any], label_columns: Sequence[str] = ()
) -> list["Trial"]:
    """Read the table for the running command, whose `flags` its columns may overrule.

    If the flags include a decoder, every row needs either that and its EEG, or else a side.
    """
    from neurosep.files.tables.manifests import read_manifest
    from neurosep.pipelines.trials import Trial

    command = click.get_current_context().command
    params = _OF_ROWS + [param for param in command.params if param.name in _BY_ROW]
    known = ["id", *(str(param.name) for param in params)]
    is_test = "decoder" in flags
    required = ["stimulus"] if is_test else ["eeg", "stimulus"]
    decoders = Decoders()
    rows: dict[str, Trial] = {}
    for number, entry in enumerate(read_manifest(manifest, required, known), 1):
        with at_line(manifest, entry.line):
            chosen = flags | row_flags(entry.cells, params, manifest.parent)
            is_side = is_test and not (chosen.get("eeg") and chosen["decoder"])
            if is_side:
                chosen |= _side_as_recording(entry, chosen, manifest.parent)
            given = entry.cells.get("id") or f"{number:03}_{short_name(chosen['eeg'])}"
            name = folder_name(given).replace("/", "_")
            if name.casefold() in rows:
                raise InputError(f"The id {name!r} is used twice. Give each row its own id.")
            rows[name.casefold()] = Trial(
                name=name,
                eeg=chosen["eeg"],
                stimulus=chosen["stimulus"],
                ignored=chosen.get("ignored", ()),
                excerpt=taken(Excerpt, chosen),
                audio_rate=chosen["audio_rate"],
                carried=entry.carried,
                labels={column: entry.label(column) for column in label_columns},
                decoder=decoders.pick(chosen.get("decoder") or flags.get("start_from"), entry),
                audio_onset=chosen.get("audio_onset", 0.0),
                mix=_mix(entry.others.get("mix", ""), manifest.parent),
                is_side=is_side,
            )
    return list(rows.values())


def _side_as_recording(entry: "Entry", chosen: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the flags that put a row's side in the place of its EEG.

    The column is read only when it is needed, as in many tables it just says left or right.
    """
    has_eeg = "eeg" in chosen
    if not (has_eeg or "side" in entry.others):
        raise InputError("This row has no eeg, and no side. Fill in one of those two columns.")
    if not Path(entry.others.get("side", "")).suffix and has_eeg:
        raise InputError(
            "This row has no decoder for its EEG. Give --decoder, or add a column called decoder."
        )
    start = chosen["side_start"]
    return dict.fromkeys(["decoder", "channels", "trigger", "occurrence"]) | {
        "eeg": row_flags(entry.others, [_SIDE], folder)["side"],
        "eeg_rate": chosen["side_rate"],
        "onset": chosen["onset"] if start is None and not has_eeg else start,
    }


def _mix(cell: str, folder: Path) -> InputFile | None:
    """Return the file in the column mix, if any. Only `batch` requires it to be a file."""
    try:
        return InputFile(located(Path(cell), folder, may_be_folder=False))
    except (InputError, OSError):
        return None


def describe_compression(report: Report) -> Iterator[str]:
    """Say whether stimulus arrays were compressed, if the trials had any."""
    if report.get("stimulus_compressed"):
        yield "The stimulus arrays look like amplitudes, so they were raised to the power 0.6."
    elif report.get("stimulus_compressed") is False:
        yield "The stimulus arrays were used as they are, and were not compressed."


def against_chance(correlation: float, chance: float) -> str:
    """Say in words whether a decoder's correlation is better than chance."""
    if correlation > chance:
        return f"That is better than chance (p < 0.05), as it is above r = {chance:.3f}."
    return (
        f"That is no better than chance, as it would have to be above r = {chance:.3f} for "
        "p < 0.05. Check that each EEG recording is paired and aligned with its sound."
    )


def describe_columns(path: object) -> str:
    """Point to the table of each trial's scores, and to the explanation of its columns."""
    return f"Open {path} for each trial's scores. `neurosep test --help` explains its columns."
