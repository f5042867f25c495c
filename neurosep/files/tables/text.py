"""Delimited text as it is really saved: its rows, without the notes among them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import ftfy

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import parsing, require_file
from neurosep.files.tables.numerals import is_word, mostly_numbers

Row = tuple[int, list[str]]  # a line number, and its cells

DELIMITERS = "\t;|, "  # on a tie the rarer character wins, as commas and spaces occur in cells
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 200_000  # at least both
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "avg", "median"}
_SUMMARIES |= {"summe", "gesamt", "mittelwert", "moyenne", "totaal", "gemiddelde"}
# These are also people's names and initials, so they count only beside one of those.
_STATISTICS = {"sd", "std", "stdev", "se", "sem", "min", "max", "n", "count", "variance"}

csv.field_size_limit(2**31 - 1)  # a wide row is one huge field under the wrong delimiter


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str
    sample: str

    def rows(self, delimiter: str) -> Iterator[Row]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            yield from _split(file, delimiter, strict=True)

    def sample_rows(self, delimiter: str) -> list[Row]:
        return list(_split(io.StringIO(self.sample, newline=""), delimiter, strict=False))


@dataclass(frozen=True)
class Layout:
    text: Text
    delimiter: str
    names: list[str]
    header: list[str] | None  # as it is written
    first_line: int  # of the data
    numeric: frozenset[int]  # the columns that start with numbers
    units: Sequence[str] = ()  # the row under the header, if it holds them

    def rows(self) -> Iterator[Row]:
        """The data, with as many cells in each row as there are names."""
        width, asides = len(self.names), list[Row]()
        for line, cells in self.text.rows(self.delimiter):
            if line < self.first_line or cells == self.header:
                continue
            if self._is_aside(cells):
                asides.append((line, cells))  # a footer, unless more data follows
                continue
            for held_line, held in asides:
                if not held[0].startswith("#"):
                    yield held_line, self._fitted(held_line, held)
            asides.clear()
            yield line, cells if len(cells) == width else self._fitted(line, cells)
        if not any(_label(cells) in _SUMMARIES for _, cells in asides):
            for line, cells in asides:
                if _label(cells) in _STATISTICS and any(cells[1:]):
                    yield line, self._fitted(line, cells)

    def _is_aside(self, cells: list[str]) -> bool:
        """A comment, a note or a row of totals."""
        first, label = cells[0], _label(cells)
        if label in _SUMMARIES or label in _STATISTICS:
            return True
        if len(cells) == len(self.names) and 0 not in self.numeric:
            return False  # the first column is text, so any text is in its place
        if first[:1] == "#":
            return is_word(first)
        return not any(cells[1:]) and len(self.names) > 1 and _is_prose(first)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if len(cells) < width or len(trimmed(cells)) > width:
            raise InputError(
                f"line {line} has {len(cells)} cells where the table has {width} columns; "
                "mend that row, and quote any cell that holds the separator"
            )
        return cells[:width]


def open_text(path: Path) -> Text:
    require_file(path)
    limits.check("MB in a table", path.stat().st_size / 1e6)
    with parsing("text"):
        guess = ftfy.guess_bytes(path.read_bytes())[1]
    encoding = "utf-8-sig" if guess.startswith("utf-8") else guess  # drops a byte-order mark
    with path.open(encoding=encoding, newline="") as file:
        sample = "".join([*islice(file, _SAMPLE_LINES), *file.readlines(_SAMPLE_CHARACTERS)])
    if "\0" in sample:
        raise InputError("not a text table; save it as CSV, in UTF-8")
    if re.search(r"^@(relation|attribute)\s", sample, re.IGNORECASE | re.MULTILINE):
        raise InputError("this is ARFF, not CSV; export CSV instead (openSMILE: -csvoutput)")
    return Text(path, encoding, sample)


def _split(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"line {line} has a quotation mark that is not closed in its cell"
        ) from None


def _label(cells: list[str]) -> str:
    return (cells[0] or next(filter(None, cells))).strip(":. \t").lower()


def _is_prose(cell: str) -> bool:
    """And not a row of data that was saved with another separator."""
    return is_word(cell) and not mostly_numbers(re.split(f"[{DELIMITERS}]", cell))


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet or a trailing separator leaves at the end."""
    return cells[: next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)]
