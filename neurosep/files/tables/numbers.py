"""Convert a table's cells to numbers, and keep track of the cells that are text."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosep import limits
from neurosep.arrays import Flags, Floats
from neurosep.errors import InputError
from neurosep.files.inputs import about
from neurosep.files.tables.cells import (
    Cells,
    Column,
    as_numpy,
    as_seconds,
    as_strings,
    holds_numbers,
)
from neurosep.files.tables.numerals import (
    MISSING,
    WRAPPED,
    decimal_marks,
    read_number,
    readings,
    split_unit,
)
from neurosep.files.tables.reading import read_cells

_SAMPLE_CELLS = 100_000  # This many cells are searched for the decimal separator.
# In a wider table the columns are frames or bins, which are alike and are parsed together.
_MOST_COLUMNS_ALONE = 2000
_PLAIN = {mark: rf"^-?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?$" for mark in ".,"}
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?")
_MAY_BE_NUMBER = r"(?i)^[-+−－'’%.．,e\p{Nd}\s\p{Z}]+$|^[-+−]?inf"


class Words(NamedTuple):
    """Words summarises the cells of a column that are neither numbers nor missing."""

    cells: int  # how many there are
    line: int  # the line of the first one
    first: str  # the text of the first one


class _Parsed(NamedTuple):
    numbers: Floats
    is_word: Flags
    is_respelt: bool = False
    unit: str = ""


class Table:
    """A Table holds a table's values in `numbers`, as (rows, columns), beside its original cells.

    A cell that is missing or is text has the value NaN. Methods take a column's index as `place`.
    """

    def __init__(self, cells: Cells, path: Path | str = "", wide: bool = False) -> None:
        self.path = path  # empty for a table that is only in memory
        self.cells = cells
        layout, rows = self.cells.layout, len(self.cells.lines)
        self.names = _distinct(layout.names)
        if not rows:
            raise InputError("The table has a header but no rows. Add the data below the header.")
        if not wide:
            limits.check("table columns", len(self.names))
        limits.check("table cells", rows * len(self.names))
        self.numbers = np.empty((rows, len(self.names)), order="F")  # NaN if missing or a word
        self.units = dict(enumerate(layout.units))  # from a row of units, or from the cells
        self.words: dict[int, Words] = {}
        self._respelt: set[int] = set()  # columns whose numbers Python or R would not read

        self._read_columns()

    def text(self, place: int) -> Column:
        """Return a column's cells as text, with numbers spelt as Python and R read them."""
        cells = as_strings(self.cells.columns[place])
        if place not in self._respelt or self.is_text(place):
            return cells
        numbers = self.numbers[:, place]
        as_written = pc.or_(pc.utf8_is_decimal(cells), pa.array(np.isnan(numbers)))
        return pc.if_else(as_written, cells, pa.array(numbers).cast(pa.string()))

    def elapsed_seconds(self, place: int) -> Floats | None:
        """Return the seconds since the first row, or None unless the column holds time stamps.

        The time stamps may be typed values, or text in ISO 8601 format.
        """
        column = self.cells.columns[place]
        if pa.types.is_string(column.type) and _TIME_OF_DAY.fullmatch(column[0].as_py() or ""):
            padded = pc.replace_substring_regex(column, r"^(\d:)", r"0\1")
            column = pc.binary_join_element_wise("1970-01-01", padded, "T")
        for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            if pa.types.is_string(column.type):
                with suppress(pa.ArrowInvalid):
                    column[:100].cast(kind)  # Other text fails quickly on this sample.
                    column = column.cast(kind)
        if not (pa.types.is_timestamp(column.type) or pa.types.is_time(column.type)):
            return None
        return as_numpy(as_seconds(pc.subtract(column, column[0])))

    def is_text(self, place: int) -> bool:
        """Return whether a column is text, having at least as many words as numbers."""
        if place not in self.words:
            return False
        words, numbers = self.words[place], np.count_nonzero(~np.isnan(self.numbers[:, place]))
        # Among plain numbers, (0.5) and 0.5- are unsupported spellings of numbers, not text.
        is_misspelt = numbers and readings(words.first.strip("()- "))
        return words.cells >= int(numbers) and not is_misspelt

    def require_numbers(self, place: int, remedy: str) -> None:
        """Raise InputError at the column's first word, ending the message with `remedy`."""
        if place in self.words:
            _, line, word = self.words[place]
            cell = f"the text {word[:40]!r}" if readings(word) else repr(word[:40])
            with about(self.path):
                raise InputError(
                    f"Line {line} has {cell} in the column {self.names[place]!r}, where a number "
                    "should be. ",
                    remedy,
                )

    def _read_columns(self) -> None:
        columns = self.cells.columns
        groups = [range(place, place + 1) for place in range(len(columns))]
        if len(columns) > _MOST_COLUMNS_ALONE and all(map(self._is_written, columns)):
            groups = [range(len(columns))]
            columns = [pa.concat_arrays([chunk for column in columns for chunk in column.chunks])]
        sample = 2 + _SAMPLE_CELLS // len(columns)
        marks = [_find_marks(x[:sample]) if self._is_written(x) else set() for x in columns]
        anywhere = set(self.cells.marks).union(*marks)
        for places, column, own in zip(groups, columns, marks, strict=True):
            if self._is_written(column):
                parsed = self._parse_with_unit(column, places, own or anywhere)
            else:
                parsed = _parse_typed(column)
            self._store(places, self._unwrapped(column, places, parsed))

    def _unwrapped(self, column: Column, places: range, parsed: _Parsed) -> _Parsed:
        """Parse a column again without brackets, as pandas saves an array as `[123.05]`."""
        if not parsed.is_word.any():
            return parsed
        row = int(parsed.is_word.argmax())
        if not re.match(WRAPPED, as_strings(column[row : row + 1])[0].as_py() or ""):
            return parsed
        bare = pc.replace_substring_regex(as_strings(column), WRAPPED, r"\1\2\3")
        again = self._parse(bare, places, {"."})
        is_better = again.is_word.sum() < parsed.is_word.sum() / 2
        return again._replace(is_respelt=False) if is_better else parsed

    def _is_written(self, column: Column) -> bool:
        """Return whether the column is untyped text, from which numbers have to be parsed."""
        return pa.types.is_string(column.type) and not self.cells.has_schema

    def _store(self, places: range, parsed: _Parsed) -> None:
        self.numbers[:, places.start : places.stop] = parsed.numbers.reshape(len(places), -1).T
        if parsed.unit:
            self.units.update(dict.fromkeys(places, parsed.unit))
        if parsed.is_respelt:
            self._respelt.update(places)
        for place, is_word in zip(places, parsed.is_word.reshape(len(places), -1), strict=True):
            if is_word.any():
                row = int(is_word.argmax())
                (word,) = as_strings(self.cells.columns[place][row : row + 1]).to_pylist()
                self.words[place] = Words(int(is_word.sum()), int(self.cells.lines[row]), word)

    def _parse_with_unit(self, cells: Column, places: range, marks: set[str]) -> _Parsed:
        """Parse a column, removing a unit such as `dB` if the same unit follows every number."""
        parsed = self._parse(cells, places, marks)
        _, unit = split_unit(cells[int(parsed.is_word.argmax())].as_py() or "")
        if not unit:
            return parsed
        bare = pc.replace_substring_regex(cells, unit.replace(".", r"\.") + r"\s*$", "")
        again = self._parse(bare, places, _find_marks(bare[:_SAMPLE_CELLS]) or marks)
        return parsed if again.is_word.any() else _Parsed(again.numbers, again.is_word, unit=unit)

    def _parse(self, cells: Column, places: range, marks: set[str]) -> _Parsed:
        """Parse plain numbers with PyArrow, and each distinct other cell with `read_number`."""
        mark = "," if marks == {","} else "."
        if mark == ".":
            with suppress(pa.ArrowInvalid):
                _plain_numbers(cells[:100])  # Text fails quickly on this sample.
                return _Parsed(_plain_numbers(cells), np.zeros(len(cells), bool))
        text = pc.utf8_trim_whitespace(as_strings(cells))
        is_plain = pc.match_substring_regex(text, _PLAIN[mark])
        plain = pc.replace_substring(pc.if_else(is_plain, text, "nan"), ",", ".")
        numbers = as_numpy(plain.cast(pa.float64())).copy()
        is_missing = pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING)))
        is_word = ~as_numpy(pc.or_(is_plain, is_missing))
        odd = np.flatnonzero(is_word & as_numpy(pc.match_substring_regex(text, _MAY_BE_NUMBER)))
        known: dict[str, float] = {}
        for index, cell in zip(odd.tolist(), text.take(odd).to_pylist(), strict=True):
            if cell not in known:
                offset, row = divmod(index, len(self.numbers))
                name = self.names[places[offset]]
                known[cell] = read_number(cell, marks, self.cells.lines[row], name)
            numbers[index] = known[cell]
        is_word &= np.isnan(numbers)
        return _Parsed(numbers, is_word, mark == "," or not is_word[odd].all())


