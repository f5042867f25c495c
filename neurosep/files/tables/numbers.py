"""The values of a table of numbers."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosep import limits
from neurosep.arrays import Flags, Floats
from neurosep.errors import InputError
from neurosep.files.inputs import about
from neurosep.files.tables.cells import Cells, Column, as_numpy, read_cells
from neurosep.files.tables.layouts import numeric_layout
from neurosep.files.tables.numerals import MISSING, decimal_marks, readings, split_unit
from neurosep.files.tables.text import open_text

_SAMPLE_CELLS = 100_000  # searched for each column's decimal mark
_MOST_COLUMNS_ALONE = 2000  # more are frames or bins, which are alike and are parsed as one
_PLAIN = {mark: rf"^-?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?$" for mark in ".,"}
_MAY_BE_NUMBER = r"(?i)^[-+−'’%.,e\d\s\p{Z}]+$|^[-+−]?inf"


class Words(NamedTuple):
    """The cells of a column that are neither numbers nor missing."""

    cells: int
    line: int  # of the first
    first: str


@dataclass
class Table:
    path: Path
    names: list[str]
    has_header: bool
    units: list[str]  # of each column, from a row under the header or from its cells; or empty
    cells: Cells
    numbers: Floats  # (rows, columns), NaN where a cell is missing or a word
    words: dict[int, Words]
    respelt: set[int]  # columns with numbers that are not written as Python or R would

    def text(self, column: int) -> Column:
        """A column's cells, with numbers in their plain spelling."""
        cells = self.cells.columns[column]
        if column not in self.respelt or self.is_text(column):
            return cells
        numbers = self.numbers[:, column]
        as_written = pc.or_(pc.utf8_is_decimal(cells), pa.array(np.isnan(numbers)))
        return pc.if_else(as_written, cells, pa.array(numbers).cast(pa.string()))

    def is_text(self, column: int) -> bool:
        numbers = int(np.count_nonzero(~np.isnan(self.numbers[:, column])))
        return column in self.words and self.words[column].cells >= numbers

    def require_numbers(self, column: int, remedy: str) -> None:
        if column in self.words:
            _, line, word = self.words[column]
            with about(self.path):
                raise InputError(
                    f"line {line} has {word[:40]!r} in the column {self.names[column]!r}, where a "
                    f"number should be; {remedy}"
                )


class _Parsed(NamedTuple):
    numbers: Floats
    is_word: Flags | None = None
    is_respelt: bool = False
    unit: str = ""


class _Ambiguous(Exception):
    """With the place of a cell such as 1,234."""


def read_table(path: Path, sheet: str = "", *, wide: bool = False) -> Table:
    """`wide` lifts the limit on columns, for a table whose columns may be frames."""
    with about(path):
        layout = numeric_layout(open_text(path, sheet))
        names = layout.names
        if not wide:
            limits.check("table columns", len(names))
        cells = read_cells(layout)
        rows = len(cells.lines)
        if not rows:
            raise InputError("the table has a header but no rows")
        limits.check("table cells", rows * len(names))
        units = [*layout.units, *[""] * len(names)][: len(names)]
        numbers = np.empty((rows, len(names)), order="F")
        table = Table(path, names, layout.header is not None, units, cells, numbers, {}, set())
        del layout  # and with it the file's bytes
        _fill(table)
        return table


def _fill(table: Table) -> None:
    rows, width = table.numbers.shape
    columns = table.cells.columns
    step = 1
    if width > _MOST_COLUMNS_ALONE:
        columns = [pa.concat_arrays([chunk for column in columns for chunk in column.chunks])]
        step = width
    sample_cells = 2 + _SAMPLE_CELLS // len(columns)
    marks = [decimal_marks(column[:sample_cells].to_pylist()) for column in columns]
    anywhere = set().union(*marks)
    for first, column, own in zip(range(0, width, step), columns, marks, strict=True):
        try:
            parsed = _with_any_unit(column, own or anywhere)
        except _Ambiguous as error:
            (place,) = error.args
            cell = column[place].as_py()
            values = readings(split_unit(cell)[0])
            raise InputError(
                f"line {table.cells.lines[place % rows]} has {cell!r} in the column "
                f"{table.names[first + place // rows]!r}, which could be {values[',']:g} or "
                f"{values['.']:g}; save the table with decimal points"
            ) from None
        table.numbers[:, first : first + step] = parsed.numbers.reshape(step, rows).T
        table.units[first] = parsed.unit or table.units[first]
        if parsed.is_respelt:
            table.respelt.update(range(first, first + step))
        if parsed.is_word is not None:
            by_column = parsed.is_word.reshape(step, rows)
            for offset in np.flatnonzero(by_column.any(axis=1)).tolist():
                line, word = _first(table.cells, first + offset, by_column[offset])
                table.words[first + offset] = Words(int(by_column[offset].sum()), line, word)


def _first(cells: Cells, column: int, among: Flags) -> tuple[int, str]:
    row = int(among.argmax())
    return int(cells.lines[row]), cells.columns[column][row].as_py()


def _with_any_unit(cells: Column, marks: set[str]) -> _Parsed:
    """A unit that follows every number, as in `61.2 dB`, is taken off. Mixed units stay words."""
    parsed = _numbers(cells, marks)
    if parsed.is_word is None or not parsed.is_word.any():
        return parsed
    if unit := split_unit(cells[int(parsed.is_word.argmax())].as_py())[1]:
        bare = pc.replace_substring_regex(cells, unit.replace(".", r"\.") + r"\s*$", "")
        again = _numbers(bare, decimal_marks(bare[:_SAMPLE_CELLS].to_pylist()) or marks)
        if again.is_word is None or not again.is_word.any():
            return _Parsed(again.numbers, unit=unit)
    return parsed


def _numbers(cells: Column, marks: set[str]) -> _Parsed:
    """PyArrow reads the plain spellings, and `readings` each distinct cell of the rest."""
    mark = "," if marks == {","} else "."
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.float64())  # text fails here, and quickly
            return _Parsed(as_numpy(cells.cast(pa.float64())))
    text = pc.utf8_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(text, _PLAIN[mark])
    plain = pc.replace_substring(pc.if_else(is_plain, text, "nan"), ",", ".")
    numbers = as_numpy(plain.cast(pa.float64())).copy()
    is_missing = pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING)))
    is_word = ~as_numpy(pc.or_(is_plain, is_missing))
    places = np.flatnonzero(is_word & as_numpy(pc.match_substring_regex(text, _MAY_BE_NUMBER)))
    known: dict[str, float] = {}
    for place, cell in zip(places.tolist(), text.take(places).to_pylist(), strict=True):
        if cell not in known:
            known[cell] = _value(cell, marks, place)
        numbers[place] = known[cell]
    is_word &= np.isnan(numbers)
    return _Parsed(numbers, is_word, mark == "," or not is_word[places].all())


def _value(cell: str, marks: set[str], place: int) -> float:
    values = readings(cell)
    if len(set(values.values())) <= 1:
        return next(iter(values.values()), math.nan)
    if len(marks) == 1:
        return values[min(marks)]
    if "," not in cell:
        return values["."]
    raise _Ambiguous(place)
