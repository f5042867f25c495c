"""A stretch of an EEG recording, from an array, a table, or a lab's own format."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Flags, Floats, in_single_range
from neurosep.errors import InputError
from neurosep.files.arrays.signals import read_signal
from neurosep.files.inputs import InputFile, about, listed, require_file
from neurosep.files.recordings import lab_formats
from neurosep.files.recordings.electrodes import channel_key, electrodes
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.opened import Opened, Selection, line_events
from neurosep.files.recordings.stretch import find_stretch, read_stretch
from neurosep.files.recordings.triggers import Event

_RATES = (16, 100_000)
_RATE_TOLERANCE = 0.01  # a headset's clock is not quite at its nominal rate
_TRIGGER_COLUMN = re.compile(r"(marker|trigger|trig|status|stim|event)s?[\s_]*(channel|0|1)?", re.I)


class Recording(NamedTuple):
    data: Floats  # (channels, samples), float32
    rate: float
    names: list[str] | None
    marked_bad: Flags
    left_out: Sequence[str] = ()  # the file's other channels, if the rules chose among them
    warnings: Sequence[str] = ()


def read_recording(
    source: InputFile,
    excerpt: Excerpt,
    sound_seconds: float | None = None,
    wanted: Sequence[str] | None = None,
) -> Recording:
    """`wanted` names the channels to take, in that order, if the file has names."""
    with about(source):
        opened = _open(source, excerpt)
        picks, warnings = _picks(opened, excerpt.channels, wanted)
        limits.check("EEG channels", len(picks))
        selection = opened.select(picks)
        rate = _rate(selection.rate, excerpt.eeg_rate)
        stretch, remarks = find_stretch(selection, rate, excerpt, sound_seconds)
        limits.check("numbers in an array", len(picks) * len(stretch))
        data, bridges = read_stretch(selection, len(picks), stretch, rate)
    names = opened.names and [opened.names[pick] for pick in picks]
    left_out = []
    if names and not (excerpt.channels or wanted):
        left_out = [name for name in opened.names or [] if name not in names]
        left_out += opened.text_columns
    warnings += [*selection.warnings, *remarks, *bridges]
    return Recording(data, rate, names, np.isin(picks, opened.bad), left_out, warnings)


def recording_rate(source: InputFile, excerpt: Excerpt) -> float:
    if excerpt.eeg_rate:
        return excerpt.eeg_rate
    with about(source):
        opened = _open(source, excerpt)
        return _rate(opened.select(_picks(opened, excerpt.channels, None)[0]).rate, None)


def _open(source: InputFile, excerpt: Excerpt) -> Opened:
    require_file(source.path)
    if lab_formats.is_lab_format(source):
        return lab_formats.open_recording(source.path)
    signal = read_signal(
        source, "the EEG", excerpt.eeg_rate, None if excerpt.channels else "EEG channels"
    )
    rows = signal.rows

    def events(rate: float) -> list[Event]:
        lines = (i for i, name in enumerate(signal.names or []) if _TRIGGER_COLUMN.fullmatch(name))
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

    every = list(range(len(rows)))
    return Opened(signal.names, len(rows), every, select, text_columns=signal.text_columns)


def _rate(own: float | None, given: float | None) -> float:
    rate = own or given
    if rate is None:
        raise InputError("the file does not give its sample rate; add --eeg-rate")
    if given and not abs(given - rate) <= _RATE_TOLERANCE * rate:
        raise InputError(f"the file is at {rate:g} Hz, not {given:g}; leave out --eeg-rate")
    if not _RATES[0] <= rate <= _RATES[1]:
        raise InputError(f"{rate:g} Hz is no rate for EEG; give --eeg-rate in samples a second")
    return rate


def _picks(
    opened: Opened, chosen: str | None, wanted: Sequence[str] | None
) -> tuple[list[int], list[str]]:
    """The channels to read, and warnings."""
    names = opened.names
    picks = None
    if chosen:
        items = re.split("[,;]", chosen)
        picks = list(
            dict.fromkeys(pick for item in items for pick in _chosen(item.strip(), opened))
        )
    if wanted and names:
        by_name = {channel_key(names[pick]): pick for pick in picks or range(len(names))}
        if missing := [name for name in wanted if channel_key(name) not in by_name]:
            raise InputError(f"lacks channels that the decoder needs: {listed(missing)}")
        return [by_name[channel_key(name)] for name in wanted], []
    if picks or not names:
        return picks or opened.eeg, []
    picks, are_known = electrodes(names, opened.eeg)
    if not picks:
        raise InputError("has no scalp channels; name those to use with --channels")
    if opened.rates:
        usual = Counter(opened.rates[pick] for pick in picks).most_common(1)[0][0]
        picks = [pick for pick in picks if opened.rates[pick] == usual]
    doubt = (
        f"no electrode is known by its name, so these are taken for EEG: "
        f"{listed([names[pick] for pick in picks])}; --channels says which are"
    )
    return picks, [] if are_known else [doubt]


def _chosen(item: str, opened: Opened) -> Sequence[int]:
    """A name, a number from 1, or a range of numbers."""
    keys = [channel_key(name) for name in opened.names or []]
    if channel_key(item) in keys:
        return [keys.index(channel_key(item))]
    if numbers := re.fullmatch(r"(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?", item):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if 1 <= first <= last <= opened.channels:
            return range(first - 1, last)
    there = listed(opened.names) if opened.names else f"1-{opened.channels}"
    raise InputError(f"has no channel {item!r}; its channels are {there}")
