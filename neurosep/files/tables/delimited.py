"""Read CSV and other delimited text.

Python's `csv` module splits a sample of lines to find the layout, and PyArrow parses the data.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from neurosep import limits
from neurosep.arrays import Flags, Ints
from neurosep.errors import InputError
from neurosep.files.inputs import parsing, require_file
from neurosep.files.tables import layouts
from neurosep.files.tables.asides import find_footer, is_comment
from neurosep.files.tables.cells import Cells, as_numpy
from neurosep.files.tables.layouts import Row, TableLayout
from neurosep.files.tables.numerals import is_word, readings, split_unit
from neurosep.files.text import as_text
from neurosep.wording import counted

_DELIMITERS = "\t;|, "  # On a tie the rarer character wins, as commas and spaces occur in cells.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 200_000  # The sample has at least this many of each.
_TAIL_ROWS, _TAIL_CELLS = 20, 100_000  # At least this many of each are searched for a footer.
_CHUNK_BYTES = 2**24
# These text formats have rows of numbers, and would be misread as tables.
_OTHER_FORMATS = {
    r"(?im)^@(relation|attribute)\s": "ARFF (openSMILE can write CSV with -csvoutput)",
    r'\A(File type = )?"ooTextFile': "a Praat object (Praat can save a Table as CSV)",
    r'\A\s*(\{\s*"|\[\s*[\[{]|\[\s*-?[\d.e+-]+\s*,)': "JSON",
    r"\A\s*<[?!\w]": "XML or HTML",
    r"(?ms)^# name: .*^# name: ": "Octave text with several variables (-v7 files can be read)",
}

csv.field_size_limit(2**31 - 1)  # With the wrong separator, a wide row is one huge field.


def require_table_file(path: Path) -> None:
    """Raise InputError unless the path is a file within the size limit for a table."""
    require_file(path)
    limits.check("MB in a table", path.stat().st_size / 1e6)


def read_delimited(path: Path, required: Sequence[str]) -> Cells:
    """Read a text table, detecting its encoding, its separator and its header."""
    _check_cell_count(path)
    text = as_text(path.read_bytes())
    sample = _take_sample(text)
    delimiter = _find_delimiter(sample, required)
    rows = list(_split(sample, delimiter))
    layout = layouts.named_layout(rows, required) if required else layouts.numeric_layout(rows)
    text = text[sum(map(len, sample[: layout.first_line - 1])) :]
    body = _without_padding(text.encode(), delimiter)
    del text  # This avoids holding a large table twice.
    is_indented = any(line.startswith(" ") for line in sample)
    cells = _keep_data(*_parse(body, delimiter, layout, is_indented))
    return cells._replace(empty=_possible_rows(cells, body, delimiter))


def _check_cell_count(path: Path) -> None:
    """Check the limit on cells by counting a large file's separators, without loading it whole."""
    if path.stat().st_size <= limits.LIMITS["table cells"]:
        return
    cells = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            marks = max(chunk.count(mark) for mark in b",;\t|") or len(chunk.split())
            cells += max(marks, chunk.count(b"\n"))
            limits.check("table cells", cells)


def _take_sample(text: str) -> list[str]:
    """Return the first lines of the text, or raise InputError if they are not those of a table."""
    lines = []
    for line in re.finditer(r"[^\r\n]*(\r\n?|\n|\Z)", text):
        lines.append(line[0])
        if len(lines) >= _SAMPLE_LINES and line.end() >= _SAMPLE_CHARACTERS:
            break
    if any("\0" in line for line in lines):
        raise InputError("The file is not a text table, so save it as CSV, in UTF-8.")
    for pattern, kind in _OTHER_FORMATS.items():
        if re.search(pattern, text[:_SAMPLE_CHARACTERS]):
            raise InputError(
                f"The file is not a table, but {kind}. Export the data as CSV instead."
            )
    return lines


