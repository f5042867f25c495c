"""Make events from annotations and trigger channels, and find the one that starts a trial."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Ints
from neurosep.errors import InputError
from neurosep.files.inputs import listed
from neurosep.wording import counted

_SETTLING_SECONDS = 0.002  # A port's bits do not all change in the same sample.
_LOW_BYTE = 0xFF


class Event(NamedTuple):
    """An Event is a named moment in a recording, from an annotation or a trigger channel."""

    time: float  # in seconds from the first sample, with the known gaps counted
    name: str
    alias: str | None = None  # a second name, such as the whole code if `name` is one part of it
    doubt: str | None = None  # why it may not be a real event, as a phrase for a warning


def annotated(time: float, text: str) -> Event:
    """Return the event for an annotation, and name a code such as "21.0" as "21".

    MATLAB stores EEGLAB's numeric codes as doubles, which print with a decimal point.
    """
    number = re.fullmatch(r"(\d+)\.0+", text.strip())
    return Event(time, number[1], text) if number else Event(time, text)


def on_line(line: Ints, rate: float) -> Iterator[tuple[int, Event]]:
    """Yield the first sample and the event of each code in a (samples,) trigger channel.

    The events' times are left at 0. The low byte and the higher bits often have different senders,
    such as a computer and a button box. So if only one of these parts changes, the event is named
    after that part. A part that only switches off again makes no event.
    """
    idle = int(np.bitwise_and.reduce(line))  # Inputs that are not wired stay high.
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
        elif value and value == idle:  # If the channel never rests, this value is a code too.
            yield start, Event(0.0, "", str(value))
        earlier, previous = previous, value


def find_trigger(
    events: Sequence[Event], trigger: str, occurrence: int | None
) -> tuple[float, list[str]]:
    """Return the time in seconds of a trigger's occurrence, counted from 1, and any warnings.

    Raise InputError unless the trigger and the occurrence identify exactly one event.
    """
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
            raise InputError(f"The trigger {trigger!r} {fault}. The file's triggers are: {known}.")
        found = [event for event in events if event.name == close[0]]
    found = list({round(event.time, 6): event for event in found}.values())
    if (occurrence or 1) > len(found) or (occurrence is None and len(found) > 1):
        raise InputError(
            f"The trigger {trigger!r} occurs {counted(len(found), 'time')}. Give --occurrence, "
            f"from 1 to {len(found)}. The file's triggers are: {known}."
        )
    doubts = [event.doubt for event in found if event.doubt and len(found) > 1]
    warnings = [
        f"The trigger {trigger!r} {doubt}, and that counts as one occurrence." for doubt in doubts
    ]
    return found[(occurrence or 1) - 1].time, warnings


def _settled(line: Ints, most_samples: int) -> tuple[list[int], list[int]]:
    """Return the start of each value of a trigger channel, and the values.

    A port's bits do not all switch within one sample, so brief values in between are dropped.
    """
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
            # If the codes beside this value are just as brief, the value is a real code too.
            beside = [lengths[i] for i in (place - 1, place + 1) if values[i]]
            if value and is_between and max(beside, default=0) > 2 * lengths[place]:
                began = began or starts[place]
                continue
        kept_starts.append(began or starts[place])
        kept.append(value)
        began = None
    return kept_starts, kept


def _spellings(name: str) -> list[str]:
    """Return the ways to type a name. BrainVision's `Stimulus/S  1` may also be `S1` or `1`."""
    squeezed = "".join(name.casefold().split())
    short = squeezed.rpartition("/")[2]
    return [squeezed, short, re.sub(r"^[a-z](?=\d+$)", "", short)]
