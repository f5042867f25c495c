"""Where a recording's time is not continuous, by the marks that labs' programs leave."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.electrodes import channel_key
from neurosep.files.recordings.triggers import Event, annotated

# EEGLAB's cuts, which are -99 among numeric codes, and BrainVision's pauses, may have a length.
MEASURED_CUT = re.compile(r"boundary|-99(\.0)?|New Segment(/.*)?", re.I)
_OTHER_CUT = re.compile(r"(.*/|(BAD|EDGE)[ _])boundary|EDGE", re.I)  # such as MNE's joins
_BAD = re.compile(
    r"(.*/)?bad([\s_/-].*|(?-i:(?<=ad)[A-Z]).*)?", re.I | re.S
)  # MNE's, and BrainVision's Bad Interval
_SKIP = "BAD_ACQ_SKIP"  # MNE has put zeros in place of what was lost


class Note(NamedTuple):
    event: Event
    seconds: float
    channels: tuple[str, ...] = ()  # if it is about only some


class Bad(NamedTuple):
    """A stretch that the user has marked."""

    samples: range  # in true time
    channels: tuple[str, ...] = ()  # if not all of them are bad


class Marks(NamedTuple):
    events: list[Event]  # in true time
    gaps: list[Gap]
    blanks: list[range]  # true samples that are stored, but hold nothing
    bad: list[Bad]


def read_marks(notes: Sequence[Note], rate: float, pauses: Sequence[Gap] = ()) -> Marks:
    """`pauses` are gaps that the notes' own times already count."""
    cuts = []
    gaps = list(pauses)
    for event, seconds, _ in sorted(notes, key=lambda note: note.event.time):
        # Importers give a mark one sample if they do not know its length.
        length = round(seconds * rate) if 1.5 < seconds * rate < math.inf else None
        is_measured = MEASURED_CUT.fullmatch(event.name)
        if is_measured or _OTHER_CUT.fullmatch(event.name) or (event.name == _SKIP and not seconds):
            cut = Gap(math.ceil(event.time * rate - 0.01), length if is_measured else None)
            sample = stored_sample(cut.sample, pauses)
            if not any(pause.missing and abs(pause.sample - sample) <= 1 for pause in pauses):
                cuts.append(cut)
                gaps.append(Gap(sample, cut.missing))
    events = [e._replace(time=true_sample(round(e.time * rate, 3), cuts) / rate) for e, *_ in notes]
    blanks = [
        range(round(event.time * rate), round((event.time + note.seconds) * rate))
        for event, note in zip(events, notes, strict=True)
        if event.name == _SKIP
    ]
    bad = [
        each._replace(samples=true_span(each.samples.start, each.samples.stop, cuts))
        for each in marked_bad(notes, rate)
    ]
    return Marks(events, sorted(gaps, key=lambda gap: gap.sample), blanks, bad)


def note_of_text(time: float, text: str, seconds: float) -> Note:
    """MNE writes an annotation's channel after `@@`, in formats that have no place for it."""
    name, *channels = text.split("@@")
    return Note(annotated(time, name), seconds, tuple(channels))


def is_bad(name: str) -> bool:
    """Say whether an annotation with this name marks a bad stretch."""
    return bool(_BAD.fullmatch(name))


def marked_bad(notes: Sequence[Note], rate: float) -> list[Bad]:
    return [
        Bad(range(round(event.time * rate), round((event.time + seconds) * rate)), channels)
        for event, seconds, channels in notes
        if is_bad(event.name) and 0 < seconds < math.inf
    ]


def blank_out(data: Floats, start: int, bad: Sequence[Bad], names: Sequence[str]) -> None:
    """Set what is bad to NaN, in (channels, samples) that begin at the true sample `start`."""
    keys = list(map(channel_key, names))
    for samples, channels in bad:
        rows = np.isin(keys, list(map(channel_key, channels))) if channels and keys else slice(None)
        data[rows, max(samples.start - start, 0) : max(samples.stop - start, 0)] = np.nan


def true_span(start: int, stop: int, gaps: Sequence[Gap]) -> range:
    """Return the true samples from one stored sample up to another."""
    return range(round(true_sample(start, gaps)), round(true_sample(stop - 1, gaps)) + 1)


def true_sample(sample: float, gaps: Sequence[Gap]) -> float:
    """Where a stored sample would be if the known gaps were filled."""
    return sample + sum(gap.missing or 0 for gap in gaps if 0 < gap.sample <= sample)


def stored_sample(sample: int, gaps: Sequence[Gap]) -> int:
    """The last one that is stored at or before this true sample. The gaps are in order."""
    for gap in gaps:
        if 0 < gap.sample <= sample:
            sample = max(sample - (gap.missing or 0), gap.sample - 1)
    return sample
