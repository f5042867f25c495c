"""Find a table's header and its first row of data, from how the first rows look."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.tables.numerals import UNIT, is_missing, is_word, mostly_numbers, readings

_PREAMBLE_ROWS = 50  # No title or device's notes take more rows than this.
_COLUMNS_LOOKED_AT = 200
# A unit is dashes (meaning none), anything in brackets, or a symbol common in EEG and audio.
_UNIT = re.compile(rf"\s*([-–—]+|[(\[].*|%|{UNIT}|MS|(?i:(milli|micro)?seconds|msecs?|secs?))\s*")


class Row(NamedTuple):
    """A Row holds the cells of one row as text, and the number of the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def next_line(self) -> int:
        """Return the number of the line after this row, whose cells may span several lines."""
        return self.line + 1 + sum(cell.count("\n") for cell in self.cells)


class TableLayout(NamedTuple):
    """A TableLayout describes a table's columns, and says on which line its data begin."""

    names: list[str]  # "" for a column that the header does not name
    width: int  # the number of cells in a usual row, counting any that a trailing separator makes
    header: list[str] | None  # the header row as written, or None if there is none
    first_line: int  # the number of the first line below the header
    numeric: Sequence[int] = ()  # the columns that start with numbers
    units: Sequence[str] = ()  # the row under the header, if it holds them


def column_key(name: str) -> str:
    """Normalise a column's name, so that `Side rate`, `--side-rate` and `side_rate` are equal."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("-").casefold())


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells without any empty ones at the end, as a trailing separator leaves."""
    return cells[: next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)]


