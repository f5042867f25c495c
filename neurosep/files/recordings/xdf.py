"""Read XDF files, in which LabRecorder saves LSL streams, through pyxdf."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import true_places
from neurosep.files.arrays.stamps import Gap, fit_timeline
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, listed, parsing
from neurosep.files.recordings.channels import Channels
from neurosep.files.recordings.opened import Opened, Selection, is_trigger_line, line_events
from neurosep.files.recordings.triggers import Event, annotated

SUFFIXES = (".xdf", ".xdfz", ".xdf.gz")

Stream = dict[str, Any]


def open_xdf(source: InputFile) -> Opened:
    """Open the file's EEG stream, or the stream that is named after `::`.

    The markers of all the other streams become the recording's events.
    """
    require_extra("eeg", f"reading {source.path}", "pyxdf")
    status = source.path.stat()
    with parsing("XDF"):
        streams = _load(source.path.resolve(), (status.st_size, status.st_mtime_ns))
        stream = _choose(streams, source.member)
        described = _describe_channels(stream)
    samples = stream["time_series"]
    if not (timeline := fit_timeline(stream["time_stamps"])):
        raise InputError(
            "The EEG stream's time stamps do not rise, so the times of its samples are unknown. "
            "Check the program that sent the stream."
        )
    rate, gaps, stamps = 1 / timeline.period, timeline.gaps, timeline.times
    names = [each.get("label") or f"#{n}" for n, each in enumerate(described, 1)]
    if not any(each.get("label") for each in described):
        names = []

    def events(rate: float) -> list[Event]:
        found = [e for other in streams if other is not stream for e in _markers(other)]
        times = _times_in(stamps, gaps, rate, np.array([event.time for event in found]))
        found = [event._replace(time=float(at)) for event, at in zip(found, times, strict=True)]
        lines = (number for number, name in enumerate(names) if is_trigger_line(name))
        return found + [e for line in lines for e in line_events(samples[:, line], rate, gaps)]

    def select(picks: list[int]) -> Selection:
        def read(start: int, stop: int) -> Floats:
            return samples[start:stop, picks].T.astype(float)

        return Selection(rate, len(samples), read, events, gaps)

    kinds = [each.get("type", "").casefold() for each in described]
    eeg = [n for n, kind in enumerate(kinds) if kind in ("eeg", "") or "eeg" not in kinds]
    return Opened(Channels(names or None, len(described), eeg), select)


@lru_cache(maxsize=1)
def _load(path: Path, version: object) -> list[Stream]:
    """Load all streams, with their time stamps on one clock.

    The result is cached, as a file holds a whole session and the next trial is likely to be in it.
    """
    import pyxdf

    logging.getLogger("pyxdf").setLevel(logging.CRITICAL)
    # pyxdf's own removal of jitter would fit one line across short gaps, and so hide them.
    return list(pyxdf.load_xdf(path, dejitter_timestamps=False)[0])


def _choose(streams: list[Stream], name: str) -> Stream:
    signals = [each for each in streams if _is_signal(each) and len(each["time_stamps"]) > 1]
    if name:
        found = [x for x in signals if name in (_said(x, "name"), str(x["info"]["stream_id"]))]
    else:
        found = [each for each in signals if _said(each, "type").casefold() == "eeg"] or signals
    if len(found) == 1:
        return found[0]
    there = [
        f"{x['info']['stream_id']} ({_said(x, 'name')}, {_said(x, 'channel_count')} channels)"
        for x in signals
    ]
    raise InputError(
        f"The file has {'several' if found else 'no'} matching streams of EEG. Choose one by its "
        "name or its number, as in file::name. The streams with samples are: "
        f"{listed(there) or 'none'}."
    )


def _is_signal(stream: Stream) -> bool:
    return _said(stream, "channel_format") != "string" and float(_said(stream, "nominal_srate")) > 0


def _said(stream: Stream, field: str) -> str:
    return str(next(iter(stream["info"].get(field) or []), None) or "")


def _describe_channels(stream: Stream) -> list[dict[str, str]]:
    node = stream["info"]
    for step in ("desc", "channels"):
        node = (node.get(step) or [None])[0] or {}
    described = [
        {key: str(values[0] or "") for key, values in (channel or {}).items()}
        for channel in node.get("channel", [])
    ]
    count = stream["time_series"].shape[1]
    return (described + [{}] * count)[:count]


def _markers(stream: Stream) -> Iterator[Event]:
    """Yield the events of a marker stream, with its time stamps as their times."""
    if not _is_signal(stream) and _said(stream, "channel_count") == "1":
        for (value,), stamp in zip(stream["time_series"], stream["time_stamps"], strict=True):
            yield annotated(float(stamp), str(value))


def _times_in(stamps: Floats, gaps: list[Gap], rate: float, markers: Floats) -> Floats:
    """Convert the markers' time stamps to seconds from the first sample, by the nearest sample."""
    times = true_places(len(stamps), gaps) / rate
    nearest = np.searchsorted(stamps, markers).clip(0, len(stamps) - 1)
    return times[nearest] + markers - stamps[nearest]