def _plain_numbers(cells: Column) -> Floats:
    """Parse plain numbers, with NaN for "" and "NA", and raise ArrowInvalid at any other cell."""
    with suppress(pa.ArrowInvalid):
        cells[:1000].cast(pa.float64())
        return as_numpy(cells.cast(pa.float64()))
    is_there = pc.and_(pc.not_equal(cells, ""), pc.not_equal(cells, "NA"))
    numbers = np.full(len(cells), np.nan)
    numbers[as_numpy(is_there)] = as_numpy(cells.filter(is_there).cast(pa.float64()))
    return numbers


def _parse_typed(column: Column) -> _Parsed:
    no_words = np.zeros(len(column), bool)
    if holds_numbers(column):
        return _Parsed(as_numpy(column.cast(pa.float64(), safe=False)), no_words)
    if pa.types.is_duration(column.type):
        return _Parsed(as_numpy(as_seconds(column)), no_words, unit="s")
    return _Parsed(np.full(len(column), np.nan), as_numpy(pc.not_equal(as_strings(column), "")))


def _find_marks(cells: Column) -> set[str]:
    return decimal_marks(as_strings(cells).to_pylist())


def read_table(path: Path, sheet: str = "", *, wide: bool = False) -> Table:
    """Read a table of numbers from a text file, a workbook or a Parquet file.

    `wide` lifts the limit on columns, for a table whose columns may be frames.
    """
    with about(path):
        return Table(read_cells(path, sheet), path, wide)


def _distinct(names: list[str]) -> list[str]:
    seen, found = Counter[str](), []
    for number, written in enumerate(names, 1):
        name = " ".join(written.split()) or f"column_{number}"
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return found
