"""Signals over time, from an array file or from text, with what the file says of their time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile

from neurosep import limits
from neurosep.arrays import Floats, as_rows, require_finite
from neurosep.errors import InputError
from neurosep.files.arrays import clocks
from neurosep.files.arrays.archives import Stored, is_archive, read_array
from neurosep.files.arrays.clocks import Clock, Gap
from neurosep.files.inputs import InputFile, about, listed

if TYPE_CHECKING:
    from neurosep.files.tables.numbers import Table

_MOST_SPACING = 5  # empty rows; more are likelier rejected frames than layout


class Signal(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float | None
    names: list[str] | None = None
    first_time: float = 0.0  # in seconds, by the file's own time axis
    gaps: Sequence[Gap] = ()
    text_columns: Sequence[str] = ()  # which are left out
    warnings: Sequence[str] = ()


def read_signal(
    source: InputFile, what: str, rate: float | None = None, most_rows: str | None = "side rows"
) -> Signal:
    """The longer axis is time. Rows that only count frames or seconds are taken out.

    `rate` is the user's, and tells what unit the time stamps are in. `most_rows` names a limit.
    """
    with about(source):
        if is_archive(source):
            return _timed(read_array(source, most_rows), what, rate)
        if source.path.suffix[1:].upper() in {*soundfile.available_formats(), "M4A", "MP4"}:
            raise InputError(f"is audio, but {what} must be an array or a table of values in time")
        from neurosep.files.tables.numbers import read_table

        return _from_table(read_table(*source, wide=True), what, rate)


def read_continuous(source: InputFile, what: str, rate: float | None = None) -> Signal:
    """A side or a stimulus, with its gaps bridged and all that was done to it in its warnings."""
    signal = read_signal(source, what, rate)
    rows = signal.rows
    warnings = list(signal.warnings)
    with about(source):
        limits.check("side rows", len(rows))
        require_finite(rows, what)
        if signal.text_columns:
            warnings.append(f"left out as text: the column(s) {listed(signal.text_columns)}")
        if missing := sum(gap.missing or 0 for gap in signal.gaps):
            account = (
                f"its times have {len(signal.gaps)} gap(s), the first after frame "
                f"{signal.gaps[0].sample}, where {missing} frames are missing"
            )
            if missing > rows.shape[1]:
                raise InputError(f"{account}; give one continuous stretch")
            rows = clocks.bridged(rows, signal.gaps)
            warnings.append(f"{account}; they are bridged by straight lines")
    return signal._replace(rows=rows, gaps=(), warnings=[f"{source}: {each}" for each in warnings])


def _from_table(table: "Table", what: str, rate: float | None) -> Signal:
    is_used = np.count_nonzero(~np.isnan(table.numbers), axis=0) > 0
    text_columns = [column for column in table.words if table.is_text(column)]
    is_used[text_columns] = False
    for column in table.words.keys() - set(text_columns):
        table.require_numbers(column, "mend that cell")
    values = table.numbers[:, is_used]
    names = np.array(table.names)[is_used].tolist()
    if len(values) < len(names):
        return _across(table, values, text_columns, what, rate)

    units = np.array(table.units)[is_used].tolist()
    signal = None
    if names:
        signal = _timed(
            Stored(values, names=names if table.has_header else None), what, rate, units
        )
    if signal is None or (len(signal.rows) == 1 and _is_clock(signal.rows[0], names[-1])):
        for column in text_columns[::-1]:
            table.require_numbers(column, f"{what} needs a column of them")
        raise InputError("the table has no column of numbers" + ", but for its times" * bool(names))
    warnings = list(table.cells.warnings)
    if len(signal.rows) == len(names):  # so there is no clock to check the rows by
        warnings += _skipped_rows(table)
    return signal._replace(text_columns=[table.names[c] for c in text_columns], warnings=warnings)


def _across(
    table: "Table", values: Floats, text_columns: list[int], what: str, rate: float | None
) -> Signal:
    """Time runs across the page. Down the side are the rows' names, or pandas' numbers for them."""
    names = table.cells.columns[0].to_pylist() if 0 in text_columns else None
    for column in text_columns[bool(names) :]:
        table.require_numbers(column, "mend that cell")
    is_filled = ~np.isnan(table.numbers).all(axis=0)
    first, last = np.flatnonzero(is_filled)[[0, -1]]
    values = table.numbers[:, first : last + 1]  # an empty column between them is a missing frame
    is_numbered = not names and len(values) > 1 and np.all(np.diff(values[:, 0]) == 1)
    return _timed(Stored(values[:, int(is_numbered) :], names=names), what, rate)


def _skipped_rows(table: "Table") -> list[str]:
    """Empty rows among the frames may be layout, or frames that were rejected."""
    lines = table.cells.lines
    empty = table.cells.empty[table.cells.empty < lines[-1]]
    is_spaced_evenly = len(set(np.diff(lines))) == 1 and np.sum(empty < lines[0]) <= 1
    if not len(empty) or is_spaced_evenly:
        return []
    run = np.split(empty, np.flatnonzero(np.diff(empty) > 1) + 1)[0]
    place = f"line {run[0]} has" if len(run) == 1 else f"lines {run[0]} to {run[-1]} have"
    account = f"{place} no values" + f", of {len(empty)} empty rows" * (len(empty) > len(run))
    if len(empty) > _MOST_SPACING:
        raise InputError(f"{account}; fill them in if they are frames, or else delete them")
    return [f"{account}; empty rows are skipped, which shifts what follows if they are frames"]


def _timed(stored: Stored, what: str, rate: float | None, units: Sequence[str] = ()) -> Signal:
    rows = as_rows(stored.values, what)
    names = stored.names if stored.names and len(stored.names) == len(rows) else None
    known_rate = stored.rate or rate
    found: dict[int, Clock] = {}
    for index, row in enumerate(rows if len(rows) > 1 else []):
        name = names[index] if names else ""
        unit = clocks.unit_in(units[index]) if units else None
        if clock := _clock_in(row, name, unit, known_rate):
            found[index] = clock
    if len(found) == len(rows) and not (names and all(map(clocks.is_time_name, names[1:]))):
        found = {i: clock for i, clock in found.items() if names and clocks.is_time_name(names[i])}
    every = list(found.values())
    if stored.times is not None:
        every.append(_even(clocks.read_clock(stored.times, True, None, known_rate), "its times"))
    if found and len(found) < len(rows):
        rows = np.delete(rows, list(found), axis=0)
        names = names and [name for index, name in enumerate(names) if index not in found]
    clock = max(every[::-1], key=lambda each: each.rate is not None, default=Clock(None, 0.0, []))
    own_rate = stored.rate or clock.rate
    padding = stored.padding / known_rate if known_rate else 0.0
    return Signal(rows, own_rate, names, clock.first_time or -padding, clock.gaps)


def _clock_in(row: Floats, name: str, unit: float | None, rate: float | None) -> Clock | None:
    is_named = clocks.is_time_name(name)
    start = row[:100]
    if not (row[-1] > row[0] and (is_named or (start[1:] >= start[:-1]).all())):
        return None
    unit = unit or (clocks.unit_in(name) if is_named else None)
    clock = clocks.read_clock(row, is_named, unit, rate)
    # A column called S or T may be a signal. One that hardly ever falls is meant as a clock.
    if is_named and np.mean(np.diff(row) < 0) < 0.1:
        return _even(clock, f"the times in {name!r}")
    return clock


def _even(clock: Clock | None, what: str) -> Clock:
    if clock is None:
        raise InputError(f"{what} are not evenly spaced; resample it, or give one trial")
    return clock


def _is_clock(row: Floats, name: str) -> bool:
    return clocks.is_time_name(name) and clocks.read_clock(row, True) is not None
