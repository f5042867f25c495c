"""Find a recording's gaps and bad stretches from the annotations that EEG software leaves.

A *stored* sample is counted as it lies in the file. A *true* sample, or true time, also counts the
samples that are missing in gaps of known length, so it stays in step with the sound.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.electrodes import channel_key
from neurosep.files.recordings.triggers import Event, annotated

# EEGLAB's cuts ("boundary", or -99 among numeric codes) and BrainVision's pauses may have a length.
MEASURED_CUT = re.compile(r"boundary|-99(\.0)?|New Segment(/.*)?", re.I)
_OTHER_CUT = re.compile(r"(.*/|(BAD|EDGE)[ _])boundary|EDGE", re.I)  # such as MNE's joins
# This matches MNE's annotations of bad stretches, and BrainVision's Bad Interval.
_BAD = re.compile(r"(.*/)?bad([\s_/-].*|(?-i:(?<=ad)[A-Z]).*)?", re.I | re.S)
_SKIP = "BAD_ACQ_SKIP"  # MNE has put zeros in place of the samples that were lost.


class Note(NamedTuple):
    """A Note is an annotation: an event with a duration in seconds."""

    event: Event
    seconds: float
    channels: tuple[str, ...] = ()  # empty if the annotation applies to all channels


class Bad(NamedTuple):
    """A Bad is a stretch of samples that the user has marked as bad."""

    samples: range  # in true time
    channels: tuple[str, ...] = ()  # empty if all channels are bad


class Marks(NamedTuple):
    """Marks hold the events, gaps and bad stretches that a recording's annotations describe."""

    events: list[Event]  # in true time
    gaps: list[Gap]
    blanks: list[range]  # ranges of true samples that the file fills with padding
    bad: list[Bad]


def read_marks(notes: Sequence[Note], rate: float, pauses: Sequence[Gap] = ()) -> Marks:
    """Sort a recording's annotations into events, gaps, padding and bad stretches.

    `pauses` are further gaps, which the annotations' own times already count.
    """
    cuts = []
    gaps = list(pauses)
    for event, seconds, _ in sorted(notes, key=lambda note: note.event.time):
        # Importers give an annotation a length of one sample if they do not know its length.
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
    """Return the Note for an annotation's text, with any channels that the text names.

    In formats that have no field for an annotation's channel, MNE writes the channel after `@@`.
    """
    name, *channels = text.split("@@")
    return Note(annotated(time, name), seconds, tuple(channels))


def is_bad(name: str) -> bool:
    """Say whether an annotation with this name marks a bad stretch."""
    return bool(_BAD.fullmatch(name))


def marked_bad(notes: Sequence[Note], rate: float) -> list[Bad]:
    """Return the stretches that are annotated as bad, in samples on the annotations' time axis."""
    return [
        Bad(range(round(event.time * rate), round((event.time + seconds) * rate)), channels)
        for event, seconds, channels in notes
        if is_bad(event.name) and 0 < seconds < math.inf
    ]


def blank_out(data: Floats, start: int, bad: Sequence[Bad], names: Sequence[str]) -> None:
    """Set bad stretches to NaN, in (channels, samples) that begin at the true sample `start`."""
    keys = list(map(channel_key, names))
    for samples, channels in bad:
        rows = np.isin(keys, list(map(channel_key, channels))) if channels and keys else slice(None)
        data[rows, max(samples.start - start, 0) : max(samples.stop - start, 0)] = np.nan


def true_span(start: int, stop: int, gaps: Sequence[Gap]) -> range:
    """Convert a range of stored samples, from `start` up to `stop`, to a range of true samples."""
    return range(round(true_sample(start, gaps)), round(true_sample(stop - 1, gaps)) + 1)


def true_sample(sample: float, gaps: Sequence[Gap]) -> float:
    """Return the position that a stored sample would have if the known gaps were filled."""
    return sample + sum(gap.missing or 0 for gap in gaps if 0 < gap.sample <= sample)


def stored_sample(sample: int, gaps: Sequence[Gap]) -> int:
    """Return the last stored sample at or before this true sample. The gaps must be in order."""
    for gap in gaps:
        if 0 < gap.sample <= sample:
            sample = max(sample - (gap.missing or 0), gap.sample - 1)
    return sample
