"""Finding a table in a text file: its separator, its header and where its data starts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.tables.numerals import (
    UNIT,
    is_missing,
    is_word,
    mostly_numbers,
    readings,
    split_unit,
)
from neurosep.files.tables.text import DELIMITERS, Row, Text, trimmed

_PREAMBLE_ROWS = 50
# Dashes for no unit, anything in brackets, or a symbol that these fields use.
_UNIT = re.compile(rf"\s*([-–—]+|[(\[].*|%|{UNIT}|MS|(?i:(milli|micro)?seconds|msecs?|secs?))\s*")


class Layout(NamedTuple):
    text: Text
    delimiter: str
    names: list[str]
    width: int  # the cells in a usual row, with any that a trailing separator makes
    header: list[str] | None  # as it is written
    first_line: int  # of the data
    numeric: frozenset[int]  # the columns that start with numbers
    units: Sequence[str] = ()  # the row under the header, if it holds them


def numeric_layout(text: Text) -> Layout:
    """The layout of a table of numbers, which shows in where the numbers are."""
    delimiter = _delimiter(text)
    rows = text.sample_rows(delimiter)
    if not rows:
        raise InputError("the table has no rows")
    body = [cells for _, cells in rows[len(rows) // 2 :][:40]]
    width = _commonest(map(len, body))
    columns = zip(*(cells for cells in body if len(cells) == width), strict=True)
    numeric = frozenset(i for i, column in enumerate(columns) if mostly_numbers(column))
    header, start = _find_header(rows, numeric, width)
    levels = _header_levels(rows[: start + _PREAMBLE_ROWS], start, numeric, width)
    if levels:
        header, start = levels
    data = [cells for _, cells in rows[start:] if len(cells) == width]
    if not data:
        raise InputError("the table has a header but no rows")
    filled = max(len(trimmed(cells)) for cells in data)
    names = trimmed(header) if header else [""] * filled
    if header and len(header) == width - 1 == filled - 1:
        names = ["", *header]  # R writes no name over its row names
    elif header and len(header) == width:
        names += [""] * (filled - len(names))
    last_line, above = rows[start - 1] if header else (rows[start][0] - 1, [])
    units = above if _is_units(above, sorted(numeric)) else []
    first_line = last_line + 1 + sum(cell.count("\n") for cell in above)
    width = max(width, len(names))
    return Layout(text, delimiter, _distinct(names), width, header, first_line, numeric, units)


def named_layout(text: Text, required: Sequence[str]) -> Layout:
    """The layout of a table whose header is the first row to name the required columns."""
    for delimiter in ",;\t| ":
        for line, cells in text.sample_rows(delimiter)[:_PREAMBLE_ROWS]:
            if set(required) <= set(map(column_key, cells)):
                names = [cell.strip() for cell in trimmed(cells)]
                first_line = line + 1 + sum(cell.count("\n") for cell in cells)
                return Layout(text, delimiter, names, len(cells), cells, first_line, frozenset())
    named = set(map(column_key, re.split(r'[,;\t|\r\n"]', text.sample[:10_000])))
    absent = [name for name in required if name not in named] or required
    raise InputError(f"no header names the column{'s' * (len(absent) > 1)} {', '.join(absent)}")


def column_key(name: str) -> str:
    """A name without its letter case, its dashes or its way of joining words."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("-").casefold())


def _delimiter(text: Text) -> str:
    """The separator that puts most digits into numbers, in rows of equal length."""

    def merit(delimiter: str) -> tuple[float, bool]:
        rows = [cells for _, cells in text.sample_rows(delimiter)[:200]]
        body = rows[len(rows) // 2 :] or [[""]]
        width = _commonest(map(len, body))
        regular = [cell for cells in body if len(cells) == width for cell in cells[:100]]
        digits = sum(
            sum(map(str.isdigit, cell)) for cell in regular if readings(split_unit(cell)[0])
        )
        return digits * max(1, width / 100), width > 1

    best = max(DELIMITERS, key=merit)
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
        has_fraction = any(value % 1 for cell in values for value in readings(cell).values())
        is_mistyped = has_fraction and all(map(_has_digit, values))  # and so no header
        is_sparse = not any(map(is_word, values)) and all(values)
        return len(cells) >= width and (2 * numbers > len(columns) or is_sparse or is_mistyped)

    start = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows))
    if not numeric:
        start = 1
    if start + 1 < len(rows) and _numbers_are_names(rows[start][1], rows[start + 1 :], columns):
        return rows[start][1], start + 1
    above = [[re.sub(r"^[#%]\s*", "", cells[0]), *cells[1:]] for _, cells in rows[:start]]
    above = [cells[1:] if len(cells) > width and not cells[0] else cells for cells in above]
    full = [cells for cells in above if _could_be_header(cells, columns, width)]
    if not full:
        if start + 1 < len(rows) and _is_frequency_header(rows[start][1], rows[start + 1 :]):
            return rows[start][1], start + 1
        return None, start
    header = max(reversed(full), key=lambda cells: len(set(filter(_is_name, cells))))
    # A row with nothing but a name, under the header, is a row whose features are missing.
    last = max(i for i, cells in enumerate(above) if cells in full or _is_units(cells, columns))
    return header, last + 1


