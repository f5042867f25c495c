"""Read side information from a file, and align it with the mixture by time stamps or flags."""

from typing import NamedTuple

import numpy as np

from neurosep.attention.side import Side, place_side
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import MOST_TRIAL_TIME
from neurosep.files.arrays.signals import read_continuous
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.responses import response_beside

# A first time stamp up to this late is taken as the centre of the first analysis window.
_MOST_FRAMING_SECONDS = 0.25


class SideFile(NamedTuple):
    """A SideFile holds aligned side information, the origin of its rate, and any warnings."""

    side: Side
    rate_from: str
    warnings: list[str]


def read_side(
    source: InputFile, rate: float | None, start: float | None, duration: float | None
) -> SideFile:
    """Read side information and align it with a mixture that lasts `duration` seconds.

    If `duration` is None, the mixture is taken to end where the side information does. `rate` in Hz
    overrides the file's own rate. `start` is the time in the file, in seconds, at which the mixture
    starts.
    """
    signal = read_continuous(source, "the side information", rate)
    warnings = list(signal.warnings)
    first_time = signal.first_time
    known_rate = rate or signal.rate
    rows, response = signal.rows, response_beside(source)
    with about(source):
        if known_rate and start is not None:
            if start < first_time - 2 / known_rate:
                raise InputError(
                    f"The file's time stamps begin at {first_time:g} s, but the sound is "
                    f"said to start earlier, at {start:g} s. Give its start on the file's clock."
                )
            start = max(0.0, start - first_time)
        elif known_rate and first_time < -1 / known_rate:  # The mixture starts at time 0.
            start = -first_time
        elif known_rate and 2 / known_rate < first_time < MOST_TRIAL_TIME:
            if first_time <= _MOST_FRAMING_SECONDS:
                rows = np.pad(rows, [(0, 0), (round(first_time * known_rate), 0)], "edge")
            else:
                warnings.append(
                    f"{source}: The file's time stamps begin at {first_time:g} s. That time is "
                    "taken as the start of the mixture."
                )
        if duration is None:
            if not known_rate:
                raise InputError(
                    "The file does not give the rate of the side information, so add --side-rate."
                )
            duration = max(rows.shape[1] / known_rate - (start or 0), 0)
        side = place_side(rows, duration, known_rate, start, response)
    origin = "--side-rate" if rate else "the file" if signal.rate else "the mixture's length"
    return SideFile(side, origin, warnings)
