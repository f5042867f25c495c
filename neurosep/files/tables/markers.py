"""Read and write tables of event markers, which have the columns `onset` and `value`."""

import math
from collections.abc import Iterable
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.numerals import decimal_marks, is_missing, read_number
from neurosep.files.tables.reading import read_cells
from neurosep.files.tables.writing import as_written, write_csv
from neurosep.study.markers import EventMarker

MARKERS = "markers.csv"
_COLUMNS = ["onset", "value"]


def read_markers(source: InputFile) -> list[EventMarker]:
    """Read the markers in the table's order. Other columns, and rows with no value, are skipped."""
    with about(source):
        table = read_cells(source.path, source.member, required=_COLUMNS)
        keys = list(map(column_key, table.layout.names))
        if repeated := [name for name in _COLUMNS if keys.count(name) > 1]:
            raise InputError(f"Two columns are called {repeated[0]!r}. Rename one of them.")
        onset, value = map(keys.index, _COLUMNS)
        rows = [row for row in table.rows() if not is_missing(row.cells[value])]
        marks = decimal_marks([cells[onset] for _, cells in rows])
        markers = []
        for line, cells in rows:
            seconds = read_number(cells[onset], marks, line, "onset")
            if not math.isfinite(seconds):
                raise InputError(
                    f"Line {line} has {cells[onset]!r} as its onset. Give a number of seconds."
                )
            markers.append(EventMarker(seconds, as_written(cells[value].strip())))
        return markers


def write_markers(path: Path, markers: Iterable[EventMarker]) -> None:
    """Write the markers in the order given."""
    write_csv(path, _COLUMNS, ([f"{onset:.10g}", value] for onset, value in markers))
