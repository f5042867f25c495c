"""Signals over time, from an array file or from text, with the rate that the file gives."""

import re
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, as_rows
from neurosep.errors import InputError
from neurosep.files.archives import is_archive, read_array
from neurosep.files.inputs import Source, about
from neurosep.files.tables import read_table

_TIME_NAME = re.compile(r"(t|(frame_?)?times?(_?stamps?)?|s|sec|secs|seconds|ms)([\W_]+\w+\W*)?")
_MILLISECONDS = re.compile(r"(^|[\W_])(ms|msec|milliseconds)\W*$")


class Signal(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float | None
    names: list[str] | None = None
    first_time: float = 0.0  # by the file's own time column


def read_signal(source: Source, what: str) -> Signal:
    """The longer axis is time. Rows that only count frames or seconds are taken out."""
    with about(source):
        if is_archive(source):
            values, rate, names = read_array(source)
        else:
            (values, names), rate = _read_text(source), None
        rows = as_rows(values, what)
        signal = Signal(rows, rate, names if names and len(names) == len(rows) else None)
        return _without_clocks(signal)


def _read_text(source: Source) -> tuple[Floats, list[str] | None]:
    if source.member:
        raise InputError("a text file has no arrays inside it; leave out the ::path")
    table = read_table(source.path, wide=True)
    filled = np.count_nonzero(~np.isnan(table.numbers), axis=0) > 0
    for column in table.words:
        if table.is_text(column):
            filled[column] = False
        else:
            table.require_numbers(column, "mend that cell")
    if not filled.any():
        raise InputError("the table has no column of numbers")
    names = [name for name, keep in zip(table.names, filled, strict=True) if keep]
    values = table.numbers[:, filled]
    if len(values) < len(names):  # time runs across, and pandas numbers the rows down the side
        numbered = len(values) > 1 and np.all(np.diff(values[:, 0]) == 1)
        return values[:, int(numbered) :], None
    return values, names if table.layout.header else None


def _without_clocks(signal: Signal) -> Signal:
    rows, rate, names, first_time = signal
    clocks = []
    for index, row in enumerate(rows if len(rows) > 1 else []):
        name = names[index].lower() if names else ""
        named = bool(_TIME_NAME.fullmatch(name))
        if not (row[-1] > row[0] and _never_falls(row[:100]) and _never_falls(row)):
            continue
        step = float(row[-1] - row[0]) / (len(row) - 1)
        if np.abs(row - np.linspace(row[0], row[-1], len(row))).max() > 0.75 * step:
            if named:
                raise InputError(f"the times in {name!r} are not evenly spaced; resample the file")
            continue
        clocks.append(index)
        if named or step < 1:  # steps of 1 or more, with no name, count frames or samples
            unit = 1e-3 if _MILLISECONDS.search(name) else 1
            rate, first_time = 1 / (step * unit), float(row[0]) * unit
    if not clocks or len(clocks) == len(rows):
        return signal
    names = names and [name for index, name in enumerate(names) if index not in clocks]
    return Signal(np.delete(rows, clocks, axis=0), rate, names, first_time)


def _never_falls(row: Floats) -> bool:
    return bool((row[1:] >= row[:-1]).all())