def _split(
    lines: Iterable[str], delimiter: str, strict: bool = False, first_line: int = 1
) -> Iterator[Row]:
    """Split lines into cells, and yield the rows that are not empty."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line} has a quotation mark that is not closed in its cell. Close or remove the "
            "quotation mark."
        ) from None


def _find_delimiter(sample: list[str], required: Sequence[str]) -> str:
    """Return the separator that reveals the required columns.

    If no columns are required, return the separator that puts the most digits into valid numbers.
    """
    rows = {each: list(islice(_split(sample, each), 200)) for each in _DELIMITERS}
    if required:
        return min(",;\t| ", key=lambda each: len(layouts.missing_columns(rows[each], required)))
    best = max(_DELIMITERS, key=lambda each: _score_split(rows[each]))
    return ";" if best == "," and _is_one_decimal_column(sample) else best


def _score_split(rows: list[Row]) -> tuple[float, bool]:
    body = [row.cells for row in rows[len(rows) // 2 :]]
    width = layouts.usual_width(body)
    regular = (cell for cells in body if len(cells) == width for cell in cells[:100])
    digits = sum(sum(map(str.isdigit, cell)) for cell in regular if readings(split_unit(cell)[0]))
    return digits * max(1, width / 100), width > 1


def _is_one_decimal_column(sample: list[str]) -> bool:
    """Return whether lines such as `0,05` hold one number with a decimal comma, rather than two.

    The evidence is a header with a single name, a leading zero as in `05`, or an exponent.
    """
    lines = [",".join(row.cells) for row in _split(sample, ",")]
    heading = next((line for line in reversed(lines) if is_word(line)), "")
    numbers = lines[lines.index(heading) + 1 :] if heading else lines
    if not numbers or any(line.count(",") > 1 for line in numbers) or "," in heading:
        return False
    return bool(heading) or any(re.search(r",0\d|,\d+[eE]", line) for line in numbers)


def _without_padding(body: bytes, delimiter: str) -> bytes:
    """Remove the spaces that only align columns.

    PyArrow would read those spaces as cells, or would miss a quotation mark that follows them.
    """
    if delimiter == " ":
        return re.sub(rb'("[^"]*")|(?<![^ \r\n]) +', rb"\1", body)
    # Searching for one byte is many times faster than for two, so that test comes first.
    if b'"' in body and b' "' in body:
        separator = re.escape(delimiter.encode())
        return re.sub(rb'(?m)(?:^|(?<=%s)) *("(?:[^"]|"")*")' % separator, rb"\1", body)
    return body


def _parse(
    body: bytes, delimiter: str, layout: TableLayout, is_indented: bool
) -> tuple[Cells, list[Row]]:
    """Parse the body, and return the rows of the usual width separately from the ragged rows."""
    others: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        """Keep a ragged row for later, and tell PyArrow to skip it."""
        others[layout.first_line + row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(layout.width)))
    block = min(2**30, max(_CHUNK_BYTES, 1000 * layout.width))  # A whole row must fit in one block.
    with parsing("a table"):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body or b"\n"),
            # PyArrow numbers the rows that it skips only when it runs in one thread.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    columns = table.columns
    if b'"' in body and any(pc.any(pc.match_substring(c, "\n")).as_py() for c in columns):
        # A cell of several lines may come from an unclosed quote, which PyArrow does not report.
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
        for _ in _split(text, delimiter, True, layout.first_line):
            pass
    if is_indented or (b" " in body and f"{delimiter} ".encode() in body):
        columns = [pc.utf8_ltrim(column, " ") for column in columns]
    lines = np.arange(table.num_rows + len(others)) + layout.first_line
    lines = np.delete(lines, np.array(list(others), int) - layout.first_line)
    ragged = [row for line, text in others.items() for row in _split([text], delimiter, True, line)]
    empty = np.setdiff1d(list(others), [row.line for row in ragged]).astype(int)
    return Cells(layout, columns, lines, empty), ragged


def _keep_data(cells: Cells, ragged: list[Row]) -> Cells:
    """Drop empty rows, comments, the footer, and any column that a trailing separator makes."""
    layout, width = cells.layout, len(cells.layout.names)
    is_empty = _rows_equal_to(cells, [""] * layout.width)
    keep = ~is_empty
    if layout.header:
        keep &= ~_rows_equal_to(cells, layout.header)
    if 0 in layout.numeric:
        is_marked = as_numpy(pc.starts_with(cells.columns[0], "#"))
        for place, row in zip(np.flatnonzero(is_marked), _rows_at(cells, is_marked), strict=True):
            keep[place] &= not is_comment(row.cells, layout)
    ragged = [row for row in ragged if not is_comment(row.cells, layout)]

    tail_rows = max(_TAIL_ROWS, _TAIL_CELLS // layout.width)
    in_tail = keep.copy()
    in_tail[np.flatnonzero(keep)[:-tail_rows]] = False
    footer, warnings = find_footer(sorted([*_rows_at(cells, in_tail), *ragged]), layout)
    keep &= ~np.isin(cells.lines, footer)
    ragged = [row for row in ragged if row.line not in footer]

    for column in cells.columns[width:]:
        ragged += _rows_at(cells, keep & as_numpy(pc.not_equal(column, "")))
    empty = np.union1d(cells.empty, cells.lines[is_empty])
    kept = _select(Cells(layout, cells.columns[:width], cells.lines, empty, warnings), keep)
    return _add_rows(kept, sorted(ragged)) if ragged else kept


def _rows_equal_to(cells: Cells, wanted: list[str]) -> Flags:
    """Return a (rows,) mask of the rows whose cells equal `wanted`.

    The columns are compared in turn, and the comparison stops as soon as no row matches.
    """
    equal = np.ones(len(cells.lines), bool)
    for column, cell in zip(cells.columns, wanted, strict=False):
        if not equal.any():
            break
        own = column if equal.all() else column.filter(equal)
        equal[equal.copy()] = as_numpy(pc.equal(pc.utf8_trim_whitespace(own), cell.strip()))
    return equal


def _rows_at(cells: Cells, wanted: Flags) -> list[Row]:
    return list(_select(cells, wanted).rows()) if wanted.any() else []


def _select(cells: Cells, keep: Flags) -> Cells:
    first = int(keep.argmax()) if keep.any() else 0
    count = int(keep.sum())
    # Usually the rows are contiguous, and then nothing needs to be copied.
    if keep[first : first + count].all():
        columns = [column.slice(first, count) for column in cells.columns]
    else:
        mask = pa.array(keep)
        columns = [column.filter(mask) for column in cells.columns]
    return cells._replace(columns=columns, lines=cells.lines[keep])


def _add_rows(cells: Cells, ragged: list[Row]) -> Cells:
    """Put ragged rows back in place, if they differ from the rest only in trailing separators."""
    width = len(cells.columns)
    for line, row in ragged:
        if len(row) < width or len(layouts.trimmed(row)) > width:
            raise InputError(
                f"Line {line} has {counted(len(row), 'cell')}, but the table has "
                f"{counted(width, 'column')}. Correct that row, and put quotation marks round any "
                "cell that contains the separator."
            )
    lines = np.concatenate([cells.lines, [row.line for row in ragged]])
    order = np.argsort(lines)
    columns = [
        pa.chunked_array([*column.chunks, pa.array(row.cells[i] for row in ragged)]).take(order)
        for i, column in enumerate(cells.columns)
    ]
    return cells._replace(columns=columns, lines=lines[order])


def _possible_rows(cells: Cells, body: bytes, delimiter: str) -> Ints:
    """Return the numbers of the empty lines that could be rows whose values are all missing."""
    empty = cells.empty[cells.empty < cells.lines.max(initial=0)]
    if not len(empty):
        return empty
    has_separators = cells.layout.width > 1 and delimiter != " "
    mark = re.escape(delimiter.encode()) if has_separators else b'"'
    written = b'[ "]*%s[ "%s]*[\\r\\n]' % (mark, mark)
    # Three separate searches are faster than one combined pattern.
    if any(re.search(start + written, body) for start in (b"^", b"\n", b"\r")):
        return empty  # Some empty rows are written out, as `,,` or `""`.
    # A blank line can be a row only if rows have no separators, and only below the first row.
    return empty[:0] if has_separators else empty[empty > cells.lines[0]]
