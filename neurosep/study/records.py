"""Hold the contents of a study's folders, and divide its rows into units and groups.

A unit is whatever the tests take to be independent, which is usually a listener.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.decoders.interface import Method
from neurosep.study.labels import grouped, label_key
from neurosep.study.responses import TrfRecord
from neurosep.study.sessions import LiveRecord
from neurosep.study.units import sharing_recordings
from neurosep.wording import counted

LISTENER = "listener"
FOLDER = "folder"  # Every row gets this column, unless the user's table has one of that name.
_UNLABELLED = "(blank)"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Record(NamedTuple):
    """A Record holds one row of a batch's summary, or of a table of trials and window lengths."""

    folder: str
    cells: dict[str, str]  # by the column's name in lower case; `id` names the job or trial
    numbers: dict[str, float]  # the numeric cells that are not missing

    def label(self, column: str) -> str:
        """Return the row's label in this column, or "(blank)" if the cell is empty or missing."""
        return self.cells.get(column, self.folder if column == FOLDER else "") or _UNLABELLED

    @property
    def was_learnt(self) -> bool:
        """Return whether the row's EEG was decoded by weights that were trained on that EEG."""
        return bool(self.numbers.get("trained_on") and not self.numbers.get("held_out"))


class DecoderRecord(NamedTuple):
    """A DecoderRecord holds what a study's report needs to know about one trained decoder."""

    name: str
    method: Method
    report: dict[str, Any]  # the report of its training
    lags_ms: Floats
    pattern: Floats | None  # (lags, channels)


class Study(NamedTuple):
    """A Study holds all the results that were read from a study's folders."""

    jobs: list[Record]
    trials: list[Record]
    cross_validated: bool  # whether the trials are those of training, and not of a test
    decoders: list[DecoderRecord]
    caveats: Sequence[str] = ()
    responses: Sequence[TrfRecord] = ()
    sessions: Sequence[LiveRecord] = ()


class Design(NamedTuple):
    """A Design says how one kind of record, such as jobs or trials, forms units and groups."""

    unit: str  # the column whose labels are taken to be independent
    noun: str  # the word for one unit, such as "listener"
    by: str | None
    groups: dict[str, list[Record]]  # empty without `by`
    caveats: list[str]
    merged: dict[str, str]  # each label's unit; labels that share a recording share a unit
    shares_folds: bool = False  # whether some units were decoded by weights trained on the others

    def unit_of(self, record: Record) -> str:
        """Return the name of the independent unit to which a record belongs."""
        return self.merged.get(record.label(self.unit), record.label(self.unit))


def has_column(records: Sequence[Record], column: str) -> bool:
    """Return whether any record has this column. Every record has the column `folder`."""
    return column == FOLDER or any(column in record.cells for record in records)


def design(records: Sequence[Record], row_noun: str, unit: str | None, by: str | None) -> Design:
    """Divide the records into units and groups, and collect caveats about that division.

    `unit` and `by` name the columns to use. If the records lack the column `unit`, the units are
    the listeners or, failing that, the jobs or trials themselves. If they lack the column `by`,
    they are not split by it. `row_noun` is "job" or "trial".
    """
    asked = unit
    if unit is None or not has_column(records, unit):
        unit = LISTENER if has_column(records, LISTENER) else "id"
    noun = row_noun if unit == "id" else unit
    caveats = list(_about_units(records, row_noun, unit, noun))
    if asked not in (None, unit):
        caveats.append(
            f"The {row_noun}s have no column {asked}, so their tests are across {noun}s."
        )
    if by and not has_column(records, by):
        caveats.append(f"The {row_noun}s have no column {by}, so they are not split by it.")
        by = None
    columns = [by] if by else []
    if FOLDER not in (by, unit) and _folders_share_units(records, unit):
        columns.insert(0, FOLDER)
        caveats.append(
            f"Several folders hold the same {noun}s. The claims pool the folders, and the tables "
            "also show each folder separately."
        )
    groups = grouped(records, lambda r: ", ".join(map(r.label, columns))) if columns else {}
    limits.check("groups in a report", len(groups))
    if all(_NUMBER.fullmatch(label) for label in groups):  # such as levels in dB
        groups = {label: groups[label] for label in sorted(groups, key=float)}
    labels = [record.label(unit) for record in records]
    merged = sharing_recordings(labels, [record.cells.get("signature", "") for record in records])
    sharing = [name for label, name in merged.items() if label_key(label) != label_key(name)]
    if sharing:
        caveats.append(
            f"The same recording is listed under several {noun}s, and those count as one: "
            f"{'; '.join(list(dict.fromkeys(sharing))[:10])}."
        )
    shares_folds = _shares_folds(records, [merged[label] for label in labels])
    return Design(unit, noun, ", ".join(columns) or None, groups, caveats, merged, shares_folds)


def _shares_folds(records: Sequence[Record], units: Sequence[str]) -> bool:
    """Return whether the held-out records of any one decoder belong to several units.

    A batch's summary names no decoder, so there each listener is assumed to have their own.
    """
    trained_on: dict[tuple[str, str], set[str]] = {}
    for record, unit in zip(records, units, strict=True):
        if record.numbers.get("held_out"):
            decoder = record.cells.get("decoder") or label_key(record.label(LISTENER))
            trained_on.setdefault((record.folder, decoder), set()).add(unit)
    return any(len(own) > 1 for own in trained_on.values())


def _about_units(records: Sequence[Record], row_noun: str, unit: str, noun: str) -> Iterator[str]:
    if blank := {(r.folder, r.cells["id"]) for r in records if r.label(unit) == _UNLABELLED}:
        yield (
            f"The column {unit} is empty for {counted(len(blank), row_noun)}. All such "
            f"{row_noun}s count as one {noun}."
        )
    if not has_column(records, LISTENER):
        if unit == "id":
            yield (
                f"No column names each {row_noun}'s listener, so the tests are across {row_noun}s. "
                "The tests say nothing about other listeners, and overstate the evidence if these "
                f"{row_noun}s come from several people. Name the listeners' column with --unit."
            )
        return
    pairs = {(label_key(r.label(LISTENER)), label_key(r.label(unit))) for r in records}
    listeners = {listener for listener, _ in pairs}
    if 1 < len(listeners) < len(pairs):
        yield (
            f"The tests are across {noun}s, but one listener's {noun}s are not independent. With "
            f"{len(listeners)} listeners here, that overstates the evidence."
        )


def _folders_share_units(records: Sequence[Record], unit: str) -> bool:
    """Return whether any unit appears in more than one folder.

    If so, the folders are conditions, such as two kinds of decoder, and not parts of one condition.
    """
    placed = {(label_key(record.label(unit)), record.folder) for record in records}
    return len(placed) > len({label for label, _ in placed})
