"""Read a stretch of an EEG recording from an array, a table, or an EEG system's own format."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Flags, Floats, in_single_range
from neurosep.errors import InputError
from neurosep.files.arrays.signals import read_signal
from neurosep.files.arrays.stamps import Gap
from neurosep.files.inputs import InputFile, about, require_file
from neurosep.files.recordings import bids, lab_formats, xdf
from neurosep.files.recordings.channels import Channels, pick_channels
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.opened import Opened, Selection, is_trigger_line, line_events
from neurosep.files.recordings.stretch import find_stretch, read_stretch
from neurosep.files.recordings.triggers import Event

_RATES = (16, 100_000)  # in Hz; a rate outside this range must be in the wrong unit
_RATE_TOLERANCE = 0.01  # A headset's clock does not run at quite its nominal rate.


class Recording(NamedTuple):
    """A Recording holds one trial's EEG in memory, with its bad or missing samples filled in."""

    data: Floats  # (channels, samples), float32
    rate: float
    names: list[str] | None
    marked_bad: Flags  # (channels,)
    left_out: Sequence[str] = ()  # the file's other channels, if the choice was automatic
    warnings: Sequence[str] = ()
    marked: Flags | None = None  # (samples,), True where they are bad or missing; None if none are
    start: float = 0.0  # seconds into the file
    is_in_volts: bool = False


class Located(NamedTuple):
    """A Located trial has its channels and its stretch chosen, but its samples are not yet read."""

    selection: Selection
    stretch: range
    rate: float
    names: list[str] | None
    marked_bad: Flags
    left_out: Sequence[str]
    warnings: Sequence[str]
    is_in_volts: bool


def read_recording(
    source: InputFile,
    excerpt: Excerpt,
    sound_seconds: float | None = None,
    wanted: Sequence[str] | None = None,
) -> Recording:
    """Read the channels and the stretch that the excerpt asks for.

    `sound_seconds` is the length of the stretch, unless the excerpt has a duration. `wanted` names
    the channels to take, in that order, if the file has names.
    """
    found = locate(source, excerpt, sound_seconds, wanted)
    channels = len(found.marked_bad)
    with about(source):
        limits.check("numbers in an array", channels * len(found.stretch))
        samples = read_stretch(found.selection, channels, found.stretch, found.rate)
    return Recording(
        data=samples.data,
        rate=found.rate,
        names=found.names,
        marked_bad=found.marked_bad | samples.empty,
        left_out=found.left_out,
        warnings=[*found.warnings, *samples.warnings],
        marked=samples.marked,
        start=found.stretch.start / found.rate,
        is_in_volts=found.is_in_volts,
    )


def locate(
    source: InputFile, excerpt: Excerpt, sound_seconds: float | None, wanted: Sequence[str] | None
) -> Located:
    """Find a trial's channels and samples as `read_recording` does, but do not read them."""
    with about(source):
        opened = _open(source, excerpt)
        picks, warnings = pick_channels(opened.channels, excerpt.channels, wanted)
        selection = opened.select(picks)
        rate = eeg_rate(selection.rate, excerpt.eeg_rate)
        stretch, remarks = find_stretch(selection, rate, excerpt, sound_seconds)
    every = opened.channels.names
    names = every and [every[pick] for pick in picks]
    left_out = []
    if names and not (excerpt.channels or wanted):
        left_out = [name for name in every or [] if name not in names]
        left_out += opened.text_columns
    warnings += [*selection.warnings, *remarks]
    bad = np.isin(picks, opened.bad)
    selection = selection._replace(names=names or ())
    return Located(selection, stretch, rate, names, bad, left_out, warnings, opened.is_in_volts)


def recording_rate(source: InputFile, excerpt: Excerpt) -> float:
    """Return the sampling rate in Hz that the user gave, or else the recording's own."""
    return excerpt.eeg_rate or read_clock(source, excerpt)[0]


def read_clock(source: InputFile, excerpt: Excerpt = Excerpt()) -> tuple[float, Sequence[Gap]]:
    """Return a recording's sampling rate and its gaps."""
    with about(source):
        opened = _open(source, excerpt)
        picks, _ = pick_channels(opened.channels, excerpt.channels, None)
        selection = opened.select(picks)
        return eeg_rate(selection.rate, None), selection.gaps


def _open(source: InputFile, excerpt: Excerpt) -> Opened:
    require_file(source.path)
    if source.path.name.lower().endswith(xdf.SUFFIXES):
        return bids.with_sidecars(xdf.open_xdf(source), source.path)
    if lab_formats.is_lab_format(source):
        return bids.with_sidecars(lab_formats.open_recording(source.path), source.path)
    signal = read_signal(
        source, "the EEG", excerpt.eeg_rate, None if excerpt.channels else "EEG channels"
    )
    rows = signal.rows

    def events(rate: float) -> list[Event]:
        lines = (i for i, name in enumerate(signal.names or []) if is_trigger_line(name))
        return [event for line in lines for event in line_events(rows[line], rate, signal.gaps)]

    def select(picks: list[int]) -> Selection:
        scale = in_single_range(rows[picks, :: 1 + rows.shape[1] // 1000])
        return Selection(
            signal.rate,
            rows.shape[1],
            lambda start, stop: rows[picks, start:stop] * scale,
            events,
            signal.gaps,
            first_time=signal.first_time,
            warnings=signal.warnings,
        )

    channels = Channels(signal.names, len(rows), range(len(rows)))
    return Opened(channels, select, text_columns=signal.text_columns)


def eeg_rate(own: float | None, given: float | None) -> float:
    """Return the file's own sampling rate in Hz, or else the one that the user gave.

    Raise InputError if there is neither, if the two disagree, or if the rate is implausible.
    """
    rate = own or given
    if rate is None:
        raise InputError("The file does not give its sampling rate, so add --eeg-rate.")
    if given and not abs(given - rate) <= _RATE_TOLERANCE * rate:
        raise InputError(
            f"The EEG is sampled at {rate:g} Hz, not {given:g} Hz. Leave out --eeg-rate."
        )
    if not _RATES[0] <= rate <= _RATES[1]:
        raise InputError(
            f"A sampling rate of {rate:g} Hz is not plausible for EEG. Give --eeg-rate in samples "
            "per second."
        )
    return rate
