"""Reading the values of a table of numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, Ints
from neurosep.errors import InputError
from neurosep.files.inputs import about
from neurosep.files.tables.layouts import numeric_layout
from neurosep.files.tables.numerals import decimal_marks, is_missing, readings
from neurosep.files.tables.text import Layout, Row, open_text

_SAMPLE_CELLS = 100_000  # searched for each column's decimal mark
_CHUNK_ROWS = 256  # few enough to be freed before the garbage collector has to walk them


class Words(NamedTuple):
    """The cells of a column that are neither numbers nor missing."""

    cells: int
    line: int  # of the first
    first: str


@dataclass
class Table:
    layout: Layout
    numbers: Floats  # (rows, columns), NaN where a cell is missing or a word
    words: dict[int, Words]
    respelt: set[int]  # columns with numbers that are not written as Python or R would
    gap: range  # the longest run of lines without data, above the last row

    @property
    def path(self) -> Path:
        return self.layout.text.path

    @property
    def names(self) -> list[str]:
        return self.layout.names

    def cells(self) -> Iterator[list[str]]:
        """The rows as text, read again from the file, with numbers in their plain spelling."""
        respelt = [column for column in self.respelt if not self.is_text(column)]
        with about(self.path):
            for numbers, (_, cells) in zip(self.numbers, self.layout.rows(), strict=True):
                for column in respelt:
                    if not cells[column].isdecimal() and not math.isnan(numbers[column]):
                        cells[column] = repr(float(numbers[column]))
                yield cells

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


def read_table(path: Path, *, wide: bool = False) -> Table:
    """`wide` lifts the limit on columns, for a table whose columns may be frames."""
    with about(path):
        layout = numeric_layout(open_text(path))
        if not wide:
            limits.check("table columns", len(layout.names))
        sample_rows = 2 + _SAMPLE_CELLS // len(layout.names)
        parser, rows, chunks = _Parser(layout, sample_rows), layout.rows(), []
        while chunk := list(islice(rows, min(_CHUNK_ROWS, sample_rows))):
            chunks.append(parser.parse(chunk))
            limits.check("table cells", chunks[0].size * (len(chunks) - 1))
        if not chunks:
            raise InputError("the table has a header but no rows")
        return Table(layout, np.concatenate(chunks), parser.words, parser.respelt, parser.gap)


class _Parser:
    def __init__(self, layout: Layout, sample_rows: int) -> None:
        self.names, self.words, self.respelt = layout.names, dict[int, Words](), set[int]()
        sample = [cells for _, cells in islice(layout.rows(), sample_rows)]
        own = [decimal_marks(column) for column in zip(*sample, strict=True)]
        anywhere = set().union(*own)
        self.marks = [marks or anywhere for marks in own]
        self.gap, self.last_line = range(0), layout.first_line - 1

    def parse(self, chunk: list[Row]) -> Floats:
        lines, rows = zip(*chunk, strict=True)
        self._note_gaps(np.array([self.last_line, *lines]))
        columns = enumerate(zip(*rows, strict=True))
        return np.array([self._column(index, lines, cells) for index, cells in columns]).T

    def _note_gaps(self, lines: Ints) -> None:
        widest = np.diff(lines).argmax()
        self.gap = max(self.gap, range(lines[widest] + 1, lines[widest + 1]), key=len)
        self.last_line = lines[-1]

    def _column(self, index: int, lines: Sequence[int], cells: Sequence[str]) -> list[float]:
        whole = "".join(cells)
        by_comma = self.marks[index] == {","}
        if by_comma or any(sign in whole for sign in ",%−'’ \u00a0\u202f"):
            self.respelt.add(index)
        # Python would read 1_2 as 12, and 1.234 is above a thousand where the mark is a comma.
        if "_" not in whole and not (by_comma and "." in whole):
            try:
                return list(map(float, [c.replace(",", ".") for c in cells] if by_comma else cells))
            except ValueError:
                pass
        return [self._cell(index, line, cell) for line, cell in zip(lines, cells, strict=True)]

    def _cell(self, index: int, line: int, cell: str) -> float:
        values, marks = readings(cell), self.marks[index]
        if not values:
            if not is_missing(cell):
                earlier = self.words.get(index, Words(0, line, cell))
                self.words[index] = earlier._replace(cells=earlier.cells + 1)
            return np.nan
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        if len(marks) == 1:
            return values[min(marks)]
        if "," not in cell:
            return values["."]
        raise InputError(
            f"line {line} has {cell!r} in the column {self.names[index]!r}, which could be "
            f"{values[',']:g} or {values['.']:g}; save the table with decimal points"
        )