def usual_width(rows: Iterable[list[str]]) -> int:
    """Return the most common number of cells in a row, taking the larger number on a tie."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def missing_columns(rows: list[Row], required: Sequence[str]) -> list[str]:
    """Return the required columns that are missing from the best header among the first rows."""
    keys = [set(map(column_key, row.cells)) for row in rows[:_PREAMBLE_ROWS]]
    lacks = ([name for name in required if name not in named] for named in keys)
    return min(lacks, key=len, default=list(required))


def require_columns(rows: list[Row], required: Sequence[str]) -> None:
    """Raise InputError unless one of the first rows names all the required columns."""
    if missing := missing_columns(rows, required):
        noun = "column" if len(missing) == 1 else "columns"
        raise InputError(
            f"The table has no header that names the {noun} {', '.join(missing)}. Add the missing "
            f"{noun}, or check the spelling."
        )


def named_layout(rows: list[Row], required: Sequence[str]) -> TableLayout:
    """Return the layout of a table whose header is the first row to name the required columns."""
    require_columns(rows, required)
    header, *below = dropwhile(lambda row: missing_columns([row], required), rows)
    last = header
    if below and not any(map(_is_name, below[0].cells)):
        under = dict(zip(map(column_key, header.cells), below[0].cells, strict=False))
        if is_missing(under.get(required[0], "")):  # The row under the header holds units.
            last = below[0]
    names = [cell.strip() for cell in trimmed(header.cells)]
    return TableLayout(names, len(header.cells), header.cells, last.next_line)


def numeric_layout(rows: list[Row]) -> TableLayout:
    """Return the layout of a table of numbers, judging by which cells hold numbers."""
    if not rows:
        raise InputError("The table has no rows. Check that this is the right file.")
    sample = [row.cells for row in rows]
    middle = sample[len(sample) // 2 :][:40]
    width = usual_width(middle)
    columns = zip(*(cells for cells in middle if len(cells) == width), strict=True)
    numeric = [i for i, column in enumerate(columns) if mostly_numbers(column)]
    finder = _HeaderFinder(sample, width, numeric[:_COLUMNS_LOOKED_AT])
    header, start = finder.find_header()
    header, start = finder.join_levels(start) or (header, start)
    filled = max(
        (len(trimmed(cells)) for cells in sample[start:] if len(cells) == width), default=0
    )
    if not filled:
        raise InputError("The table has a header but no rows. Add the data below the header.")
    if not header:
        return TableLayout([""] * filled, width, None, rows[start].line, numeric)
    names = trimmed(header)
    if len(header) + 1 == width == filled:
        names = ["", *header]  # R writes no name above its row names.
    elif len(header) == width:
        names += [""] * (filled - len(names))
    above = rows[start - 1]
    units = above.cells if finder.is_units(above.cells) else []
    return TableLayout(names, max(width, len(names)), header, above.next_line, numeric, units)


class _HeaderFinder(NamedTuple):
    rows: list[list[str]]
    width: int
    numeric: list[int]

    def find_header(self) -> tuple[list[str] | None, int]:
        """Return the header, or None if there is none, and the index of the first row of data."""
        start = next((i for i, row in enumerate(self.rows) if self.is_data(row)), len(self.rows))
        if not self.numeric:
            start = 1
        for index in reversed(range(start) if self.numeric else []):
            if any(map(is_word, self.values(self.rows[index]))):
                break
            if self.is_data_with_holes(index):
                start = index
        first, *below = self.rows[start:] or [[]]
        if below and self.numbers_are_names(first, below):
            return first, start + 1
        above = [self.without_comment_mark(row) for row in self.rows[:start]]
        headers = [row for row in above if self.could_be_header(row)]
        if not headers:
            return (first, start + 1) if _are_frequencies(first, below) else (None, start)
        header = max(reversed(headers), key=lambda row: len(set(filter(_is_name, row))))
        # A row with nothing but names, under the header, is a row whose features are missing.
        headers = [row for row in headers if row is header or any(map(is_word, self.values(row)))]
        last = max(i for i, row in enumerate(above) if row in headers or self.is_units(row))
        return header, last + 1

    def join_levels(self, start: int) -> tuple[list[str], int] | None:
        """Join a header of several rows, as pandas saves one, into a single name for each column.

        Return the names and the index of the first row of data, or None if there is no such header.
        The top row repeats its names, and each row below it tells more of the columns apart.
        """
        top = next((i for i in range(start) if self.is_level(self.rows[i])), None)
        if top is None or not self.numeric:
            return None
        levels = [self.rows[top]]
        for row in self.rows[top + 1 : start + _PREAMBLE_ROWS]:
            if len(set(zip(*levels, strict=True))) == self.width or not self.is_level(row):
                break
            levels.append(row)
        end = top + len(levels)
        if len(levels) == 1 or end < start - 1:
            return None
        # A cell that is merged across all the levels appears once in the name.
        parts = (each[:1] if len(set(each)) == 1 else each for each in zip(*levels, strict=True))
        names = ["_".join(filter(None, each)) for each in parts]
        index_names = trimmed(self.rows[end]) if end < len(self.rows) else []
        if 0 < 2 * len(index_names) < self.width and all(map(is_word, index_names)):
            return index_names + names[len(index_names) :], end + 1
        return names, max(end, start)

    def values(self, row: list[str]) -> list[str]:
        """Return the row's cells in the numeric columns."""
        return [row[i] for i in self.numeric if i < len(row)]

    def without_comment_mark(self, row: list[str]) -> list[str]:
        """Return the row without a leading `#` or `%`, which may stand before a header."""
        first = re.sub(r"^[#%]\s*", "", row[0])
        return row[1:] if len(row) > self.width and not first else [first, *row[1:]]

    def is_data(self, row: list[str]) -> bool:
        """Return whether the row looks like data, rather than a title, a header or units."""
        if self.is_units(row):
            return False
        if not any(map(is_word, row[:_COLUMNS_LOOKED_AT])):
            return True
        values = self.values(row)
        is_numeric = 2 * sum(bool(readings(cell)) for cell in values) > len(self.numeric)
        is_sparse = all(values) and not any(map(is_word, values))
        has_fraction = any(value % 1 for cell in values for value in readings(cell).values())
        is_mistyped = has_fraction and all(map(_has_digit, values))
        return len(row) >= self.width and (is_numeric or is_sparse or is_mistyped)

    def is_data_with_holes(self, index: int) -> bool:
        """Return whether a row with no words in its numeric columns is data with missing values.

        A row such as `rate,256,,` is taken as a title unless there is a header above it.
        """
        row, values = self.rows[index], self.values(self.rows[index])
        numbers = [number for cell in values for number in readings(cell).values()]
        if len(row) < self.width or not numbers:
            return False
        return any(x % 1 for x in numbers) or any(map(self.could_be_header, self.rows[:index]))

    def is_units(self, row: list[str]) -> bool:
        """Return whether the row holds units, as in `s,Hz,-`, or is a rule of dashes.

        A named row whose features are all dashes is data, and does not count.
        """
        names = (i for i, cell in enumerate(row) if _is_name(cell))
        has_unit = any(map(_UNIT.fullmatch, self.values(row)))
        return has_unit and all(i in self.numeric and is_word(row[i]) for i in names)

    def is_level(self, row: list[str]) -> bool:
        """Return whether the row could be one level of a header that spans several rows."""
        values = self.values(row)
        if len(row) != self.width or self.is_units(row) or values.count("") > 2:
            return False
        over_fractions = self.share_of_fractions(self.rows[-10:]) > 0.5
        return all(is_word(v) or (v.isdecimal() and over_fractions) for v in values if v)

    def could_be_header(self, row: list[str]) -> bool:
        """Return whether enough of the row's cells are filled for it to be the header."""
        named = sum(not is_missing(cell) for cell in row)
        enough = max(2 if self.width > 2 else 1, len(self.numeric) - 1)
        return named > self.width / 2 or (named >= enough and len(row) >= self.width)

    def numbers_are_names(self, first: list[str], below: list[list[str]]) -> bool:
        """Return whether a first row of whole numbers is really a header.

        Examples are pandas' default names 0, 1, 2, and rising whole numbers above columns of
        fractions.
        """
        named = [cell.strip() for cell in self.values(first) if not is_missing(cell)]
        if not named or not all(map(str.isdecimal, named)):
            return False
        numbers = list(map(int, named))
        if numbers == list(range(len(numbers))) and (len(numbers) > 2 or not first[0]):
            return True
        if numbers == list(range(len(first))) and len(below) > 5:
            return self.share_of_fractions(below) == 1  # In data, pandas would write zero as 0.0.
        rises = len(numbers) > 2 and all(a < b for a, b in pairwise(numbers))
        return rises and self.share_of_fractions(below[:20]) > 0.7

    def share_of_fractions(self, rows: list[list[str]]) -> float:
        """Return the share of the numeric columns' cells that are not plain whole numbers."""
        cells = [cell.strip() for row in rows for cell in self.values(row)]
        return sum(not cell.isdecimal() for cell in cells) / max(1, len(cells))


