"""A side file, placed on the mixture's time line by its own times or by the flags."""

from typing import NamedTuple

import numpy as np

from neurosep.attention.side import Side, place_side
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import MOST_TRIAL_TIME
from neurosep.files.arrays.signals import read_continuous
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.responses import response_beside

_MOST_FRAMING_SECONDS = 0.25  # a first frame this late is the centre of the first window


class SideFile(NamedTuple):
    side: Side
    rate_from: str
    warnings: list[str]


def read_side(
    source: InputFile, rate: float | None, start: float | None, duration: float | None
) -> SideFile:
    """For a mixture of this many seconds, or with None for one as long as the side."""
    signal = read_continuous(source, "the side", rate)
    warnings = list(signal.warnings)
    first_time = signal.first_time
    known_rate = rate or signal.rate
    rows, response = signal.rows, response_beside(source)
    with about(source):
        if known_rate and start is not None:
            if start < first_time - 2 / known_rate:
                raise InputError(f"its times begin at {first_time:g} s, after --side-start")
            start = max(0.0, start - first_time)
        elif known_rate and first_time < -1 / known_rate:  # the mixture starts at time 0
            start = -first_time
        elif known_rate and 2 / known_rate < first_time < MOST_TRIAL_TIME:
            if first_time <= _MOST_FRAMING_SECONDS:
                rows = np.pad(rows, [(0, 0), (round(first_time * known_rate), 0)], "edge")
            else:
                warnings.append(
                    f"{source}: its times begin at {first_time:g} s, which is taken as the start "
                    "of the mixture"
                )
        if duration is None:
            if not known_rate:
                raise InputError("the file does not give its rate; add --side-rate")
            duration = max(rows.shape[1] / known_rate - (start or 0), 0)
        side = place_side(rows, duration, known_rate, start, response)
    origin = "--side-rate" if rate else "the file" if signal.rate else "the mixture's length"
    return SideFile(side, origin, warnings)
