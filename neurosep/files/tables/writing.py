"""Writing CSV that a spreadsheet will not run."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from neurosep.files.tables.numerals import readings

_FORMULA_STARTS = tuple("=+-@\t\r")
# Such a start, among cells that are joined by NULs, unless the cell is a plain negative number.
_SUSPECT = re.compile(r"\0(?:[=+@\t\r]|-(?![0-9]+\.?[0-9]*\0))")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_inert_row, chain([names], rows)))


def write_records(path: Path, records: Sequence[Mapping[str, object]], bare: Sequence[str]) -> None:
    """The records' keys are the header, or `bare` where there are none."""
    rows = ([_as_cell(value) for value in record.values()] for record in records)
    write_csv(path, list(records[0] if records else bare), rows)


def _as_cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _inert_row(cells: Sequence[str]) -> Sequence[str]:
    """One search clears most rows, several times as fast as a look at each cell."""
    return list(map(_inert, cells)) if _SUSPECT.search("\0".join(["", *cells, ""])) else cells


def _inert(cell: str) -> str:
    """An apostrophe in front keeps text from being run as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) and not readings(cell) else cell


def as_written(cell: str) -> str:
    """A cell of ours, without the apostrophe that made it inert."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
