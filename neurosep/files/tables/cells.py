"""A table's cells as text, without the comments, notes and totals among them."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from neurosep import limits
from neurosep.arrays import Flags, Ints
from neurosep.errors import InputError
from neurosep.files.inputs import parsing
from neurosep.files.tables.layouts import Layout
from neurosep.files.tables.numerals import is_word, mostly_numbers
from neurosep.files.tables.text import DELIMITERS, Row, split, trimmed

Column = Any  # a PyArrow array of strings

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"}
_MEANS = {"mean", "average", "avg", "median", "mittelwert", "moyenne", "gemiddelde"}
# These are also people's names and initials, so they count only beside one of those.
_STATISTICS = {"sd", "std", "stdev", "se", "sem", "min", "max", "n", "count", "variance"}
_MOST_FOOTER_ROWS = 200


class Cells(NamedTuple):
    columns: list[Column]  # one for each of the layout's names
    lines: Ints  # (rows,): each one's number, as a spreadsheet counts them
    empty: Ints  # the lines that hold nothing, but for separators
    warnings: list[str]

    def rows(self) -> Iterator[Row]:
        cells = zip(*(column.to_pylist() for column in self.columns), strict=True)
        return zip(self.lines.tolist(), map(list, cells), strict=True)

    def row(self, place: int) -> Row:
        return int(self.lines[place]), [column[int(place)].as_py() for column in self.columns]


def read_cells(layout: Layout) -> Cells:
    cells, ragged = _parsed(layout)
    is_empty = _rows_equal_to(cells, [""] * len(cells.columns))
    keep = ~is_empty
    if layout.header:  # files that were joined repeat it
        keep &= ~_rows_equal_to(cells, layout.header)
    if 0 in layout.numeric:  # where the first column is text, any text is in its place
        for place in np.flatnonzero(as_numpy(pc.starts_with(cells.columns[0], "#"))):
            keep[place] &= not is_word(cells.columns[0][int(place)].as_py())
    ragged = [(line, row) for line, row in ragged if not _is_comment(row, layout)]

    footer = _footer(cells, keep, ragged, layout)
    at_foot = [line for line, _ in footer]
    keep &= ~np.isin(cells.lines, at_foot)
    ragged = [row for row in ragged if row[0] not in at_foot]

    width = len(layout.names)
    for column in cells.columns[width:]:  # those that a trailing separator makes
        for place in np.flatnonzero(keep & (as_numpy(pc.binary_length(column)) > 0))[:1]:
            ragged.append(cells.row(place))
    found = Cells(cells.columns[:width], cells.lines, cells.lines[is_empty], _warnings(footer))
    return _merged(_taken(found, keep), sorted(ragged))


def as_numpy(array: Any) -> np.ndarray:
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _parsed(layout: Layout) -> tuple[Cells, list[Row]]:
    """The rows that have the usual number of cells, and the others."""
    body = _body(layout)
    limits.check("table cells", body.count(layout.delimiter.encode()))
    others: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        others[layout.first_line + row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(layout.width)))
    with parsing("a table"):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body or b"\n"),
            # Only in one thread does it number the rows that it sets aside.
            pyarrow.csv.ReadOptions(
                column_names=names,
                use_threads=False,
                block_size=min(2**30, max(2**24, 4 * len(layout.text.sample))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    columns = table.columns
    if b'"' in body and any(pc.any(pc.match_substring(c, "\n")).as_py() for c in columns):
        # A cell of several lines may be a quotation that ran on. PyArrow would not say.
        text = io.StringIO(body.decode(), newline="")
        for _ in split(text, layout.delimiter, strict=True, line=layout.first_line):
            pass
    is_spaced = b" " in body and f"{layout.delimiter} ".encode() in body
    if is_spaced or re.search(r"(?m)^ ", layout.text.sample):
        columns = [pc.utf8_ltrim(column, " ") for column in columns]
    lines = np.arange(table.num_rows + len(others)) + layout.first_line
    lines = np.delete(lines, np.array(list(others), int) - layout.first_line)
    ragged = [
        row
        for line, text in others.items()
        for row in split([text], layout.delimiter, strict=True, line=line)
    ]
    return Cells(columns, lines, lines[:0], []), ragged


def _body(layout: Layout) -> bytes:
    """From the first line of data, and without the spaces that only line things up."""
    data = layout.text.utf8
    ends = islice(re.finditer(rb"\r\n?|\n|\Z", data), layout.first_line - 1)
    body = data[max((end.end() for end in ends), default=0) :]
    delimiter = re.escape(layout.delimiter.encode())
    if layout.delimiter == " ":
        return re.sub(rb'("[^"]*")|(?<![^ \r\n]) +', rb"\1", body)
    if b'"' in body and b' "' in body:  # one byte is found many times faster than two
        return re.sub(rb'(?m)(?:^|(?<=%s)) *("(?:[^"]|"")*")' % delimiter, rb"\1", body)
    return body


def _rows_equal_to(cells: Cells, wanted: list[str]) -> Flags:
    """Column by column, and only for as long as some row still is."""
    places = np.arange(len(cells.lines))
    for column, cell in zip(cells.columns, wanted, strict=False):
        if len(places):
            own = column if len(places) == len(column) else column.take(places)
            places = places[as_numpy(pc.equal(pc.utf8_trim_whitespace(own), cell.strip()))]
    equal = np.zeros(len(cells.lines), bool)
    equal[places] = True
    return equal


def _is_comment(row: list[str], layout: Layout) -> bool:
    return row == layout.header or (row[0].startswith("#") and is_word(row[0]))


def _footer(cells: Cells, keep: Flags, ragged: list[Row], layout: Layout) -> list[Row]:
    """The notes and the summaries under the last row of data."""
    others = ragged[-_MOST_FOOTER_ROWS:]
    places = list(np.flatnonzero(keep)[-_MOST_FOOTER_ROWS:])
    footer = []
    while places or others:
        from_others = others and (not places or others[-1][0] > cells.lines[places[-1]])
        line, row = others.pop() if from_others else cells.row(places.pop())
        if not (_is_summary(row, cells, layout) or _is_note(row, layout)):
            break
        footer.append((line, row))
    if any(_label(row) in _TOTALS | _MEANS for _, row in footer):
        return footer
    return [
        (line, row) for line, row in footer if not (_label(row) in _STATISTICS and any(row[1:]))
    ]


def _is_summary(row: list[str], cells: Cells, layout: Layout) -> bool:
    """A label that other rows have too is a class, whatever it is called."""
    if _label(row) not in _TOTALS | _MEANS | _STATISTICS:
        return False
    if not layout.numeric and sum(map(is_word, row)) > 1:  # a job or a trial with such a name
        return False
    place = next(place for place, cell in enumerate(row) if cell)
    if place >= len(cells.columns):
        return True
    return int(as_numpy(pc.equal(cells.columns[place], row[place])).sum()) <= 1


def _is_note(row: list[str], layout: Layout) -> bool:
    if len(row) == len(layout.names) and 0 not in layout.numeric:
        return False
    # And not a row of data that was saved with another separator.
    is_prose = is_word(row[0]) and not mostly_numbers(re.split(f"[{DELIMITERS}]", row[0]))
    return is_prose and not any(row[1:]) and len(layout.names) > 1


def _label(row: list[str]) -> str:
    return next(filter(None, row)).strip(":. \t").lower()


def _warnings(footer: list[Row]) -> list[str]:
    return [
        f"line {line} ({_label(row)!r}) is left out as a summary of the rows above it"
        for line, row in footer
        if _label(row) in _MEANS
    ]


def _taken(cells: Cells, keep: Flags) -> Cells:
    count = int(keep.sum())
    if keep[:count].all():  # as is usual, and then nothing is copied
        columns = [column[:count] for column in cells.columns]
    else:
        mask = pa.array(keep)
        columns = [column.filter(mask) for column in cells.columns]
    return cells._replace(columns=columns, lines=cells.lines[keep])


def _merged(cells: Cells, ragged: list[Row]) -> Cells:
    """With the rows that differ from the rest only in their trailing separators."""
    width = len(cells.columns)
    for line, row in ragged:
        if len(row) < width or len(trimmed(row)) > width:
            raise InputError(
                f"line {line} has {len(row)} cells where the table has {width} columns; "
                "mend that row, and quote any cell that holds the separator"
            )
    if not ragged:
        return cells
    lines = np.concatenate([cells.lines, [line for line, _ in ragged]])
    order = np.argsort(lines)
    added = zip(*(row[:width] for _, row in ragged), strict=True)
    columns = [
        pa.chunked_array([*column.chunks, pa.array(more, pa.string())]).take(order)
        for column, more in zip(cells.columns, added, strict=True)
    ]
    return cells._replace(columns=columns, lines=lines[order])
