"""The true times of samples whose stamps were given as they arrived.

Such a stamp is the sample's time plus a delay, which varies and soon passes. A loss of samples
makes every later stamp later for good. So a loss is a lasting step in the stamps' lower envelope.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from neurosep.arrays import Floats, Ints

_LONGEST_DELAY = 2.0  # seconds
_RESTART = 0.25  # Stamps that go back by this many seconds are those of a clock that was reset.
_PASSES = 3
_LAGS = (1, 8, 64, 512)  # in stamps, over which the sampling period is first measured


class Gap(NamedTuple):
    sample: int  # the first one after it
    missing: int | None  # samples, if the file says how many


class Timeline(NamedTuple):
    period: float  # seconds between samples
    gaps: list[Gap]
    times: Floats  # (samples,), on the stamps' clock and without their jitter


def fit_timeline(stamps: Floats) -> Timeline | None:
    """Fit one sampling period to (samples,) stamps in seconds. Return None if they do not rise."""
    steps = np.diff(stamps)
    resets = np.flatnonzero(steps < -_RESTART) + 1
    rough = np.clip(steps, -_RESTART, _RESTART).mean() if len(steps) > 1 else 0
    if not rough > 0:
        return None
    set_back = np.cumsum(np.r_[0, np.where(steps < -_RESTART, rough - steps, 0)])
    elapsed = stamps - stamps[0] + set_back

    # Where a chunk's samples share a stamp, it is that of the last one, as in LSL.
    ends = np.flatnonzero(np.r_[np.diff(elapsed) > rough / 4, True])
    if len(ends) < 2:
        return None
    period = _first_period(ends, elapsed[ends])
    if not period > 0:
        return None
    window = max(2, round(_LONGEST_DELAY / period / np.diff(ends).mean()))
    for _ in range(_PASSES):  # The losses that are found give a better period, and that finds more.
        firsts = np.r_[0, _lasting_steps(elapsed[ends] / period - ends, window)]
        # All stretches between losses share one period, and each has its own offset.
        centred = np.concatenate([own - own.mean() for own in np.split(ends, firsts[1:])])
        period = centred @ elapsed[ends] / (centred @ centred) if centred.any() else period
    late = elapsed[ends] / period - ends  # in samples
    offsets = np.array([np.median(own) for own in np.split(late, firsts[1:])])
    lost = np.rint(offsets - offsets[0]).clip(0)
    lost = np.minimum.accumulate(lost[::-1])[::-1]
    starts = ends[firsts[1:] - 1] + 1
    gaps = [Gap(int(at), int(n)) for at, n in zip(starts, np.diff(lost), strict=True) if n]

    places = np.arange(len(stamps)) + np.repeat(lost, np.diff(np.r_[0, starts, len(stamps)]))
    times = stamps[0] + period * (offsets[0] + places) - set_back
    gaps = sorted(gaps + [Gap(int(at), None) for at in resets], key=lambda gap: gap.sample)
    return Timeline(float(period), gaps, times)


def _first_period(samples: Ints, elapsed: Floats) -> float:
    """Jitter spoils short spans and losses spoil long ones, so take the span that agrees best."""
    lags = [lag for lag in _LAGS if lag == 1 or 4 * lag < len(samples)]
    tried = [(elapsed[n:] - elapsed[:-n]) / (samples[n:] - samples[:-n]) for n in lags]
    return float(np.median(min(tried, key=lambda x: np.ptp(np.quantile(x, [0.1, 0.5])))))


def _lasting_steps(late: Floats, window: int) -> Ints:
    """Return the places from which the stamps stay later, by more than their envelope wavers."""
    ahead = minimum_filter1d(late, window, mode="nearest", origin=-(window // 2))
    behind = minimum_filter1d(late, window, mode="nearest", origin=(window - 1) // 2)
    rises = ahead[1:] - behind[:-1]
    least = np.full(len(rises), max(0.5, -2 * np.quantile(rises, 0.01)))  # Losses never lower it.
    least[-window:] += 2 * np.max(late - ahead)  # The last delays have no time to pass.
    return np.flatnonzero((np.diff(ahead) > 0.5) & (rises > least)) + 1
