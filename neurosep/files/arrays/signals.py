"""Signals over time, from an array file or from text, with the rate that the file gives."""

import re
from typing import NamedTuple

import numpy as np
import soundfile

from neurosep.arrays import Floats, as_rows
from neurosep.errors import InputError
from neurosep.files.arrays.archives import Stored, is_archive, read_array
from neurosep.files.inputs import InputFile, about
from neurosep.files.tables.numbers import Table, read_table

_TIME_NAME = re.compile(r"(t|(frame_?)?times?(_?stamps?)?|s|sec|secs|seconds|ms)([\W_]+\w+\W*)?")
_MILLISECONDS = re.compile(r"(^|[\W_])(ms|msec|milliseconds)\W*$")
_MOST_SPACING = 5  # empty rows; more together are likelier a rejected stretch than layout


class Signal(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float | None
    names: list[str] | None = None
    first_time: float = 0.0  # by the file's own time column


def read_signal(source: InputFile, what: str) -> Signal:
    """The longer axis is time. Rows that only count frames or seconds are taken out."""
    with about(source):
        if is_archive(source):
            return _signal(read_array(source), what)
        if source.path.suffix[1:].upper() in soundfile.available_formats():
            raise InputError(f"is audio, but {what} must be an array or a table of values in time")
        if source.member:
            raise InputError("a text file has no arrays inside it; leave out the ::path")
        table = read_table(source.path, wide=True)
        stored = _numbers(table)
        signal = _signal(stored, what)
        # With time down the page and no clock to check it by, dropped rows would shift the rest.
        if len(table.gap) > _MOST_SPACING and signal.rows.T.shape == stored.values.shape:
            raise InputError(
                f"lines {table.gap[0]} to {table.gap[-1]} have no values; fill them in if they "
                "are frames, or else delete them"
            )
        return signal


def _signal(stored: Stored, what: str) -> Signal:
    rows, names = as_rows(stored.values, what), stored.names
    fitting = names if names and len(names) == len(rows) else None
    return _without_clocks(Signal(rows, stored.rate, fitting))


def _numbers(table: Table) -> Stored:
    filled = np.count_nonzero(~np.isnan(table.numbers), axis=0) > 0
    for column in table.words:
        if table.is_text(column):
            filled[column] = False
        else:
            table.require_numbers(column, "mend that cell")
    if not filled.any():
        raise InputError("the table has no column of numbers")
    names = [name for name, keep in zip(table.names, filled, strict=True) if keep]
    for column, (name, unit) in enumerate(zip(table.names, table.layout.units, strict=False)):
        if _MILLISECONDS.search(unit) and not _MILLISECONDS.search(name.lower()):
            table.numbers[:, column] /= 1000
    values = table.numbers[:, filled]
    if len(values) < len(names):  # time runs across, and pandas numbers the rows down the side
        numbered = len(values) > 1 and np.all(np.diff(values[:, 0]) == 1)
        return Stored(values[:, int(numbered) :])
    return Stored(values, names=names if table.layout.header else None)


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
