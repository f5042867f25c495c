"""A recording in any format, while its samples are still on the disk."""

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
    """Some of its channels."""

    rate: float | None
    samples: int
    read: Callable[[int, int], Floats]  # (channels, samples), from one sample up to another
    events: Callable[[float], Iterable[Event]]  # given the rate
    gaps: Sequence[Gap] = ()
    blanks: Sequence[range] = ()  # true samples that are stored, but hold nothing
    first_time: float = 0.0  # in seconds, by the file's own time axis
    epoch_samples: int | None = None  # if it is cut into epochs, which are here end to end
    warnings: Sequence[str] = ()
    bad: Sequence[Bad] = ()
    names: Sequence[str] = ()  # of these channels, if they have any
    file: object = None  # keeps an unpacked copy on the disk for as long as it may be read


class Opened(NamedTuple):
    channels: Channels
    select: Callable[[list[int]], Selection]
    bad: Sequence[int] = ()
    text_columns: Sequence[str] = ()
    is_in_volts: bool = False  # as MNE gives it, whatever the file holds


def is_trigger_line(name: str) -> bool:
    return bool(_TRIGGER_LINE.fullmatch(name))


def line_events(line: np.ndarray, rate: float, gaps: Sequence[Gap]) -> list[Event]:
    codes = np.rint(np.nan_to_num(line.astype(float)).clip(-(2**40), 2**40)).astype(np.int64)
    return [event._replace(time=true_sample(at, gaps) / rate) for at, event in on_line(codes, rate)]
