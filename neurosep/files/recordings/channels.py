"""Choose the channels of a file or a stream, as the user, a decoder or their names dictate."""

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
    """Channels describe all the channels that a file or a stream has."""

    names: list[str] | None
    total: int
    eeg: Sequence[int]  # the indices of the channels that are not declared to be of another type
    rates: Sequence[float] = ()  # each channel's rate in Hz, if the format lets rates differ


def pick_channels(
    channels: Channels, chosen: str | None, wanted: Sequence[str] | None
) -> tuple[list[int], list[str]]:
    """Return the indices of the channels to use, counted from 0, and any warnings.

    `chosen` is the user's list of names, numbers and ranges. `wanted` names a decoder's channels,
    which are then returned in the decoder's order. With neither, the scalp electrodes are taken.
    """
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
    """Match each wanted channel by its name, or else by its site. Pair duplicates in order."""
    found: dict[int, int] = {}  # from an index in `wanted` to an index in `names`
    for key in (channel_key, site_key):
        taken = set(found.values())
        free = _by_key({pick: key(names[pick]) for pick in among if pick not in taken})
        waiting = _by_key({n: key(name) for n, name in enumerate(wanted) if n not in found})
        for name, places in waiting.items():
            picks = free.get(name, [])
            if len(picks) > len(places):
                numbers = listed([str(pick + 1) for pick in picks])
                raise InputError(
                    f"The channels {numbers} could all be the decoder's channel "
                    f"{wanted[places[0]]}. Leave out the wrong ones with ",
                    _CHANNELS,
                    ".",
                )
            found |= zip(places, picks, strict=False)
    if missing := [name for place, name in enumerate(wanted) if place not in found]:
        there = listed([names[pick] for pick in among])
        raise InputError(
            f"The EEG lacks channels that the decoder needs: {listed(missing)}. Its channels are "
            f"{there}. Use a decoder that was trained with these channels."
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
        raise InputError(
            "No channel is recognised as scalp EEG. Name those to use with ", _CHANNELS, "."
        )
    if channels.rates:
        usual = Counter(channels.rates[pick] for pick in picks).most_common(1)[0][0]
        picks = [pick for pick in picks if channels.rates[pick] == usual]
    doubt = Message(
        "No electrode is known by its name, so these channels are taken as EEG: "
        f"{listed([names[pick] for pick in picks])}. If that is wrong, name the EEG channels with ",
        _CHANNELS,
        ".",
    )
    return picks, [] if are_known else [doubt]


def _chosen(item: str, channels: Channels) -> Sequence[int]:
    """Return the indices that one item means. It is a name, a number from 1, or a range."""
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
    raise InputError(f"The EEG has no channel {item!r}. Its channels are {there}.")
