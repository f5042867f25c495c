"""Writing CSV that a spreadsheet will not run."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from neurosep.files.tables.numerals import readings

FORMULA_STARTS = tuple("=+-@\t\r")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    # A file's name need not be in any encoding.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(inert, row) for row in chain([names], rows))


def write_records(path: Path, records: Sequence[Mapping[str, object]], bare: Sequence[str]) -> None:
    """The records' keys are the header, or `bare` where there are none."""
    rows = ([_as_cell(value) for value in record.values()] for record in records)
    write_csv(path, list(records[0] if records else bare), rows)


def _as_cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def inert(cell: str) -> str:
    """An apostrophe in front keeps text from being run as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not readings(cell) else cell


def as_written(cell: str) -> str:
    """A cell of ours, without the apostrophe that made it inert."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
