"""Work out a signal's sampling rate and its gaps from its time stamps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, interpolated
from neurosep.files.arrays.stamps import Gap, fit_timeline

_TIME_NAME = re.compile(
    r"(t|((frame|unix|lsl)[\s_]?)?times?([\s_]?(stamps?|vec|vector|axis|points))?"
    r"|s|secs?|seconds|ms|milliseconds)([\W_]+\w+\W*)?",
    re.IGNORECASE,
)
_UNITS = {  # in seconds
    r"s|secs?|seconds?": 1.0,
    r"ms|msecs?|millis|milliseconds?": 1e-3,
    r"[uµμ]s|[uµμ]secs?|microseconds?": 1e-6,
    r"ns|nanoseconds?": 1e-9,
    r"mins?|minutes?": 60.0,
}
# A start later than this many seconds is a clock's reading, not a time within a trial.
MOST_TRIAL_TIME = 1e5
_SINCE_1970 = (3e8, 4e9)  # seconds
_JITTER_SECONDS = 0.1  # Stamps that are made as packets arrive may jitter this much.


class Clock(NamedTuple):
    """A Clock holds the rate, the start time and the gaps that a row of time stamps shows."""

    rate: float | None  # in Hz, or None if the values only count frames
    first_time: float  # in seconds
    gaps: list[Gap]


def is_time_name(name: str) -> bool:
    """Return whether a column's name, such as `t` or `time (ms)`, marks it as time stamps."""
    return bool(_TIME_NAME.fullmatch(name.strip()))


def unit_in(text: str) -> float | None:
    """Return the length in seconds of the time unit at the end of the text, or None.

    The text is a column's name, or the cell under the name.
    """
    for names, seconds in _UNITS.items():
        if re.search(rf"(^|[\W_])({names})\W*$", text, re.IGNORECASE):
            return seconds
    return None


def read_clock(
    times: Floats, is_named: bool, unit: float | None = None, rate: float | None = None
) -> Clock | None:
    """Fit a Clock to (samples,) time stamps, or return None if they are too uneven.

    `is_named` says whether the file labels the values as time. If it does not, the values must rise
    in strictly even steps, with few gaps. `unit` is the stamps' unit in seconds, and `rate` is the
    rate in Hz, if either is known from elsewhere.
    """
    first = float(times[0])
    elapsed = times.astype(np.float64) - first
    if not (len(times) > 2 and np.isfinite(elapsed).all() and elapsed[-1] > 0):
        return None
    steps = np.diff(elapsed)
    typical = float(np.median(steps))
    unit = unit or _guessed_unit(first, typical or elapsed[-1] / len(steps), is_named, rate)
    found = _fitted(elapsed, steps > 1.75 * typical) if typical > 0 else None
    if found is None and is_named and unit:
        found = _fitted_with_jitter(elapsed * unit, unit)
    if found is None or (not is_named and len(found[1]) > len(steps) // 20):
        return None
    step, gaps = found
    if unit is None:
        return Clock(None, 0.0, gaps)
    rate = 1 / (step * unit)
    # Round the rate if doing so moves the last stamp by less than 0.1 samples.
    is_rounded = abs(rate - round(rate)) * elapsed[-1] * unit < 0.1
    return Clock(round(rate) if is_rounded and rate >= 1 else rate, first * unit, gaps)


def true_places(samples: int, gaps: Sequence[Gap]) -> np.ndarray:
    """Return, as (samples,), the index that each sample would have if none were missing."""
    jumps = np.zeros(samples, np.int64)
    for gap in gaps:
        jumps[gap.sample] += gap.missing or 0
    return np.arange(samples) + np.cumsum(jumps)


def bridged(rows: Floats, gaps: Sequence[Gap]) -> Floats:
    """Return the (rows, samples) signal with each gap filled by linear interpolation."""
    places = true_places(rows.shape[1], gaps)
    return interpolated(rows, np.interp(np.arange(places[-1] + 1), places, np.arange(len(places))))


def _guessed_unit(first: float, step: float, is_named: bool, rate: float | None) -> float | None:
    """Guess the stamps' unit in seconds, or return None if they only count frames or samples."""
    units = (1.0, 1e-3, 1e-6, 1e-9)
    for unit in units:
        if _SINCE_1970[0] < first * unit < _SINCE_1970[1]:
            return unit
    for unit in units if rate and is_named else ():
        if 0.7 < step * unit * (rate or 0) < 1.4:
            return unit
    if step < 1:
        return 1.0
    # No signal has a frame only every few seconds, so a step above 1 is in milliseconds.
    return 1e-3 if is_named and step > 1 else None


def _fitted(elapsed: Floats, is_gap: np.ndarray) -> tuple[float, list[Gap]] | None:
    """Return the step and the gaps, or None unless every stamp is within a step of a line."""
    steps = np.diff(elapsed)
    if is_gap.all() or not (usual := steps[~is_gap].mean()) > 0:
        return None
    if not elapsed[-1] / usual < 2**40:
        return None
    gaps = [Gap(int(i) + 1, round(steps[i] / usual) - 1) for i in np.flatnonzero(is_gap)]
    places = true_places(len(elapsed), gaps)
    step, offset = np.polyfit(places, elapsed, 1)
    if np.abs(elapsed - offset - step * places).max() > 0.75 * step:
        return None
    return float(step), gaps


def _fitted_with_jitter(seconds: Floats, unit: float) -> tuple[float, list[Gap]] | None:
    """Return the step and the gaps for stamps that were made on arrival, or None if none fit.

    The step is in the stamps' original unit, which is `unit` seconds long.
    """
    found = fit_timeline(seconds)
    if found is None or any(gap.missing is None for gap in found.gaps):
        return None
    slack = max(0.75 * found.period, min(_JITTER_SECONDS, 0.02 * seconds[-1]))
    # If a packet's samples share a stamp, all their errors have one sign, so test the range.
    return (found.period / unit, found.gaps) if np.ptp(seconds - found.times) <= 2 * slack else None
