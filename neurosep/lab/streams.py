"""Find streams of the Lab Streaming Layer (LSL), and read their descriptions."""

import time
from collections.abc import Iterator
from typing import Any, Literal

import pylsl

from neurosep.errors import InputError
from neurosep.files.inputs import listed
from neurosep.wording import counted

_SEARCH_SECONDS = 1.5  # LSL needs about a second to hear from every stream.
_SEARCHES = 3  # The search is repeated, as a stream may be starting at the same time.

Role = Literal["eeg", "side", "markers"]


def find_streams() -> list[pylsl.StreamInfo]:
    """Return all the streams on the network, sorted by their descriptions."""
    return sorted(pylsl.resolve_streams(_SEARCH_SECONDS), key=describe_stream)


def describe_stream(info: pylsl.StreamInfo) -> str:
    """Return a line of text with a stream's name, type, channels, rate, host and source_id."""
    rate = f"{info.nominal_srate():g} Hz" if info.nominal_srate() else "no fixed rate"
    parts = [info.type(), counted(info.channel_count(), "channel"), rate, f"on {info.hostname()}"]
    identity = [f"source_id {info.source_id()}"] if info.source_id() else []
    return f"lsl:{info.name()} ({', '.join(filter(None, parts + identity))})"


def find_stream(name: str, role: Role) -> pylsl.StreamInfo:
    """Find a stream by its name, its source_id, or name@host.

    One device may have several streams of one name. The one whose type suits `role` is chosen.
    """

    def is_called(info: pylsl.StreamInfo) -> bool:
        names = info.name(), info.source_id(), f"{info.name()}@{info.hostname()}"
        return name.casefold() in map(str.casefold, names)

    for _ in range(_SEARCHES):
        there = find_streams()
        if found := list(filter(is_called, there)):
            break
    if not found:
        others = listed(list(map(describe_stream, there))) or "none"
        raise InputError(
            "There is no such stream. Check its name, and that it has been started. The streams "
            f"that were found are: {others}."
        )
    found = [info for info in found if info.type().casefold() == role] or found
    if len(found) > 1:
        which = listed(list(map(describe_stream, found)))
        raise InputError(
            f"Several streams match this name: {which}. Choose one by its source_id, or as "
            "NAME@HOST."
        )
    if role == "markers" and found[0].nominal_srate() and not is_text(found[0]):
        raise InputError("This stream carries a signal. Name a stream of markers instead.")
    if role != "markers" and is_text(found[0]):
        raise InputError(
            "This stream carries text, such as markers. Name a stream of EEG or side information "
            "instead."
        )
    return found[0]


def is_text(info: pylsl.StreamInfo) -> bool:
    """Say whether the stream's samples are strings."""
    return bool(info.channel_format() == pylsl.cf_string)


def channel_labels(info: pylsl.StreamInfo) -> list[str] | None:
    """Return the channels' names, or None if no channel has one.

    pylsl's own function is avoided, because it prints a message if some channels have no name.
    """
    labels = [x.child_value("label") or x.child_value("name") for x in _channels(info)]
    return [label or f"#{n}" for n, label in enumerate(labels, 1)] if any(labels) else None


def channel_units(info: pylsl.StreamInfo) -> list[str]:
    """Return each channel's unit as the stream states it, which may be empty."""
    return [channel.child_value("unit").strip() for channel in _channels(info)]


def lsl_ahead() -> float:
    """Return the seconds by which LSL's clock is ahead of `time.perf_counter`."""
    before, lsl, after = time.perf_counter(), pylsl.local_clock(), time.perf_counter()
    return float(lsl - (before + after) / 2)


def _channels(info: pylsl.StreamInfo) -> Iterator[Any]:
    """Yield an XML element for each channel. It is empty if the stream describes too few."""
    channel = info.desc().child("channels").child("channel")
    for _ in range(info.channel_count()):
        yield channel
        channel = channel.next_sibling("channel")