def _are_frequencies(first: list[str], below: list[list[str]]) -> bool:
    """Return whether the first row is a header of frequencies, as in an audiogram.

    The numbers must mostly rise. They must also be far larger than the values below them, or share
    the row with a column's name.
    """
    upper = below[: min(100, 3 + len(below) // 2)]  # Stay clear of any totals at the foot.
    body = [row for row in upper if len(row) >= len(first)]
    columns = list(zip(first[:_COLUMNS_LOOKED_AT], zip(*body, strict=False), strict=False))
    tops = [(_size(top), max(map(_size, cells))) for top, cells in columns if readings(top)]
    rises = sum(a < b for (a, _), (b, _) in pairwise(tops))
    if len(tops) < 3 or len(body) < 3 or 3 * rises <= 2 * (len(tops) - 1):
        return False
    is_far_above = 2 * sum(top > 2 * largest for top, largest in tops) > len(tops)
    under_names = (cells for top, cells in columns if is_word(top) and not _has_digit(top))
    return is_far_above or any(all(map(_has_digit, cells)) for cells in under_names)


def _is_name(cell: str) -> bool:
    return bool(cell.strip()) and not _UNIT.fullmatch(cell)


def _size(cell: str) -> float:
    return min(map(abs, readings(cell).values()), default=0)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
