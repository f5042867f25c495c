"""Read a workbook's sheets as rows of typed cells.

calamine reads every format quickly, but it reports merged cells, errors and uncalculated formulas
as empty. This module therefore fills in the merged cells, and looks up the errors and formulas in
the XML. openpyxl could identify those cells too, but it needs two slow passes, and it refuses some
files that calamine reads.
"""

import io
import posixpath
import re
import string
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import listed, parsing

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

_ODS_FORMULA_OR_MERGE = rb':formula=|:number-rows-spanned="(?!1")|:value-type="error"'
# A script that writes formulas sets this flag, and may store zeros as their results.
_NEVER_CALCULATED = rb'fullCalcOnLoad="(1|true)"'


class Sheet(NamedTuple):
    """A Sheet holds the typed cells of one worksheet, with merged cells filled in."""

    name: str
    rows: list[list[Any]]  # from A1, with "" for an empty cell
    is_hidden: bool
    merged_across: set[int]  # the lines in which cells are merged sideways


class Faults(NamedTuple):
    """Faults lists a sheet's errors and uncalculated formulas, each as (line, column index)."""

    errors: set[tuple[int, int]]
    uncalculated: set[tuple[int, int]]
    are_known: bool  # If this is False, any empty cell could hide a fault.


def read_sheets(path: Path, name: str) -> list[Sheet]:
    """Read the sheet with this name, ignoring case, or every sheet if the name is empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with parsing("a spreadsheet"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                limits.check("MB in a table", sum(x.file_size for x in packed.infolist()) / 1e6)
        book = CalamineWorkbook.from_filelike(file)
        sheets = [
            _read_sheet(book, each.name, each.visible != SheetVisibleEnum.Visible)
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet and name.casefold() in ("", each.name.casefold())
        ]
    if not sheets:
        raise InputError(
            f"The workbook has no sheet {name!r}. Its sheets are {listed(book.sheet_names)}."
        )
    return sheets


def find_faults(path: Path, sheet: Sheet) -> Faults:
    """Find the sheet's errors and uncalculated formulas, where the file format shows them.

    An error text such as `#N/A` is also written into each of those cells of `sheet`, so that the
    cell does not look empty.
    """
    faults = Faults(set(), set(), are_known=True)
    with parsing("a spreadsheet"):
        if not zipfile.is_zipfile(path):
            return faults._replace(are_known=False)
        with zipfile.ZipFile(path) as packed:
            if "content.xml" in packed.namelist():
                is_plain = not re.search(_ODS_FORMULA_OR_MERGE, packed.read("content.xml"))
                return faults._replace(are_known=is_plain)
            is_stale = re.search(_NEVER_CALCULATED, packed.read("xl/workbook.xml"))
            xml = packed.read(_find_part(packed, sheet.name))
        for line, place, cell in _computed_cells(xml):
            kind, result = cell.get("t"), cell.findtext("{*}v")
            if kind == "e":
                faults.errors.add((line, place))
                _put(sheet.rows, line, place, result or "#N/A")
            elif (not result and kind != "str") or (is_stale and result == "0"):
                faults.uncalculated.add((line, place))
                _put(sheet.rows, line, place, "#N/A")
    return faults


def _find_part(packed: zipfile.ZipFile, name: str) -> str:
    """Return the member of an .xlsx archive that holds the sheet with this name."""
    sheets = ElementTree.XML(packed.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    attributes = next(each.attrib for each in sheets if each.get("name") == name)
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.XML(packed.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.join("xl", target).lstrip("/")


def _computed_cells(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Yield the line, the column index and the XML element of each formula and each error."""
    # Most sheets have no formulas or errors, which this quick test shows.
    if not any(mark in xml for mark in (b"f>", b'"e"', b"'e'")):
        return
    line = 0
    for _, row in ElementTree.iterparse(io.BytesIO(xml)):
        if row.tag.endswith("}row"):
            line = int(row.get("r", line + 1))
            for place, cell in enumerate(row):
                if cell.get("t") == "e" or any(part.tag.endswith("}f") for part in cell):
                    yield line, _column_index(cell.attrib["r"]) if cell.get("r") else place, cell
            row.clear()


def _column_index(address: str) -> int:
    """Return the zero-based column index of a cell address, such as 27 for AB5."""
    number = 0
    for letter in address.rstrip(string.digits):
        number = 26 * number + string.ascii_uppercase.index(letter) + 1
    return number - 1


def _put(rows: list[list[Any]], line: int, place: int, text: str) -> None:
    """Set a cell's text, first enlarging the rows if the cell lies beyond those calamine saw."""
    width = len(rows[0]) if rows else 0
    rows += ([""] * width for _ in range(line - len(rows)))
    if place >= width:
        for row in rows:
            row += [""] * (place + 1 - width)
    rows[line - 1][place] = text


def _read_sheet(book: Any, name: str, is_hidden: bool) -> Sheet:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # For .ods files, `find_faults` looks for merged cells instead.
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    height, width = (end + 1 for end in sheet.end or (-1, -1))
    limits.check("table cells", height * width)
    rows = sheet.to_python(skip_empty_area=False)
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
