"""Check the settings of a live run, and name the sources that the run may have."""

import math
from collections.abc import Sequence
from typing import Literal

from neurosep import limits
from neurosep.errors import InputError, Parameter
from neurosep.live import MOST_TALKERS
from neurosep.study.labels import STEERING_MODES

_LOWEST_RATE = 8000  # in Hz, as on a telephone


def check_sound(rate: int, channels: int, stems: int) -> None:
    """Raise InputError unless `Live` can take this rate and these numbers of channels and stems."""
    limits.check("Hz of sample rate, live", rate)
    limits.check("audio channels, live", channels)
    limits.check("stems", stems)
    if rate < _LOWEST_RATE or channels < 1:
        raise InputError(
            f"Live sound needs a sampling rate of at least {_LOWEST_RATE} Hz, and at least one "
            "channel."
        )
    if stems == 1:
        raise InputError(
            "There is only one stem, which leaves nothing to choose. Give two or more."
        )
    if channels == 1 and not stems:
        raise InputError(
            "Sound with only one channel cannot be separated live. Give its sources with ",
            Parameter("stems", flag="stem"),
            ".",
        )


def check_settings(steering: str, boost: float, latency: float, sources: int | None) -> None:
    """Raise InputError unless `Live` can take these settings. `boost` is in dB, `latency` in ms."""
    if steering not in STEERING_MODES:
        raise InputError(f"steering must be one of {STEERING_MODES}, and not {steering!r}.")
    if not (0 <= boost <= 120 and 2 <= latency <= 60 and sources in (None, 2, 3, 4)):
        raise InputError(
            "A setting is out of range. Give a boost of 0 to 120 dB, a latency of 2 to 60 "
            "ms, and 2 to 4 sources."
        )


def seconds_between_switches(switch_every: float | Literal["never"] | None) -> float | None:
    """Return the mean time between switches, which is infinite for "never" and None if unknown."""
    seconds = math.inf if switch_every == "never" else switch_every
    if isinstance(seconds, str) or not (seconds is None or seconds >= 2):
        raise InputError("switch_every must be at least 2 seconds, or 'never'.")
    return seconds


def possible_sources(stems: Sequence[str], talkers: int | None = None) -> list[str]:
    """Return the stems' names or, without stems, a name for each talker that there may be."""
    numbers = range(1, (talkers or MOST_TALKERS) + 1)
    return list(stems) or [f"source_{number}" for number in numbers]
