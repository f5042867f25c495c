"""Signals over time, from an array file or from text, with what the file says of their time."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile

from neurosep import limits
from neurosep.arrays import Floats, Ints, as_rows
from neurosep.errors import InputError
from neurosep.files.arrays import clocks
from neurosep.files.arrays.archives import Stored, is_archive, read_array
from neurosep.files.arrays.clocks import Clock
from neurosep.files.arrays.stamps import Gap
from neurosep.files.inputs import InputFile, about, listed

if TYPE_CHECKING:
    from neurosep.files.tables.numbers import Table

_MOST_SPACING = 2  # empty rows under a header; more are likelier rejected frames than layout
_FRACTION = re.compile(r"\W*\d*[.,]\d+(?![\d.])")  # at the start of a cell, and unlike a date


class Signal(NamedTuple):
    rows: Floats  # (rows, frames)
    rate: float | None
    names: list[str] | None = None
    first_time: float = 0.0  # in seconds, by the file's own time axis
    gaps: Sequence[Gap] = ()
    text_columns: Sequence[str] = ()  # which are left out
    warnings: Sequence[str] = ()


def has_audio_suffix(source: InputFile) -> bool:
    formats = {*soundfile.available_formats(), "M4A", "MP4", "AIF", "AAC", "OPUS"}
    return not is_archive(source) and source.path.suffix[1:].upper() in formats


def read_signal(
    source: InputFile, what: str, rate: float | None = None, most_rows: str | None = "side rows"
) -> Signal:
    """The longer axis is time. Rows that only count frames or seconds are taken out.

    `rate` is the user's, and tells what unit the time stamps are in. `most_rows` names a limit.
    """
    with about(source):
        if is_archive(source):
            return _timed(read_array(source, most_rows), what, rate)
        if has_audio_suffix(source):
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
    text = [place for place in table.words if table.is_text(place)]
    for place in table.words.keys() - set(text):
        table.require_numbers(place, "mend that cell")
    index = range(table.cells.index_levels)
    unused = {*text, *(place for place in index if not np.ptp(table.numbers[:, place]))}
    used = [place for place in _filled_columns(table.numbers) if place not in unused]
    if len(table.numbers) < len(used):
        return _across(table, text, what, rate)

    for place in text:
        if _FRACTION.match(table.words[place].first):
            table.require_numbers(place, "make the column plain numbers, or delete it")
    names = [table.names[place] for place in used]
    if not used or (len(used) == 1 and _is_clock(table.numbers[:, used[0]], names[0])):
        for place in text[::-1]:
            table.require_numbers(place, f"{what} needs a column of them")
        raise InputError(f"the table has no column of numbers for {what}")
    stored = Stored(table.numbers[:, used], names=names if table.cells.layout.header else None)
    signal = _timed(stored, what, rate, [table.units.get(place, "") for place in used])
    if any(table.names[place] in (signal.names or ()) for place in index):
        raise InputError("pandas' index does not count its frames evenly; sort or reset it")
    has_clock = len(signal.rows) < len(used)
    if signal.rate is None and (dated := _find_dates(table, text)):
        place, clock = dated
        signal = signal._replace(rate=clock.rate, gaps=clock.gaps)
        text.remove(place)
    elif not has_clock:
        _require_every_frame(table.cells.lines, table.cells.empty)
    left_out = [table.names[place] for place in text]
    return signal._replace(text_columns=left_out, warnings=table.cells.warnings)


def _across(table: "Table", text: list[int], what: str, rate: float | None) -> Signal:
    """Time runs across the page. Down the side are the rows' names, or pandas' numbers for them."""
    names = table.text(0).to_pylist() if 0 in text else None
    index = range(table.cells.index_levels)
    for place in set(text) - {0, *index}:
        table.require_numbers(place, "mend that cell")
    filled = [place for place in _filled_columns(table.numbers) if place not in index]
    values = table.numbers[:, filled[0] : filled[-1] + 1]  # an empty one between is a lost frame
    if not names and len(values) > 1 and np.all(np.diff(values[:, 0]) == 1):
        values = values[:, 1:]
    return _timed(Stored(values, names=names), what, rate)


def _filled_columns(numbers: Floats) -> list[int]:
    return np.flatnonzero(~np.isnan(numbers).all(axis=0)).tolist()


def _find_dates(table: "Table", text: list[int]) -> tuple[int, Clock] | None:
    """The column that stamps each frame with a date or a time of day, and its clock."""
    for place in text:
        seconds = table.elapsed_seconds(place)
        if seconds is not None and 2 * len(np.unique(seconds)) > len(seconds):  # else a label
            clock = clocks.read_clock(seconds, True, unit=1.0)
            return place, _even(clock, f"the times in {table.names[place]!r}")
    return None


def _require_every_frame(lines: Ints, empty: Ints) -> None:
    """With no clock to tell, an empty row is a lost frame, unless it is plainly layout."""
    above = np.searchsorted(empty, lines)  # how many are above each frame
    if above[0] <= _MOST_SPACING:
        if len(np.unique(np.diff(above))) <= 1:  # none between the frames, or as many after each
            return
        empty = empty[above[0] :]
    run = np.split(empty, np.flatnonzero(np.diff(empty) > 1) + 1)[0]
    place = f"line {run[0]} has" if len(run) == 1 else f"lines {run[0]} to {run[-1]} have"
    among = f", of {len(empty)} empty rows" if len(empty) > len(run) else ""
    raise InputError(
        f"{place} no values{among}; fill them in if they are frames, or else delete them"
    )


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
