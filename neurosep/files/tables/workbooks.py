"""Read the table in a spreadsheet workbook, keeping the types of its cells."""

import datetime
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from neurosep.errors import InputError
from neurosep.files.inputs import listed
from neurosep.files.tables import layouts
from neurosep.files.tables.asides import find_footer, is_comment
from neurosep.files.tables.cells import Cells, Column
from neurosep.files.tables.layouts import Row, TableLayout
from neurosep.files.tables.numerals import decimal_marks, is_word, read_number, readings
from neurosep.files.tables.sheets import Faults, Sheet, find_faults, read_sheets

# This many rows are searched at the top for the layout, and at the foot for notes and totals.
_SAMPLE_ROWS = 500
_TIMES = {datetime.datetime, datetime.time, datetime.timedelta}


def read_workbook(
    path: Path, name: str, required: Sequence[str], settings: Collection[str]
) -> Cells:
    """Read the table on the named sheet, or on the only sheet with a table if `name` is empty.

    `required` and `settings` have the same meaning as in `read_cells`.
    """
    sheet = _choose_sheet(path, read_sheets(path, name), required)
    faults = find_faults(path, sheet)
    down = zip(*sheet.rows, strict=True)
    margin = next((place for place, column in enumerate(down) if _is_filled(column)), 0)
    rows = {line: row[margin:] for line, row in enumerate(sheet.rows, 1) if _is_filled(row)}

    layout = _find_layout(rows, sheet.merged_across, required)
    lines, warnings = _find_data(rows, layout)

    # A column without a name may start below the sample.
    names = layout.names + [""] * (layout.width - len(layout.names))
    while names and not names[-1] and not _is_filled(rows[n][len(names) - 1] for n in lines):
        names.pop()
    marks = decimal_marks([x for n in lines[:_SAMPLE_ROWS] for x in rows[n] if isinstance(x, str)])
    columns = []
    for place, title in enumerate(names):
        cells = {line: rows[line][place] for line in lines}
        _require_values(cells, title, faults, margin + place, layouts.column_key(title) in settings)
        columns.append(_as_column(cells if required else _with_numbers(cells, title, marks)))
    empty = [line for line in range(layout.first_line, max(lines, default=0)) if line not in rows]
    layout = layout._replace(names=names)
    return Cells(layout, columns, np.array(lines), np.array(empty), warnings, marks)


def _choose_sheet(path: Path, sheets: list[Sheet], required: Sequence[str]) -> Sheet:
    """Return the only sheet with the required columns or, if none are required, with numbers."""

    def shortfall(sheet: Sheet) -> tuple[int, bool, bool, bool]:
        """Rank a sheet, so that the sheet most likely to hold the table sorts first."""
        head = [_show(line, row) for line, row in enumerate(sheet.rows[:100], 1)]
        # A sheet of notes may have a year or a count somewhere.
        is_notes = not required and sum(any(map(readings, row.cells)) for row in head) <= 2
        missing = layouts.missing_columns(head, required)
        return len(missing), is_notes, not sheet.rows, sheet.is_hidden

    ranks = list(map(shortfall, sheets))
    best = [sheet for sheet, rank in zip(sheets, ranks, strict=True) if rank == min(ranks)]
    if len(best) > 1 and best[0].rows and not min(ranks)[0]:
        remedy = (
            "Keep only one of them." if required else f"Name one, as in {path}::{best[0].name}."
        )
        raise InputError(
            f"The workbook has several sheets ({listed([each.name for each in best])}) that could "
            f"hold the table. {remedy}"
        )
    return best[0]


def _find_layout(
    rows: dict[int, list[Any]], merged: set[int], required: Sequence[str]
) -> TableLayout:
    head = [_show(line, rows[line]) for line in list(rows)[:_SAMPLE_ROWS]]
    if required:
        return layouts.named_layout(head, required)
    # Headings that span columns add nothing to names that already tell the columns apart.
    groups = [row for row, under in pairwise(head) if row.line in merged and _are_names(under)]
    layout = layouts.numeric_layout([row for row in head if row not in groups])
    first, *below = [row for row in head if row.line >= layout.first_line]
    if layout.header or not below or len(layout.numeric) < 2:
        return layout
    # Text cells above numeric cells are names, even if the text looks like 0.5.
    top, under = rows[first.line], rows[below[0].line]
    if all(isinstance(top[i], str) and top[i] and _is_number(under[i]) for i in layout.numeric):
        return layout._replace(names=first.cells, header=first.cells, first_line=first.next_line)
    return layout


def _find_data(rows: dict[int, list[Any]], layout: TableLayout) -> tuple[list[int], list[str]]:
    """Return the numbers of the lines that hold data, and warnings about the lines left out."""
    lines = [line for line in rows if line >= layout.first_line]
    worded = (_show(line, rows[line]) for line in lines if isinstance(rows[line][0], str))
    comments = {row.line for row in worded if is_comment(row.cells, layout)}
    lines = [line for line in lines if line not in comments]
    footer, warnings = find_footer([_show(n, rows[n]) for n in lines[-_SAMPLE_ROWS:]], layout)
    return [line for line in lines if line not in footer], warnings


def _are_names(row: Row) -> bool:
    names = list(filter(None, row.cells))
    return all(map(is_word, names)) and len(set(names)) == len(names) > 1


def _require_values(
    cells: dict[int, Any], title: str, faults: Faults, place: int, is_setting: bool
) -> None:
    may_hide_faults = is_setting and not faults.are_known and _is_filled(cells.values())
    for line, cell in cells.items():
        if (line, place) in faults.uncalculated:
            raise InputError(
                f"Line {line} has a formula in the column {title!r} that was never calculated. "
                "Open the file in a spreadsheet program, and save it again."
            )
        if is_setting and (line, place) in faults.errors:
            raise InputError(
                f"Line {line} has the error {cell} in the column {title!r}. Correct that cell."
            )
        if may_hide_faults and cell == "":
            raise InputError(
                f"Line {line} has no {title}. In this file format, a cell that seems empty may be "
                "an error or a merged cell. Fill in the cell, write NA in it, or save the file as "
                ".xlsx."
            )


def _with_numbers(cells: dict[int, Any], title: str, marks: set[str]) -> dict[int, Any]:
    """In a numeric column, convert numbers stored as text to numbers, and NA to an empty cell."""
    texts = {line: cell for line, cell in cells.items() if isinstance(cell, str)}
    if not any(map(_is_number, cells.values())) or any(map(is_word, texts.values())):
        return cells
    marks = decimal_marks(list(texts.values())) or marks
    return cells | {
        line: read_number(cell, marks, line, title) if readings(cell) else ""
        for line, cell in texts.items()
    }


def _as_column(cells: dict[int, Any]) -> Column:
    values = [None if cell == "" else _without_point(cell) for cell in cells.values()]
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or (len(kinds) == 1 and kinds <= _TIMES):
        return pa.chunked_array([pa.array(values)])
    return pa.chunked_array([pa.array(None if x is None else str(x) for x in values)])


def _show(line: int, cells: list[Any]) -> Row:
    return Row(line, [" ".join(str(_without_point(cell)).split()) for cell in cells])


def _without_point(cell: Any) -> Any:
    """Return a whole number as an int, because a spreadsheet stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)  # Unlike isinstance, this excludes booleans.


def _is_filled(cells: Iterable[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in cells)
