"""Recover the true times of samples that were time-stamped when they arrived.

Each stamp is the sample's true time plus a transmission delay, which varies but does not last. When
samples are lost, however, all the following stamps stay late for their position in the recording. A
loss therefore shows as a lasting step in the lower envelope of the stamps.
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
    """A Gap is a place in a recording where samples are missing or the clock was reset."""

    sample: int  # the index of the first sample after the gap
    missing: int | None  # the number of lost samples, or None if the file does not tell


class Timeline(NamedTuple):
    """A Timeline holds the sampling period, the gaps and the sample times that fit some stamps."""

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

    # If a chunk's samples share a stamp, the stamp belongs to the last sample, as in LSL.
    ends = np.flatnonzero(np.r_[np.diff(elapsed) > rough / 4, True])
    if len(ends) < 2:
        return None
    period = _first_period(ends, elapsed[ends])
    if not period > 0:
        return None
    window = max(2, round(_LONGEST_DELAY / period / np.diff(ends).mean()))
    # Each pass finds losses, which give a better period, which in turn reveals more losses.
    for _ in range(_PASSES):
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
    """Return a first estimate of the sampling period, in seconds.

    Jitter spoils estimates over short lags and losses spoil those over long lags, so the lag whose
    estimates agree best is used.
    """
    lags = [lag for lag in _LAGS if lag == 1 or 4 * lag < len(samples)]
    tried = [(elapsed[n:] - elapsed[:-n]) / (samples[n:] - samples[:-n]) for n in lags]
    return float(np.median(min(tried, key=lambda x: np.ptp(np.quantile(x, [0.1, 0.5])))))


def _lasting_steps(late: Floats, window: int) -> Ints:
    """Return the indices from which the stamps stay later than noise in their envelope explains."""
    ahead = minimum_filter1d(late, window, mode="nearest", origin=-(window // 2))
    behind = minimum_filter1d(late, window, mode="nearest", origin=(window - 1) // 2)
    rises = ahead[1:] - behind[:-1]
    # Losses never lower the envelope, so its falls measure the noise.
    least = np.full(len(rises), max(0.5, -2 * np.quantile(rises, 0.01)))
    # A delay near the end has no time to pass, so a step there must be larger.
    least[-window:] += 2 * np.max(late - ahead)
    return np.flatnonzero((np.diff(ahead) > 0.5) & (rises > least)) + 1
