"""Spreadsheets and Parquet files as tab-separated text, so that one set of rules reads them all."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import listed, parsing

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def from_workbook(path: Path, sheet: str) -> bytes:
    """The named sheet, or else the only one with a table in it."""
    from python_calamine import CalamineWorkbook

    with parsing("a spreadsheet"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                limits.check("MB in a table", sum(x.file_size for x in packed.infolist()) / 1e6)
        book = CalamineWorkbook.from_filelike(file)
        names = [name for name in book.sheet_names if sheet.casefold() in ("", name.casefold())]
        if not names:
            raise InputError(f"has no sheet {sheet!r}, but {listed(book.sheet_names)}")
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names
        }
    tables = [name for name, rows in sheets.items() if _has_numbers(rows)]
    tables = tables or [name for name, rows in sheets.items() if rows] or names[:1]
    if len(tables) > 1:
        raise InputError(
            f"has several sheets ({listed(tables)}); keep one or, for features and signals, name "
            f"it, as in {path}::{tables[0]}"
        )
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_as_shown, row) for row in sheets[tables[0]])
    return text.getvalue().encode()


def from_parquet(path: Path) -> bytes:
    import pyarrow.csv
    import pyarrow.parquet

    text = io.BytesIO()
    with parsing("Parquet"), path.open("rb") as file:
        table = pyarrow.parquet.ParquetFile(file)
        limits.check("table cells", table.metadata.num_rows * table.metadata.num_columns)
        for column in table.schema_arrow:
            if pyarrow.types.is_nested(column.type):
                raise InputError(f"the column {column.name!r} holds lists; give each a column")
        options = pyarrow.csv.WriteOptions(delimiter="\t")
        with pyarrow.csv.CSVWriter(text, table.schema_arrow, write_options=options) as writer:
            for batch in table.iter_batches():
                writer.write(batch)
                limits.check("MB in a table", text.tell() / 1e6)
    return text.getvalue()


def _has_numbers(rows: list[list[Any]]) -> bool:
    """Unlike a sheet of notes, which may have a year or a count somewhere."""
    return sum(any(isinstance(cell, float | int) for cell in row) for row in rows[:100]) > 2


def _as_shown(cell: Any) -> Any:
    """A spreadsheet holds every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
