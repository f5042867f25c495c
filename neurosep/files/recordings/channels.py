"""Which channels to take of a file or a stream: by --channels, for a decoder, or by their names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from neurosep import limits
from neurosep.errors import InputError, Message, Parameter
from neurosep.files.inputs import listed
from neurosep.files.recordings.electrodes import channel_key, electrodes, site_key

_CHANNELS = Parameter("channels")


class Channels(NamedTuple):
    names: list[str] | None
    total: int
    eeg: Sequence[int]  # those that are not said to be something else
    rates: Sequence[float] = ()  # of each, if they can differ


def pick_channels(
    channels: Channels, chosen: str | None, wanted: Sequence[str] | None
) -> tuple[list[int], list[str]]:
    """Their numbers from 0, and warnings. `wanted` are a decoder's, and come in that order."""
    names = channels.names
    warnings: list[str] = []
    items = re.split("[,;]", chosen) if chosen else []
    picks = list(dict.fromkeys(n for item in items for n in _chosen(item.strip(), channels)))
    if wanted and names:
        picks = _by_name(wanted, names, picks or range(len(names)))
    elif names and not picks:
        picks, warnings = _on_the_head(names, channels)
    picks = picks or list(channels.eeg)
    limits.check("EEG channels", len(picks))
    return picks, warnings


def _by_name(wanted: Sequence[str], names: list[str], among: Sequence[int]) -> list[int]:
    """By the same name, or else by the same site. Repeats of a name are paired in order."""
    found: dict[int, int] = {}  # by the place in `wanted`
    for key in (channel_key, site_key):
        taken = set(found.values())
        free = _by_key({pick: key(names[pick]) for pick in among if pick not in taken})
        waiting = _by_key({n: key(name) for n, name in enumerate(wanted) if n not in found})
        for name, places in waiting.items():
            picks = free.get(name, [])
            if len(picks) > len(places):
                numbers = listed([str(pick + 1) for pick in picks])
                raise InputError(
                    f"its channels {numbers} could all be the decoder's {wanted[places[0]]}; "
                    "leave out the wrong ones with ",
                    _CHANNELS,
                )
            found |= zip(places, picks, strict=False)
    if missing := [name for place, name in enumerate(wanted) if place not in found]:
        there = listed([names[pick] for pick in among])
        raise InputError(
            f"lacks channels that the decoder needs: {listed(missing)}; it has {there}"
        )
    return [found[place] for place in range(len(wanted))]


def _by_key(keys: dict[int, str]) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, key in keys.items():
        numbers.setdefault(key, []).append(number)
    return numbers


def _on_the_head(names: list[str], channels: Channels) -> tuple[list[int], list[str]]:
    picks, are_known = electrodes(names, channels.eeg)
    if not picks:
        raise InputError("has no scalp channels; name those to use with ", _CHANNELS)
    if channels.rates:
        usual = Counter(channels.rates[pick] for pick in picks).most_common(1)[0][0]
        picks = [pick for pick in picks if channels.rates[pick] == usual]
    doubt = Message(
        f"no electrode is known by its name, so these are taken for EEG: "
        f"{listed([names[pick] for pick in picks])}; ",
        _CHANNELS,
        " says which are",
    )
    return picks, [] if are_known else [doubt]


def _chosen(item: str, channels: Channels) -> Sequence[int]:
    """A name, a number from 1, or a range of numbers."""
    keys = [channel_key(name) for name in channels.names or []]
    if channel_key(item) in keys:
        return [number for number, key in enumerate(keys) if key == channel_key(item)]
    sites = [n for n, name in enumerate(channels.names or []) if site_key(name) == site_key(item)]
    if sites:
        return sites
    if numbers := re.fullmatch(r"(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?", item):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if 1 <= first <= last <= channels.total:
            return range(first - 1, last)
    there = listed(channels.names) if channels.names else f"1-{channels.total}"
    raise InputError(f"has no channel {item!r}; its channels are {there}")
