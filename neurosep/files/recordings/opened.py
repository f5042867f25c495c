"""Describe an open recording in the same way for every format, before its samples are read."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.channels import Channels
from neurosep.files.recordings.gaps import Bad, true_sample
from neurosep.files.recordings.triggers import Event, on_line

_TRIGGER_LINE = re.compile(r"(marker|trigger|trig|status|stim|event)s?[\s_]*(channel|0|1)?", re.I)


class Selection(NamedTuple):
    """A Selection gives access to the chosen channels of a recording, and to its events."""

    rate: float | None
    samples: int
    read: Callable[[int, int], Floats]  # takes stored samples (start, stop); (channels, samples)
    events: Callable[[float], Iterable[Event]]  # takes the sampling rate in Hz
    gaps: Sequence[Gap] = ()
    blanks: Sequence[range] = ()  # ranges of true samples that the file fills with padding
    first_time: float = 0.0  # the first sample's time in seconds, on the file's own time axis
    epoch_samples: int | None = None  # the length of any epochs, which are counted end to end
    warnings: Sequence[str] = ()
    bad: Sequence[Bad] = ()
    names: Sequence[str] = ()  # of these channels, if they have any
    file: object = None  # keeps an unpacked copy on the disk for as long as it may be read


class Opened(NamedTuple):
    """An Opened recording lists its channels, and `select` chooses some of them by index."""

    channels: Channels
    select: Callable[[list[int]], Selection]
    bad: Sequence[int] = ()
    text_columns: Sequence[str] = ()
    is_in_volts: bool = False  # MNE converts to volts, whatever unit the file has.


def is_trigger_line(name: str) -> bool:
    """Say whether a channel's name, such as "Status" or "Trigger", is that of a trigger channel."""
    return bool(_TRIGGER_LINE.fullmatch(name))


def line_events(line: np.ndarray, rate: float, gaps: Sequence[Gap]) -> list[Event]:
    """Return the events of a (samples,) trigger channel, with times that count the known gaps."""
    codes = np.rint(np.nan_to_num(line.astype(float)).clip(-(2**40), 2**40)).astype(np.int64)
    return [event._replace(time=true_sample(at, gaps) / rate) for at, event in on_line(codes, rate)]
