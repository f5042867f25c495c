"""Read the sidecar tables in which a BIDS data set describes a recording."""

import math
from collections.abc import Sequence
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.inputs import about, listed
from neurosep.files.recordings.electrodes import channel_key, site_key
from neurosep.files.recordings.gaps import Bad, is_bad, true_span
from neurosep.files.recordings.opened import Opened, Selection, is_trigger_line
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.numerals import NOT_AVAILABLE, readings
from neurosep.files.tables.reading import read_cells
from neurosep.study.labels import label_key

FOREVER = 1e9  # in seconds; it stands in for infinity, which cannot be counted in samples
Row = dict[str, str]


def entities_of(path: Path) -> Row:
    """Return the labels in a file's name, such as {"sub": "01", "task": "story"}."""
    pairs = (part.partition("-") for part in path.name.split("_")[:-1])
    return {key: label for key, _, label in pairs}


def find_sidecar(recording: Path, kind: str) -> Path | None:
    """Return the recording's table of "channels" or of "events", by BIDS's inheritance principle.

    A table applies if the recording's name has all of the table's entities, and the nearest such
    table is taken. MNE-BIDS is not used, as it also offers the tables of sibling recordings.
    """
    own = _keyed_entities(recording)
    if "sub" not in dict(own) or not recording.name.rpartition("_")[2].startswith("eeg."):
        return None
    above = list(recording.absolute().parents)[:4]  # eeg, the session, the subject and the root
    roots = [n for n, folder in enumerate(above) if (folder / "dataset_description.json").exists()]
    for folder in [recording.parent, *above[1 : roots[0] + 1 if roots else 1]]:
        tables = [*folder.glob(f"*_{kind}.tsv"), *folder.glob(f"{kind}.tsv")]
        if tables := [table for table in sorted(tables) if _keyed_entities(table) <= own]:
            return max(tables, key=lambda table: len(entities_of(table)))
    return None


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """Read a table's rows, keyed by the columns' names in lower case, with "n/a" read as ""."""
    with about(path):
        table = read_cells(path, required=required)
        keys = list(map(column_key, table.layout.names))
        rows = (map(str.strip, cells) for _, cells in table.rows())
        filled = (["" if cell.lower() in NOT_AVAILABLE else cell for cell in row] for row in rows)
        return [dict(zip(keys, row, strict=True)) for row in filled]


def seconds_in(cell: str) -> float:
    """Return the number in a cell, clipped to ±FOREVER, or NaN if the cell has no number."""
    values = readings(cell)
    seconds = values.get(".", values.get(",", math.nan))
    return math.copysign(FOREVER, seconds) if abs(seconds) > FOREVER else seconds


def with_sidecars(opened: Opened, recording: Path) -> Opened:
    """Return the recording with the channel types, bad channels and bad stretches from BIDS."""
    names = opened.channels.names or []
    described = _described_channels(recording, names)
    bad = [n for n, row in described.items() if row.get("status", "").lower() == "bad"]
    not_eeg = {n for n, row in described.items() if row.get("type", "").upper() not in ("", "EEG")}
    own_names = {row["name"]: names[n] for n, row in described.items()}
    events = find_sidecar(recording, "events")

    def select(picks: list[int]) -> Selection:
        selection = opened.select(picks)
        marked = list(selection.bad)
        for row in read_rows(events, ["onset"]) if events and selection.rate else []:
            onset, seconds = seconds_in(row["onset"]), seconds_in(row.get("duration", ""))
            if is_bad(row.get("trial_type", "")) and seconds > 0 and math.isfinite(onset + seconds):
                rate = selection.rate or 0
                span = true_span(
                    round(onset * rate), round((onset + seconds) * rate), selection.gaps
                )
                named = filter(None, map(str.strip, row.get("channel", "").split(",")))
                marked.append(Bad(span, tuple(own_names.get(name, name) for name in named)))
        return selection._replace(bad=marked)

    eeg = [number for number in opened.channels.eeg if number not in not_eeg]
    channels = opened.channels._replace(eeg=eeg)
    return opened._replace(channels=channels, select=select, bad=[*opened.bad, *bad])


def _keyed_entities(path: Path) -> set[tuple[str, str]]:
    return {(key, label_key(label)) for key, label in entities_of(path).items()}


def _described_channels(recording: Path, names: list[str]) -> dict[int, Row]:
    """Return the rows of channels.tsv, keyed by the index of the channel that each describes.

    The table may give the channels other names than the recording does. It then lists them in the
    recording's order, as BIDS requires.
    """
    path = find_sidecar(recording, "channels")
    rows = read_rows(path, ["name"]) if path and names else []
    found: dict[int, int] = {}  # from a row's number to a channel's
    for key in (str, channel_key, site_key):
        free = {key(name): n for n, name in enumerate(names) if n not in found.values()}
        for number, row in enumerate(rows):
            if number not in found and key(row["name"]) in free:
                found[number] = free.pop(key(row["name"]))
    are_renamed = 2 * len(found) <= len(rows)
    # If most channels were renamed, a match may be chance: BioSemi's C3 is not the site C3.
    by_name = {} if are_renamed else found
    waiting = [number for number in range(len(rows)) if number not in by_name]
    others = [number for number in range(len(names)) if number not in by_name.values()]
    if len(others) > len(waiting):
        others = [number for number in others if not is_trigger_line(names[number])]
    if len(others) == len(waiting):
        found = by_name | dict(zip(waiting, others, strict=True))
    elif are_renamed:
        bad = [
            rows[n]
            for n in waiting
            if n not in found and rows[n].get("status", "").lower() == "bad"
        ]
        if bad:
            with about(path):
                raise InputError(
                    f"The table marks {listed([row['name'] for row in bad], 5)} as bad, but the "
                    "recording's channels have other names. Give the table one row for each of "
                    "the recording's channels, in the same order."
                )
    return {channel: rows[number] for number, channel in found.items()}
