"""Define the named columns of typed cells that every table reader returns."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosep.arrays import Ints
from neurosep.files.tables.layouts import Row, TableLayout

Column = Any  # a PyArrow chunked array


class Cells(NamedTuple):
    """A Cells object holds a table's data as PyArrow columns, with its layout and line numbers."""

    layout: TableLayout
    columns: list[Column]  # one for each of the layout's names
    lines: Ints  # (rows,): the line number of each row, as a spreadsheet counts them
    empty: Ints  # the lines that were left out as empty, but could be rows without values
    warnings: Sequence[str] = ()
    marks: Collection[str] = ()  # the decimal separators of text that was already made numbers
    has_schema: bool = False  # With a schema, text stays text even if it looks like a number.
    index_levels: int = 0  # how many of the first columns are pandas' index

    def rows(self) -> Iterator[Row]:
        """Return the rows in order, each with its line number and its cells as text."""
        cells = zip(*(as_strings(column).to_pylist() for column in self.columns), strict=True)
        return map(Row, self.lines.tolist(), map(list, cells))


def as_strings(column: Column) -> Column:
    """Return a column as the text that is shown and written, with "" for an empty cell."""
    if pa.types.is_duration(column.type):
        column = as_seconds(column)
    strings = column if pa.types.is_string(column.type) else column.cast(pa.string())
    if pa.types.is_temporal(column.type):
        strings = pc.replace_substring_regex(strings, r"\.0+$", "")
    return strings.fill_null("") if strings.null_count else strings


def holds_numbers(column: Column) -> bool:
    """Return whether a column has an integer, floating-point or decimal type."""
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def as_seconds(durations: Column) -> Column:
    """Convert a column of durations to numbers of seconds."""
    return pc.divide(durations, pa.scalar(1, pa.duration("s")))


def as_numpy(column: Column) -> np.ndarray:
    """Return a column as a (rows,) NumPy array, copying it only if necessary."""
    return np.asarray(column.to_numpy(zero_copy_only=False))
