"""Delimited text as it is really saved: finding the separator, the header and the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import ftfy

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import parsing, require_file
from neurosep.files.numerals import is_missing, is_word, readings

Row = tuple[int, list[str]]  # a line number, and its cells

_DELIMITERS = "\t;|, "  # on a tie the rarer character wins, as commas and spaces occur in cells
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 200_000  # at least both
_PREAMBLE_ROWS = 50
_NAME = re.compile(r"[^-–—(\[]")  # and not a unit, in brackets or left out with a dash
_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "mean", "average"}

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

    def _is_aside(self, cells: list[str]) -> bool:
        """A comment, a note or a row of totals."""
        first, width = cells[0], len(self.names)
        if first[:1].isdigit():
            return False
        out_of_place = len(cells) != width or 0 in self.numeric
        if first.startswith("#") and out_of_place:
            return is_word(first)
        if first.strip().rstrip(":").lower() in _SUMMARY_WORDS:
            return True
        return out_of_place and width > 1 and not any(cells[1:]) and is_word(first)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if len(cells) < width or len(_trimmed(cells)) > width:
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


def numeric_layout(text: Text) -> Layout:
    """The layout of a table of numbers, which shows in where the numbers are."""
    delimiter = _delimiter(text)
    rows = text.sample_rows(delimiter)
    if not rows:
        raise InputError("the table has no rows")
    body = [cells for _, cells in rows[len(rows) // 2 :][:40]]
    width = _commonest(map(len, body))
    columns = zip(*(cells for cells in body if len(cells) == width), strict=True)
    numeric = frozenset(i for i, column in enumerate(columns) if _mostly_numbers(column))
    header, start = _find_header(rows, numeric, width)
    data = [cells for _, cells in rows[start:] if len(cells) == width]
    if not data:
        raise InputError("the table has a header but no rows")
    filled = max(len(_trimmed(cells)) for cells in data)
    names = _trimmed(header) if header else [""] * filled
    if header and len(header) == width - 1 == filled - 1:
        names = ["", *header]  # R writes no name over its row names
    elif header and len(header) == width:
        names += [""] * (filled - len(names))
    return Layout(text, delimiter, _distinct(names), header, rows[start][0], numeric)


def named_layout(text: Text, required: Sequence[str]) -> Layout:
    """The layout of a table whose header is the first row to name the required columns."""
    for delimiter in ",;\t| ":
        for line, cells in text.sample_rows(delimiter)[:_PREAMBLE_ROWS]:
            if set(required) <= set(map(column_key, cells)):
                names = [cell.strip() for cell in _trimmed(cells)]
                return Layout(text, delimiter, names, cells, line + 1, frozenset())
    raise InputError(f"no header names the column{'s' * (len(required) > 1)} {', '.join(required)}")


def column_key(name: str) -> str:
    """A name without its letter case, its dashes or its way of joining words."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("-").casefold())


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


def _delimiter(text: Text) -> str:
    """The separator that puts most digits into numbers, in rows of equal length."""

    def merit(delimiter: str) -> tuple[float, bool]:
        rows = [cells for _, cells in text.sample_rows(delimiter)[:200]]
        body = rows[len(rows) // 2 :] or [[""]]
        width = _commonest(map(len, body))
        regular = [cell for cells in body if len(cells) == width for cell in cells[:100]]
        digits = sum(sum(map(str.isdigit, cell)) for cell in regular if readings(cell))
        return digits * max(1, width / 100), width > 1

    best = max(_DELIMITERS, key=merit)
    return ";" if best == "," and _is_one_decimal_column(text.sample_rows(",")) else best


def _is_one_decimal_column(rows: list[Row]) -> bool:
    """Whether `0,05` is one number and not two: by a lone heading, or by the zero in `05`."""
    lines = [",".join(cells) for _, cells in rows]
    heading = next((line for line in reversed(lines) if is_word(line)), None)
    numbers = lines[lines.index(heading) + 1 :] if heading else lines
    if not numbers or any(line.count(",") > 1 for line in numbers) or "," in (heading or ""):
        return False
    return bool(heading) or any(re.search(r",0\d|,\d+[eE]", line) for line in numbers)


def _find_header(
    rows: list[Row], numeric: frozenset[int], width: int
) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the index of the first row of data."""
    columns = sorted(numeric)[:200]

    def is_data(cells: list[str]) -> bool:
        if _is_units(cells, columns):
            return False
        if not any(map(is_word, cells[:200])):
            return True
        values = [cells[i] for i in columns if i < len(cells)]
        numbers = sum(bool(readings(cell)) for cell in values)
        return len(cells) >= width and (
            2 * numbers > len(columns) or (not any(map(is_word, values)) and all(values))
        )

    start = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows))
    if not numeric:
        start = 1
    if start + 1 < len(rows) and _numbers_are_names(rows[start][1], rows[start + 1 :], columns):
        return rows[start][1], start + 1
    above = [[re.sub(r"^[#%]\s*", "", cells[0]), *cells[1:]] for _, cells in rows[:start]]
    above = [cells[1:] if len(cells) > width and not cells[0] else cells for cells in above]
    full = [cells for cells in above if _could_be_header(cells, columns, width)]
    if not full:
        return None, start
    header = max(reversed(full), key=lambda cells: len(set(filter(_NAME.match, cells))))
    # A row with nothing but a name, under the header, is a row whose features are missing.
    last = max(i for i, cells in enumerate(above) if cells in full or _is_units(cells, columns))
    return header, last + 1


def _is_units(cells: list[str], columns: list[int]) -> bool:
    """As in `s,-,-` or a rule of dashes, but not a named row whose features are dashes."""
    others = [i for i, cell in enumerate(cells) if not re.fullmatch(r"\s*[-–—]+\s*", cell)]
    return len(others) < len(cells) and all(i in columns and is_word(cells[i]) for i in others)


def _could_be_header(cells: list[str], columns: list[int], width: int) -> bool:
    named = sum(not is_missing(cell) for cell in cells)
    return named > width / 2 or (
        named >= max(1 + (width > 2), len(columns) - 1) and len(cells) >= width
    )


def _numbers_are_names(first: list[str], below: list[Row], columns: list[int]) -> bool:
    """As in pandas' 0, 1, 2 or an audiogram's 125, 250, 500, over columns of other numbers."""
    named = [i for i in columns if i < len(first) and not is_missing(first[i])]
    if not named or not all(first[i].strip().isdecimal() for i in named):
        return False
    values = [int(first[i]) for i in named]
    if values == list(range(len(values))) and (len(values) > 2 or not first[0]):
        return True
    cells = [row[i] for _, row in below[:20] for i in named if i < len(row)]
    fractions = sum(not cell.strip().isdecimal() for cell in cells) > 0.7 * len(cells)
    return len(values) > 2 and all(a < b for a, b in pairwise(values)) and fractions


def _mostly_numbers(column: Sequence[str]) -> bool:
    return sum(bool(readings(cell)) for cell in column) > sum(map(is_word, column))


def _commonest(values: Iterable[int]) -> int:
    return max(Counter(values).items(), key=lambda item: item[::-1])[0]


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet or a trailing separator leaves at the end."""
    return cells[: next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)]


def _distinct(names: list[str]) -> list[str]:
    seen, found = Counter[str](), []
    for number, written in enumerate(names, 1):
        name = " ".join(written.split()) or f"column_{number}"
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return found
