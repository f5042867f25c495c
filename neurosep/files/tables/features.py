"""Combine the feature tables that `cluster` reads, and write their rows with the clusters found."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from neurosep import limits
from neurosep.arrays import Flags, Floats, Ints
from neurosep.errors import InputError, Message, Parameter, each_about
from neurosep.files.inputs import InputFile, about, listed
from neurosep.files.tables.cells import Column, as_numpy, holds_numbers
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.numbers import Table
from neurosep.files.tables.numerals import NOT_AVAILABLE
from neurosep.files.tables.writing import FORMULA_STARTS, inert, write_csv

_ADDED = ["source_file", "row", "cluster", "probability", "log_density", "outlier"]
_ROWS_AT_ONCE = 2**16
_LEAST_WRITTEN = -1e14  # Lower values are clipped, so that they fit in 18 digits.


class Verdicts(NamedTuple):
    """Verdicts holds the result of clustering for every row, as arrays of shape (rows,)."""

    clusters: Ints  # from 0, or -1 for a row with no cluster; the output file counts from 1
    probabilities: Floats
    log_densities: Floats
    is_outlier: Flags


class FeatureTables:
    """FeatureTables presents several tables that have the same columns as one long table.

    Columns are indexed as in the first table, and are matched by name in the others.
    """

    def __init__(self, named: Iterable[tuple[InputFile | str, Table]]) -> None:
        self.sources, self.tables, cells = [], [], 0
        for source, table in named:
            self.sources.append(source)
            self.tables.append(table)
            cells += table.numbers.size
            limits.check("table cells", cells)
        self.names = self.tables[0].names
        self.places = [self._places(table) for table in self.tables]
        self.warnings = [each for t in self.tables for each in each_about(t.path, t.cells.warnings)]
        self.rows = sum(len(table.numbers) for table in self.tables)

    def find(self, name: str) -> int:
        """Return the index of the named column, or raise InputError if there is no such column."""
        place = _place(name, self.names)
        if place is None:
            raise InputError(f"There is no column {name!r}. The columns are {listed(self.names)}.")
        return place

    def column(self, index: int) -> Floats:
        """Return a column's (rows,) values from all the tables, with NaN for missing or text."""
        parts = [table.numbers[:, place] for table, place in self._each(index)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def is_text(self, index: int) -> bool:
        """Return whether a column is text, having at least as many words as numbers overall."""
        words = sum(t.words[place].cells for t, place in self._each(index) if t.is_text(place))
        return words > 0 and words >= int(np.count_nonzero(~np.isnan(self.column(index))))

    def is_index(self, index: int) -> bool:
        """Return whether a column is part of the pandas index in any of the tables."""
        return any(place < table.cells.index_levels for table, place in self._each(index))

    def first_word(self, index: int) -> str:
        """Return the first cell of a column that is neither a number nor missing."""
        return next(t.words[place].first for t, place in self._each(index) if place in t.words)

    def first_cells(self, index: int, count: int) -> list[str]:
        """Return a column's first `count` cells from each table, as text."""
        return [
            cell or ""
            for t, place in self._each(index)
            for cell in t.text(place)[:count].to_pylist()
        ]

    def locate(self, row: int) -> tuple[InputFile | str, int]:
        """Return the file and the line of a row, given its index from 0 across all the tables."""
        for source, table in zip(self.sources, self.tables, strict=True):
            if row < len(table.numbers):
                return source, int(table.cells.lines[row])
            row -= len(table.numbers)
        raise IndexError(row)

    def require_numbers(self, index: int) -> None:
        """Raise InputError if the column has a cell that is neither a number nor missing."""
        for table, place in self._each(index):
            table.require_numbers(
                place,
                Message(
                    "Correct that cell, or leave the column out with ", Parameter("exclude"), "."
                ),
            )

    def classes(self, index: int) -> tuple[list[str], Ints]:
        """Return a label column's sorted class names, and each row's class index or else -1."""
        if not any(_is_named_by_text(table, place) for table, place in self._each(index)):
            values = self.column(index)
            known = np.unique(values[np.isfinite(values)])
            codes = np.where(np.isfinite(values), np.searchsorted(known, values), -1)
            return [f"{value:.15g}" for value in known], codes
        labels = [
            cell.strip() for t, place in self._each(index) for cell in t.text(place).to_pylist()
        ]
        names = sorted(label for label in set(labels) if label.lower() not in NOT_AVAILABLE)
        numbers = {name: number for number, name in enumerate(names)}
        return names, np.array([numbers.get(label, -1) for label in labels])

    def write_clusters(self, path: Path, verdicts: Verdicts) -> None:
        """Write every input row to one CSV file, followed by its origin and its cluster.

        An input column whose name clashes with an added column gains the suffix `_input`.
        """
        names = []
        for name in self.names:
            while name.lower() in _ADDED or name in names:
                name += "_input"
            names.append(name)
        write_csv(path, [*names, *_ADDED], [])
        first = 0
        with path.open("ab") as file:
            for source, table, places in zip(self.sources, self.tables, self.places, strict=True):
                own = slice(first, first + len(table.numbers))
                first = own.stop
                columns = [_inert(table, place) for place in places]
                columns += _verdicts(source, verdicts, own)
                _append(file, pa.table(columns, names=list(map(str, range(len(columns))))))

    def _each(self, index: int) -> Iterator[tuple[Table, int]]:
        return zip(self.tables, (places[index] for places in self.places), strict=True)

    def _places(self, table: Table) -> list[int]:
        if table.names == self.names:
            return list(range(len(self.names)))
        places = [_place(name, table.names) for name in self.names]
        odd = [name for name, place in zip(self.names, places, strict=True) if place is None]
        odd += [name for place, name in enumerate(table.names) if place not in places]
        if odd:
            with about(table.path):
                raise InputError(
                    f"The column {odd[0]!r} is not in both this table and {self.tables[0].path}. "
                    "Tables that are clustered together need the same columns."
                )
        return [place for place in places if place is not None]


def _is_named_by_text(table: Table, place: int) -> bool:
    """Return whether a label column's classes should be named by its text, not by its values.

    A float32 label of 0.1 would otherwise be called 0.100000001490116.
    """
    return place in table.words or table.cells.columns[place].type == pa.float32()


def _verdicts(source: InputFile | str, verdicts: Verdicts, rows: slice) -> list[Column]:
    name = inert(str(source)).encode(errors="backslashreplace").decode()
    clusters = verdicts.clusters[rows]
    unassigned = clusters < 0

    def with_decimals(values: Floats, places: int) -> Column:
        """Round values to `places` decimals, leaving the rows without a cluster empty."""
        whole = np.rint(values.clip(_LEAST_WRITTEN) * 10**places).astype(np.int64)
        return pa.array(whole, mask=unassigned).view(pa.decimal64(18, places))

    return [
        pa.repeat(name, len(clusters)),
        pa.array(np.arange(1, len(clusters) + 1)),
        pa.array(clusters + 1, mask=unassigned),
        with_decimals(verdicts.probabilities[rows], 6),
        with_decimals(verdicts.log_densities[rows], 3),
        pa.array(verdicts.is_outlier[rows]),
    ]


def _inert(table: Table, place: int) -> Column:
    """Escape the cells of a column that look like formulas, calling `inert` only on suspects."""
    if holds_numbers(table.cells.columns[place]):
        return table.cells.columns[place]
    cells = table.text(place)
    is_number = np.isfinite(table.numbers[:, place]) & (not table.units.get(place))
    if is_number.all() or not as_numpy(_may_be_formula(cells.filter(~is_number))).any():
        return cells
    is_suspect = _may_be_formula(cells)
    safe = pa.array(map(inert, cells.filter(is_suspect).to_pylist()), pa.string())
    return pc.replace_with_mask(cells.combine_chunks(), is_suspect.combine_chunks(), safe)


def _may_be_formula(cells: Column) -> Column:
    starts_so = pc.is_in(pc.utf8_slice_codeunits(cells, 0, 1), pa.array(FORMULA_STARTS))
    return pc.and_not(starts_so, pc.match_substring_regex(cells, r"^-\d+\.?\d*$"))


def _append(file: IO[bytes], rows: Any) -> None:
    with ThreadPoolExecutor(2) as pool:
        file.writelines(pool.map(_as_csv, rows.to_batches(_ROWS_AT_ONCE)))


def _as_csv(batch: Any, quoting: str = "none") -> Any:
    """Return a batch of rows as CSV, without quotation marks if no cell needs them.

    PyArrow quotes either all text or none of it, so no quoting is tried first.
    """
    written = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, eol="\r\n", quoting_style=quoting)
    try:
        pyarrow.csv.write_csv(batch, written, options)
    except pa.ArrowInvalid:
        if quoting != "none":
            raise
        return _as_csv(batch, "needed")
    return written.getvalue()


def _place(name: str, names: list[str]) -> int | None:
    """Return the index of a name, or of the only name that differs just in case or spacing."""
    if name in names:
        return names.index(name)
    close = [place for place, other in enumerate(names) if column_key(other) == column_key(name)]
    return close[0] if len(close) == 1 else None
