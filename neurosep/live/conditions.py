"""Score a live run against the listener's instructions, for each mode of steering."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.live.steering import weights
from neurosep.study.markers import Period

_FOLLOWED_SECONDS = 5  # A switch has been followed once the new source leads for this long.


class SteeringLog(NamedTuple):
    """The log has a row for each change of the steering, which holds until the next row."""

    times: Floats  # (rows,) in seconds, from 0
    applied: Floats  # (rows, sources): the probabilities that the audio path steered by
    decoded: Floats  # (rows, sources): the probabilities decoded from the listener's EEG
    is_steered: Flags  # (rows,)

    def within(self, period: Period) -> tuple[slice, Floats]:
        """Return the rows that overlap this period, and each row's overlap in seconds."""
        first = int(np.searchsorted(self.times, period.start, side="right")) - 1
        rows = slice(first, int(np.searchsorted(self.times, period.stop)))
        return rows, np.diff(np.maximum(self.times[rows], period.start), append=period.stop)


def shares_of_lead(probabilities: Floats) -> Floats:
    """Return (rows, sources) with 1 for each row's likeliest source, shared equally in a tie."""
    leads = np.isclose(probabilities, probabilities.max(axis=1, keepdims=True))
    return leads / leads.sum(axis=1, keepdims=True)


def gains_db(log: SteeringLog, boost: float) -> Floats:
    """Return (rows, sources): by how much each source was raised above the others, in dB."""
    rest = 10 ** (-boost / 20)
    amplitudes = np.where(log.is_steered[:, None], weights(log.applied), 1)
    powers = (rest + (1 - rest) * amplitudes) ** 2
    others = (powers.sum(axis=1, keepdims=True) - powers) / (powers.shape[1] - 1)
    return 10 * np.log10(powers / others)


def score_conditions(
    log: SteeringLog, periods: Sequence[Period], names: Sequence[str], boost: float
) -> dict[str, dict[str, Any]]:
    """Return each mode's scores. A score is None if that mode had nothing to measure it on."""
    leads = {"": shares_of_lead(log.applied), "decoded_": shares_of_lead(log.decoded)}
    gains = gains_db(log, boost)
    switches = list(_switches(periods))
    scores = {}
    for mode in dict.fromkeys(period.mode for period in periods):
        own = [period for period in periods if period.mode == mode]
        told = [period for period in own if period.instructed is not None]
        switched = [period for period in switches if period.mode == mode]
        found: dict[str, Any] = {"seconds": _seconds(own), "instructed_seconds": _seconds(told)}
        for prefix, lead in leads.items():
            found[f"{prefix}accuracy"] = _mean(log, lead, told)
            waits = [_wait(log, lead == 1, period) for period in switched]
            median = float(np.median(waits)) if waits else np.inf
            found[f"{prefix}switch_seconds"] = round(median, 2) if median < np.inf else None
        if not np.ptp(log.decoded, axis=1).any():  # There was no decoder, or no EEG.
            found["decoded_accuracy"] = None
        by_source = {
            name: _mean(log, gains, of_source)
            for number, name in enumerate(names)
            if (of_source := [period for period in told if period.instructed == number])
        }
        found |= {"switches": len(switched), "gain_db": _mean(log, gains, told)}
        scores[mode] = found | {"gain_db_by_source": by_source}
    return scores


def _seconds(periods: Sequence[Period]) -> float:
    return round(sum(period.stop - period.start for period in periods), 3)


def _mean(log: SteeringLog, values: Floats, periods: Sequence[Period]) -> float | None:
    """Average the instructed source's column of (rows, sources) over the time of these periods."""
    total = seconds = 0.0
    for period in periods:
        rows, lengths = log.within(period)
        total += float(lengths @ values[rows, period.instructed])
        seconds += lengths.sum()
    return round(float(total / seconds), 4) if seconds else None


def _switches(periods: Sequence[Period]) -> Iterator[Period]:
    """Yield the periods that begin with an instruction to switch to another source."""
    told = (period for period in periods if period.instructed is not None)
    for number, (_, alike) in enumerate(groupby(told, lambda period: period.instructed)):
        if number:
            yield next(alike)


def _wait(log: SteeringLog, leads: Flags, period: Period) -> float:
    """Return the seconds until the instructed source takes the lead and keeps it, or infinity."""
    rows, lengths = log.within(period)
    ends = np.cumsum(lengths)
    taken = 0.0
    for end, is_leading in zip(ends, leads[rows, period.instructed], strict=True):
        if not is_leading:
            taken = float(end)
        elif end - taken >= _FOLLOWED_SECONDS:
            break
    return taken if taken < ends[-1] else np.inf
