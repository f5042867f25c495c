"""Read a time series from an array file or a table, with the timing that the file gives."""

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
from neurosep.wording import counted

if TYPE_CHECKING:
    from neurosep.files.tables.numbers import Table

# Up to this many empty rows under a header are spacing. More are likely to be rejected frames.
_MOST_SPACING = 2
# This pattern matches a decimal number at the start of a cell, but not a date.
_FRACTION = re.compile(r"\W*\d*[.,]\d+(?![\d.])")


class Signal(NamedTuple):
    """A Signal holds a time series, and whatever its file says about its rate, names and gaps."""

    rows: Floats  # (rows, frames)
    rate: float | None
    names: list[str] | None = None
    first_time: float = 0.0  # in seconds, by the file's own time axis
    gaps: Sequence[Gap] = ()
    text_columns: Sequence[str] = ()  # the names of the columns that were left out as text
    warnings: Sequence[str] = ()


def has_audio_suffix(source: InputFile) -> bool:
    """Return whether the file's extension is that of an audio format, unless it holds arrays."""
    formats = {*soundfile.available_formats(), "M4A", "MP4", "AIF", "AAC", "OPUS"}
    return not is_archive(source) and source.path.suffix[1:].upper() in formats


def read_signal(
    source: InputFile, what: str, rate: float | None = None, most_rows: str | None = "side rows"
) -> Signal:
    """Read a time series from an array file or a table, taking the longer axis as time.

    Rows that hold only frame numbers or time stamps are removed. `what` names the signal in
    messages, as in "the EEG". `rate` is the rate in Hz that the user gave, which helps to tell the
    unit of the time stamps. `most_rows` is the key in `limits.LIMITS` of the limit on rows.
    """
    with about(source):
        if is_archive(source):
            return _timed(read_array(source, most_rows), what, rate)
        if has_audio_suffix(source):
            raise InputError(
                f"The file is audio, but {what} must be an array or a table of values over time."
            )
        from neurosep.files.tables.numbers import read_table

        return _from_table(read_table(*source, wide=True), what, rate)


def read_continuous(source: InputFile, what: str, rate: float | None = None) -> Signal:
    """Read side information or a stimulus, and fill its gaps by linear interpolation.

    The signal's warnings report every gap that was filled and every column that was left out.
    """
    signal = read_signal(source, what, rate)
    rows = signal.rows
    warnings = list(signal.warnings)
    with about(source):
        limits.check("side rows", len(rows))
        if signal.text_columns:
            warnings.append(f"Columns that hold text were left out: {listed(signal.text_columns)}.")
        if missing := sum(gap.missing or 0 for gap in signal.gaps):
            account = (
                f"The time stamps have {counted(len(signal.gaps), 'gap')}, starting after frame "
                f"{signal.gaps[0].sample}. In all, {counted(missing, 'frame is', 'frames are')} "
                "missing."
            )
            if missing > rows.shape[1]:
                raise InputError(
                    f"{account} That is more than the file holds, so give one continuous stretch."
                )
            rows = clocks.bridged(rows, signal.gaps)
            warnings.append(f"{account} Each gap was filled by linear interpolation.")
    return signal._replace(rows=rows, gaps=(), warnings=[f"{source}: {each}" for each in warnings])


def _from_table(table: "Table", what: str, rate: float | None) -> Signal:
    text = [place for place in table.words if table.is_text(place)]
    for place in table.words.keys() - set(text):
        table.require_numbers(place, "Correct that cell.")
    index = range(table.cells.index_levels)
    unused = {*text, *(place for place in index if not np.ptp(table.numbers[:, place]))}
    used = [place for place in _filled_columns(table.numbers) if place not in unused]
    if len(table.numbers) < len(used):
        return _across(table, text, what, rate)

    for place in text:
        if _FRACTION.match(table.words[place].first):
            table.require_numbers(
                place, "Make the column hold plain numbers, or delete the column."
            )
    names = [table.names[place] for place in used]
    if not used or (len(used) == 1 and _is_clock(table.numbers[:, used[0]], names[0])):
        for place in text[::-1]:
            table.require_numbers(place, f"Give a column of numbers for {what}.")
        raise InputError(f"The table has no column of numbers for {what}. Add a column of values.")
    stored = Stored(table.numbers[:, used], names=names if table.cells.layout.header else None)
    signal = _timed(stored, what, rate, [table.units.get(place, "") for place in used])
    if any(table.names[place] in (signal.names or ()) for place in index):
        raise InputError(
            "The pandas index does not count the frames evenly. Sort or reset the index before "
            "you save the table."
        )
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
    """Read a table in which time runs from left to right.

    The first column may hold the rows' names, or the numbers that pandas gives to the rows.
    """
    names = table.text(0).to_pylist() if 0 in text else None
    index = range(table.cells.index_levels)
    for place in set(text) - {0, *index}:
        table.require_numbers(place, "Correct that cell.")
    filled = [place for place in _filled_columns(table.numbers) if place not in index]
    # An empty column between filled ones is a lost frame, so it is kept.
    values = table.numbers[:, filled[0] : filled[-1] + 1]
    if not names and len(values) > 1 and np.all(np.diff(values[:, 0]) == 1):
        values = values[:, 1:]
    return _timed(Stored(values, names=names), what, rate)


def _filled_columns(numbers: Floats) -> list[int]:
    return np.flatnonzero(~np.isnan(numbers).all(axis=0)).tolist()


def _find_dates(table: "Table", text: list[int]) -> tuple[int, Clock] | None:
    """Return the index and the clock of a column of dates or times of day, if there is one."""
    for place in text:
        seconds = table.elapsed_seconds(place)
        # A column whose values mostly repeat is a label, not a clock.
        if seconds is not None and 2 * len(np.unique(seconds)) > len(seconds):
            clock = clocks.read_clock(seconds, True, unit=1.0)
            return place, _even(clock, f"The times in the column {table.names[place]!r}")
    return None


def _require_every_frame(lines: Ints, empty: Ints) -> None:
    """Raise InputError if the table has empty rows that could be lost frames.

    Without time stamps, an empty row counts as a lost frame unless it is plainly there for spacing.
    """
    above = np.searchsorted(empty, lines)  # the number of empty rows above each frame
    if above[0] <= _MOST_SPACING:
        # There are no empty rows between the frames, or the same number after each frame.
        if len(np.unique(np.diff(above))) <= 1:
            return
        empty = empty[above[0] :]
    run = np.split(empty, np.flatnonzero(np.diff(empty) > 1) + 1)[0]
    place = f"Line {run[0]} has" if len(run) == 1 else f"Lines {run[0]} to {run[-1]} have"
    among = f" ({len(empty)} rows are empty in all)" if len(empty) > len(run) else ""
    raise InputError(
        f"{place} no values{among}. Fill in the empty rows if they are frames, or else delete them."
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
        every.append(
            _even(
                clocks.read_clock(stored.times, True, None, known_rate), "The array's time stamps"
            )
        )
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
    # A column called S or T may be a signal, but one that hardly ever falls is meant as time.
    if is_named and np.mean(np.diff(row) < 0) < 0.1:
        return _even(clock, f"The times in {name!r}")
    return clock


def _even(clock: Clock | None, what: str) -> Clock:
    if clock is None:
        raise InputError(
            f"{what} are not evenly spaced. Resample the signal, or give a single trial."
        )
    return clock


def _is_clock(row: Floats, name: str) -> bool:
    return clocks.is_time_name(name) and clocks.read_clock(row, True) is not None
