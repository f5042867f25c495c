"""A workbook's sheets as rows of typed cells.

calamine reads every format quickly, but gives merged cells, errors and formulas that were never
calculated as empty. So merged cells are filled in here, and openpyxl is asked about the others.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import listed, parsing

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

# In a workbook's XML. They only tell whether a slower look is needed.
_FORMULA_OR_ERROR = rb"""f>|"e"|'e'"""  # the end of </f>, or a cell's type
_ODS_FORMULA_OR_MERGE = rb':formula=|:number-rows-spanned="(?!1")|:value-type="error"'
_NEVER_CALCULATED = rb'fullCalcOnLoad="(1|true)"'  # as a script leaves it, with zeros for results


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]  # from A1, with "" for an empty cell
    is_hidden: bool
    merged_across: set[int]  # the lines in which cells are merged sideways


class Faults(NamedTuple):
    """The cells that have no value, by their line and the index of their column."""

    errors: set[tuple[int, int]]
    uncalculated: set[tuple[int, int]]
    are_known: bool  # or else any empty cell could be one


def read_sheets(path: Path, name: str) -> list[Sheet]:
    """The sheet of that name, or all of them if it is empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with parsing("a spreadsheet"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                limits.check("MB in a table", sum(x.file_size for x in packed.infolist()) / 1e6)
        book = CalamineWorkbook.from_filelike(file)
        sheets = [
            _read_sheet(book.get_sheet_by_name(each.name), each.visible != SheetVisibleEnum.Visible)
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet and name.casefold() in ("", each.name.casefold())
        ]
    if not sheets:
        raise InputError(f"has no sheet {name!r}, but {listed(book.sheet_names)}")
    return sheets


def find_faults(path: Path, sheet: Sheet) -> Faults:
    """Also puts an error's text in each of those cells, so that it does not look empty."""
    faults = Faults(set(), set(), are_known=True)
    with parsing("a spreadsheet"):
        if not zipfile.is_zipfile(path) or _holds(path, "content.xml", _ODS_FORMULA_OR_MERGE):
            return faults._replace(are_known=False)
        if not _holds(path, "worksheets/", _FORMULA_OR_ERROR):
            return faults
        is_stale = _holds(path, "workbook.xml", _NEVER_CALCULATED)
        for written, result in _read_twice(path, sheet.name):
            is_empty = result.value is None and result.data_type == "n"
            if result.data_type == "e":
                faults.errors.add((result.row, result.column - 1))
                _put(sheet.rows, result.row, result.column, str(result.value))
            elif written.data_type == "f" and (is_empty or (is_stale and result.value == 0)):
                faults.uncalculated.add((written.row, written.column - 1))
                _put(sheet.rows, written.row, written.column, "#N/A")
    return faults


def _put(rows: list[list[Any]], line: int, column: int, text: str) -> None:
    """The cell may lie beyond those that calamine saw. Lines and columns count from 1."""
    width = len(rows[0]) if rows else 0
    rows += ([""] * width for _ in range(line - len(rows)))
    if column > width:
        for row in rows:
            row += [""] * (column - width)
    rows[line - 1][column - 1] = text


def _read_sheet(sheet: Any, is_hidden: bool) -> Sheet:
    height, width = (end + 1 for end in sheet.end or (-1, -1))
    limits.check("table cells", height * width)
    rows = sheet.to_python(skip_empty_area=False)
    merged = sheet.merged_cell_ranges or []
    for (top, left), (bottom, right) in merged:
        if top >= height or left >= width:
            continue
        value = rows[top][left]
        is_caption = isinstance(value, str) and right > left and rows[top].count("") == width - 1
        if not is_caption:
            for row, column in product(rows[top : bottom + 1], range(left, min(right + 1, width))):
                row[column] = value
    across = {top + 1 for (top, left), (_, right) in merged if right > left}
    return Sheet(sheet.name, rows, is_hidden, across)


def _holds(path: Path, part: str, pattern: bytes) -> bool:
    with zipfile.ZipFile(path) as packed:
        names = (name for name in packed.namelist() if part in name)
        return any(re.search(pattern, packed.read(name)) for name in names)


def _read_twice(path: Path, name: str) -> Iterator[tuple[Any, Any]]:
    """Each cell as it is written, and with its stored result. openpyxl gives one or the other."""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
        both = [load_workbook(file, read_only=True, data_only=x)[name] for x in (False, True)]
        for sheet in both:
            sheet.reset_dimensions()  # some programs state them wrongly
        for written, results in zip(*both, strict=True):
            yield from zip(written, results, strict=True)
