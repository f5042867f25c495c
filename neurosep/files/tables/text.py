"""A table as text, and a first look at its rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import ftfy

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import parsing, require_file
from neurosep.files.tables import sheets

Row = tuple[int, list[str]]  # a line number, and its cells

DELIMITERS = "\t;|, "  # on a tie the rarer character wins, as commas and spaces occur in cells
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 200_000  # at least both
_CHUNK_BYTES = 2**24
# Text that has numbers in rows, and would be misread as a table of them.
_OTHER_FORMATS = {
    r"(?im)^@(relation|attribute)\s": "ARFF (openSMILE writes CSV with -csvoutput)",
    r'\A(File type = )?"ooTextFile': "a Praat object (Praat saves a Table as CSV)",
    r'\A\s*(\{\s*"|\[\s*[\[{]|\[\s*-?[\d.e+-]+\s*,)': "JSON",
    r"\A\s*<[?!\w]": "XML or HTML",
    r"(?ms)^# name: .*^# name: ": "several of Octave's variables (or save them with -v7)",
}

csv.field_size_limit(2**31 - 1)  # a wide row is one huge field under the wrong delimiter


class Text(NamedTuple):
    path: Path
    utf8: bytes  # all of it, so that the file is read only once
    sample: str

    def sample_rows(self, delimiter: str) -> list[Row]:
        return list(split(io.StringIO(self.sample, newline=""), delimiter, strict=False))


def open_text(path: Path, sheet: str = "") -> Text:
    require_file(path)
    limits.check("MB in a table", path.stat().st_size / 1e6)
    if path.suffix.lower() in sheets.WORKBOOKS:
        data = sheets.from_workbook(path, sheet)
    elif sheet:
        raise InputError("has no sheets or arrays inside it; leave out the ::name")
    elif path.suffix.lower() in sheets.PARQUET:
        data = sheets.from_parquet(path)
    else:
        data = _as_utf8(path)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    sample = "".join(next(lines, "") for _ in range(_SAMPLE_LINES))
    sample += "".join(lines.readlines(_SAMPLE_CHARACTERS))
    if "\0" in sample:
        raise InputError("not a text table; save it as CSV, in UTF-8")
    for pattern, kind in _OTHER_FORMATS.items():
        if re.search(pattern, sample[:_SAMPLE_CHARACTERS]):
            raise InputError(f"this is {kind}, and not a table; export CSV instead")
    return Text(path, data, sample)


def split(lines: Iterable[str], delimiter: str, strict: bool, line: int = 1) -> Iterator[Row]:
    """The rows that are not empty. `line` is the number of the first."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    before = line
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield line, cells
            line = before + reader.line_num
    except csv.Error:
        raise InputError(
            f"line {line} has a quotation mark that is not closed in its cell"
        ) from None


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet or a trailing separator leaves at the end."""
    return cells[: next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)]


def _as_utf8(path: Path) -> bytes:
    _check_cells(path)
    data = path.read_bytes()
    if data.isascii():
        return data
    with parsing("text"):
        return ftfy.guess_bytes(data)[0].removeprefix("\ufeff").encode(errors="replace")


def _check_cells(path: Path) -> None:
    """Count the separators of a file that is large enough to hold too many, without holding it."""
    if path.stat().st_size <= limits.LIMITS["table cells"]:
        return
    cells = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            marks = max(chunk.count(mark) for mark in b",;\t|") or len(chunk.split())
            cells += max(marks, chunk.count(b"\n"))
            limits.check("table cells", cells)
