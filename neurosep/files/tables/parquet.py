"""Read Parquet files, whose schema gives the name and the type of each column."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import parsing
from neurosep.files.tables.cells import Cells, Column
from neurosep.files.tables.layouts import Row, TableLayout, require_columns


def read_parquet(path: Path, required: Sequence[str]) -> Cells:
    """Read a Parquet file's cells, and check that it has the `required` columns."""
    with parsing("Parquet"):
        return arrow_cells(_read_table(path), required)


def arrow_cells(table: Any, required: Sequence[str] = ()) -> Cells:
    """Return the cells of a PyArrow table, which may have been made from a pandas DataFrame."""
    pandas = table.schema.pandas_metadata or {}
    levels = pandas.get("index_columns", [])
    categories = {x.get("field_name") for x in pandas.get("columns", []) if _is_category(x)}
    index, others = [], []
    for name, stored in zip(table.column_names, table.columns, strict=True):
        column = _as_plain_type(name, stored, name in categories)
        if name in levels:
            index.append(("" if name.startswith("__index_level_") else name, column))
        else:
            others.append((name, column))
    for level in levels:
        if isinstance(level, dict) and level["name"]:  # a range, stored as its start and step
            values = level["start"] + level["step"] * np.arange(table.num_rows)
            index.append((str(level["name"]), pa.chunked_array([values])))
    names = [name for name, _ in index + others]
    require_columns([Row(0, names)], required)
    columns = [column for _, column in index + others]
    layout, lines = TableLayout(names, len(names), names, 1), np.arange(table.num_rows) + 1
    return Cells(layout, columns, lines, lines[:0], has_schema=True, index_levels=len(index))


def _read_table(path: Path) -> Any:
    """Read the file in batches, as a small file may expand to more than memory can hold."""
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        stored = ParquetFile(file)
        limits.check("table cells", stored.metadata.num_rows * stored.metadata.num_columns)
        batches, size = [], 0
        for batch in stored.iter_batches():
            batches.append(batch)
            size += batch.nbytes
            limits.check("MB in a table", size / 1e6)
        return pa.Table.from_batches(batches, stored.schema_arrow)


def _is_category(described: dict[str, Any]) -> bool:
    """Return whether pandas' metadata marks a column as categories or periods.

    Nothing else in the file distinguishes such a column from a column of numbers.
    """
    return described["pandas_type"] == "categorical" or "period" in str(described["numpy_type"])


def _as_plain_type(name: str, column: Column, is_category: bool) -> Column:
    """Convert a column to text labels, unless it holds numbers, dates, times or booleans."""
    kind = column.type
    if pa.types.is_nested(getattr(kind, "storage_type", kind)):
        raise InputError(
            f"The column {name!r} holds lists. Put each element in a column of its own."
        )
    if isinstance(kind, pa.UuidType):
        return pa.chunked_array([pa.array(str(value or "") for value in column.to_pylist())])
    if not is_category and (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        raise InputError(
            f"The column {name!r} holds binary data. Save the table without that column."
        ) from None
