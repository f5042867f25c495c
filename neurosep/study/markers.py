"""Interpret an experiment's markers, which set the instruction and the mode of steering."""

import ntpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.study.labels import STEERING_MODES
from neurosep.wording import joined

_TOGETHER_SECONDS = 0.25  # A script sends a block's markers one after another, within this time.


class EventMarker(NamedTuple):
    """An EventMarker holds a marker's text and the time at which the marker was sent."""

    onset: float  # in seconds on the sound's clock, and negative before the sound starts
    value: str


class Condition(NamedTuple):
    """A condition is a mode of steering, together with the instruction to the listener."""

    mode: str
    instructed: int | None = None  # the number of the source to attend to, from 0

    def after(self, value: str, names: Sequence[str]) -> "Condition":
        """Return the condition that holds after this marker, given the sources' names.

        Markers that are meant for other programs change nothing. A marker that names an unknown
        source ends the instruction, so that nothing is scored against the previous source.
        """
        verb, argument = _words(value)
        if verb == "steering" and argument.casefold() in STEERING_MODES:
            return self._replace(mode=argument.casefold())
        if verb == "attend":
            return self._replace(instructed=_source_called(argument, names))
        return self


class Period(NamedTuple):
    """A period is a stretch of a session in which one condition holds."""

    start: float  # in seconds
    stop: float
    mode: str
    instructed: int | None


def periods(
    markers: Iterable[EventMarker], names: Sequence[str], first_mode: str, duration: float
) -> list[Period]:
    """Divide a session of this duration wherever its markers change the condition."""
    starts, conditions = [0.0], [Condition(first_mode)]
    for onset, value in sorted(markers, key=lambda marker: marker.onset):
        condition = conditions[-1].after(value, names)
        if onset >= duration or condition == conditions[-1]:
            continue
        if onset < starts[-1] + _TOGETHER_SECONDS:
            conditions[-1] = condition
        else:
            starts.append(onset)
            conditions.append(condition)
    spans = zip(starts, [*starts[1:], duration], conditions, strict=True)
    return [Period(start, stop, *condition) for start, stop, condition in spans]


def check_marker(value: str, names: Sequence[str], can_decode: bool) -> None:
    """Raise InputError if a marker is meant for neurosep, but cannot be followed."""
    verb, argument = _words(value)
    if verb == "steering" and argument.casefold() not in STEERING_MODES:
        raise InputError(
            f"The marker {value!r} names no mode of steering. Use {joined(STEERING_MODES, 'or')}."
        )
    if (verb, argument.casefold()) == ("steering", "eeg") and not can_decode:
        raise InputError(
            f"The marker {value!r} asks for steering by EEG, but nothing is decoded. Give EEG "
            "with a decoder, or give side information."
        )
    is_ending = argument.casefold() in ("", "none")
    if verb == "attend" and not is_ending and _source_called(argument, names) is None:
        raise InputError(
            f"The marker {value!r} does not name one of the sources. "
            f"Use {joined([*names, 'none'], 'or')}."
        )


def _words(value: str) -> tuple[str, str]:
    verb, argument, *_ = *value.split(maxsplit=1), "", ""
    return verb.casefold(), argument.strip()


def _source_called(name: str, names: Sequence[str]) -> int | None:
    """Find a source by its name, with or without a file's folder and suffix."""
    paths = [each.casefold() for each in (name, *names)]
    files = list(map(ntpath.basename, paths))  # Windows' rules allow both kinds of slash.
    bare = [files[0], *(ntpath.splitext(file)[0] for file in files[1:])]
    for wanted, *spellings in (paths, files, bare):
        if spellings.count(wanted) == 1:
            return spellings.index(wanted)
    return None