def _header_levels(
    rows: list[Row], start: int, numeric: frozenset[int], width: int
) -> tuple[list[str], int] | None:
    """Names from several rows, as pandas saves them, and the index of the first row of data.

    The top row repeats its names, and each row below it tells more of them apart.
    """
    if not numeric:
        return None
    cells = [row for _, row in rows]
    columns = sorted(numeric)[:200]

    def is_level(row: list[str]) -> bool:
        if len(row) != width or _is_units(row, columns) or sum(not row[i] for i in columns) > 2:
            return False
        names = [row[i] for i in columns if row[i]]
        below = [other[i] for other in cells[-10:] if len(other) == width for i in columns]
        over_fractions = 2 * sum(map(str.isdecimal, below)) < len(below)
        return all(is_word(name) or (name.isdecimal() and over_fractions) for name in names)

    def repeats(levels: list[list[str]]) -> bool:
        return len(set(zip(*levels, strict=True))) < width

    top = next((i for i in range(start) if is_level(cells[i])), None)
    if top is None:
        return None
    end = top + 1
    while end < len(cells) and repeats(cells[top:end]) and is_level(cells[end]):
        end += 1
    if end == top + 1 or end < start - 1:
        return None
    names = ["_".join(filter(None, parts)) for parts in zip(*cells[top:end], strict=True)]
    index_names = trimmed(cells[end]) if end < len(cells) else []
    if index_names and 2 * len(index_names) < width and all(map(is_word, index_names)):
        return index_names + names[len(index_names) :], end + 1
    return names, max(end, start)


def _is_name(cell: str) -> bool:
    return bool(cell.strip()) and not _UNIT.fullmatch(cell)


def _is_units(cells: list[str], columns: list[int]) -> bool:
    """As in `s,Hz,-` or a rule of dashes, but not a named row whose features are dashes."""
    names = [i for i, cell in enumerate(cells) if _is_name(cell)]
    has_unit = any(_UNIT.fullmatch(cells[i]) for i in columns if i < len(cells))
    return has_unit and all(i in columns and is_word(cells[i]) for i in names)


def _could_be_header(cells: list[str], columns: list[int], width: int) -> bool:
    named = sum(not is_missing(cell) for cell in cells)
    return named > width / 2 or (
        named >= max(1 + (width > 2), len(columns) - 1) and len(cells) >= width
    )


def _numbers_are_names(first: list[str], below: list[Row], columns: list[int]) -> bool:
    """As in pandas' 0, 1, 2, or rising whole numbers over columns of fractions."""
    named = [i for i in columns if i < len(first) and not is_missing(first[i])]
    if not named or not all(first[i].strip().isdecimal() for i in named):
        return False
    values = [int(first[i]) for i in named]
    if values == list(range(len(values))) and (len(values) > 2 or not first[0]):
        return True
    cells = [row[i] for _, row in below[:20] for i in named if i < len(row)]
    fractions = sum(not cell.strip().isdecimal() for cell in cells) > 0.7 * len(cells)
    if values == list(range(len(first))) and len(below) > 5:  # pandas writes a zero as 0.0
        return not any(
            row[i].strip().isdecimal() for _, row in below for i in named if i < len(row)
        )
    return len(values) > 2 and all(a < b for a, b in pairwise(values)) and fractions


def _is_frequency_header(first: list[str], below: list[Row]) -> bool:
    """As in an audiogram: rising numbers, far above their columns or beside a column's name."""
    upper = below[: min(100, 3 + len(below) // 2)]  # clear of any totals
    body = [cells for _, cells in upper if len(cells) >= len(first)]
    columns = list(zip(first[:200], zip(*body, strict=False), strict=False))
    tops = [(_size(top), max(map(_size, cells))) for top, cells in columns if readings(top)]
    rises = sum(a < b for (a, _), (b, _) in pairwise(tops))
    if len(tops) < 3 or len(body) < 3 or 3 * rises <= 2 * (len(tops) - 1):
        return False
    return 2 * sum(top > 2 * largest for top, largest in tops) > len(tops) or any(
        is_word(top) and not _has_digit(top) and all(map(_has_digit, cells))
        for top, cells in columns
    )


def _size(cell: str) -> float:
    return min(map(abs, readings(cell).values()), default=0)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _commonest(values: Iterable[int]) -> int:
    return max(Counter(values).items(), key=lambda item: item[::-1])[0]


def _distinct(names: list[str]) -> list[str]:
    seen, found = Counter[str](), []
    for number, written in enumerate(names, 1):
        name = " ".join(written.split()) or f"column_{number}"
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return found
