"""What every reader of tables hands over: named columns of typed cells."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosep.arrays import Ints
from neurosep.files.tables.layouts import Row, TableLayout

Column = Any  # a PyArrow chunked array


class Cells(NamedTuple):
    layout: TableLayout
    columns: list[Column]  # one for each of the layout's names
    lines: Ints  # (rows,): each one's number, as a spreadsheet counts them
    empty: Ints  # the lines that were left out as empty, but could be rows without values
    warnings: Sequence[str] = ()
    marks: Collection[str] = ()  # decimal marks, in text that has already become numbers
    has_schema: bool = False  # and so its text is text, even where it looks like a number
    index_levels: int = 0  # how many of the first columns are pandas' index

    def rows(self) -> Iterator[Row]:
        cells = zip(*(as_strings(column).to_pylist() for column in self.columns), strict=True)
        return map(Row, self.lines.tolist(), map(list, cells))


def as_strings(column: Column) -> Column:
    """The cells as they are shown and written."""
    if pa.types.is_duration(column.type):
        column = as_seconds(column)
    strings = column if pa.types.is_string(column.type) else column.cast(pa.string())
    if pa.types.is_temporal(column.type):
        strings = pc.replace_substring_regex(strings, r"\.0+$", "")
    return strings.fill_null("") if strings.null_count else strings


def holds_numbers(column: Column) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def as_seconds(durations: Column) -> Column:
    return pc.divide(durations, pa.scalar(1, pa.duration("s")))


def as_numpy(column: Column) -> np.ndarray:
    return np.asarray(column.to_numpy(zero_copy_only=False))
