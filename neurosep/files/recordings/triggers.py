"""Events, from annotations and from a trigger line, and the one that a trial starts at."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Ints
from neurosep.errors import InputError
from neurosep.files.inputs import listed

_SETTLING_SECONDS = 0.002  # a port's bits do not all change in the same sample
_LOW_BYTE = 0xFF


class Event(NamedTuple):
    time: float  # in seconds from the first sample, with the known gaps counted
    name: str
    alias: str | None = None  # the line's whole value, where the name is only part of it
    doubt: str | None = None


def annotated(time: float, text: str) -> Event:
    """MATLAB holds EEGLAB's code 21 as a double, which prints as 21.0."""
    number = re.fullmatch(r"(\d+)\.0+", text.strip())
    return Event(time, number[1], text) if number else Event(time, text)


def on_line(line: Ints, rate: float) -> Iterator[tuple[int, Event]]:
    """Each code's first sample and its event, whose time is left at 0.

    The low byte and the rest often have different senders, such as a computer and a button box.
    So a change in one alone is named by that part, and a part that only lets go is no event.
    """
    idle = int(np.bitwise_and.reduce(line))  # inputs that are not wired stay high
    starts, values = _settled(line, max(1, round(_SETTLING_SECONDS * rate)))
    earlier = previous = idle
    for start, value in zip(starts, values, strict=True):
        changed = value ^ previous
        code = value & ~idle
        if not changed & ~_LOW_BYTE:
            code &= _LOW_BYTE
        elif not changed & _LOW_BYTE:
            code &= changed
        is_release = value == earlier and value & previous == value and start > 0
        if code and not is_release:
            doubt = "was already on at the first sample" if start == 0 else None
            yield start, Event(0.0, str(code), str(value), doubt)
        elif value and value == idle:  # in a line that never rests, this is a code as well
            yield start, Event(0.0, "", str(value))
        earlier, previous = previous, value


def find_trigger(
    events: Sequence[Event], trigger: str, occurrence: int | None
) -> tuple[float, list[str]]:
    """Its time, and warnings."""
    events = sorted(events, key=lambda event: event[:2])
    counts = Counter(name for _, name in dict.fromkeys((round(e.time, 6), e.name) for e in events))
    del counts[""]
    known = listed([f"{name!r} ({count}×)" for name, count in counts.items()]) or "none"
    found = [event for event in events if event.name == trigger]
    found = found or [event for event in events if event.alias == trigger]
    if not found:
        typed = _spellings(trigger)[0]
        close = [name for name in counts if typed in _spellings(name)]
        if len(close) != 1:
            fault = "is ambiguous" if close else "does not occur"
            raise InputError(f"the trigger {trigger!r} {fault}; the file's triggers: {known}")
        found = [event for event in events if event.name == close[0]]
    found = list({round(event.time, 6): event for event in found}.values())
    if (occurrence or 1) > len(found) or (occurrence is None and len(found) > 1):
        raise InputError(
            f"the trigger {trigger!r} occurs {len(found)}×; give --occurrence, from 1 to "
            f"{len(found)}; the file's triggers: {known}"
        )
    doubts = [event.doubt for event in found if event.doubt and len(found) > 1]
    warnings = [f"the trigger {trigger!r} {doubt}, and that counts as once" for doubt in doubts]
    return found[(occurrence or 1) - 1].time, warnings


def _settled(line: Ints, most_samples: int) -> tuple[list[int], list[int]]:
    """Where each value starts. The lines of a port do not all switch within one sample."""
    starts = np.flatnonzero(np.diff(line, prepend=line[0] - 1)).tolist()
    values = line[starts].tolist()
    lengths = np.diff(starts, append=len(line)).tolist()
    kept_starts = [starts[0]]
    kept = [values[0]]
    began = None
    for place in range(1, len(values)):
        value = values[place]
        if place + 1 < len(values) and lengths[place] <= most_samples:
            before, after = kept[-1], values[place + 1]
            is_between = not (value ^ before) & ~(after ^ before)
            # Beside a code that is just as brief, it is a code itself.
            beside = [lengths[i] for i in (place - 1, place + 1) if values[i]]
            if value and is_between and max(beside, default=0) > 2 * lengths[place]:
                began = began or starts[place]
                continue
        kept_starts.append(began or starts[place])
        kept.append(value)
        began = None
    return kept_starts, kept


def _spellings(name: str) -> list[str]:
    """BrainVision's `Stimulus/S  1` may also be typed as `S1` or `1`."""
    squeezed = "".join(name.casefold().split())
    short = squeezed.rpartition("/")[2]
    return [squeezed, short, re.sub(r"^[a-z](?=\d+$)", "", short)]
