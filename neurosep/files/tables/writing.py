"""Write CSV files in which a spreadsheet will not run any cell as a formula."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from neurosep.files.tables.numerals import readings

FORMULA_STARTS = tuple("=+-@\t\r")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a header and rows as UTF-8 CSV, escaping cells that look like formulas."""
    # A cell may hold a file name that is not valid in any encoding.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(inert, row) for row in chain([names], rows))


def write_records(path: Path, records: Sequence[Mapping[str, object]], bare: Sequence[str]) -> None:
    """Write records as CSV, with the first record's keys as the header.

    If there are no records, `bare` is the header.
    """
    rows = ([_as_cell(value) for value in record.values()] for record in records)
    write_csv(path, list(records[0] if records else bare), rows)


def _as_cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def inert(cell: str) -> str:
    """Return the cell with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not readings(cell) else cell


def as_written(cell: str) -> str:
    """Return a cell that neurosep wrote, without any apostrophe that `inert` added."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
