"""Score held-out decoding against chance, and at telling attended from ignored sounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, centred, standardised

_SHIFTS = np.linspace(0.05, 0.95, 200)  # as shares of a trial's length
# This is the chance level of a cross-validated score, in standard deviations of the shifted scores.
# Two folds that agree by luck raise each other's score, which doubles the variance. Using the 97.5%
# point in place of the 95% point allows for choosing the band and the ridge value.
_CROSS_VALIDATED = np.sqrt(2) * 1.96


class Decisions(NamedTuple):
    """Decisions holds the correlations and the outcome in each window, as (windows,) arrays."""

    r_attended: Floats
    r_ignored: Floats  # of the competing sound that fits best
    correct: Floats  # 1 if right and 0 if wrong, or a fraction in a tie


def shifted_correlations(decoded: Floats, target: Floats) -> Floats:
    """Return the correlation with no shift, and then at each of 200 circular shifts.

    Both signals are (rows, frames). The shifted correlations give the chance level.
    """
    frames = target.shape[1]
    spectrum = fft.rfft(standardised(decoded)) * fft.rfft(standardised(target)).conj()
    by_shift = fft.irfft(spectrum.mean(axis=0), frames) / frames
    return by_shift[np.r_[0, (_SHIFTS * frames).astype(int)]]


def against_chance(
    shifted: Floats,
    cross_validated: bool,
    weights: Sequence[float] | None = None,
    recordings: Sequence[str] | None = None,
) -> tuple[float, float]:
    """Return the trials' mean correlation, and the level that chance stays under 95% of the time.

    `shifted` is (trials, 1 + shifts), from `shifted_correlations`. Each trial takes its shifts in
    its own random order. Otherwise the sounds' autocorrelation, which is large at the shifts of a
    short trial, would add up over the trials. Trials with the same name in `recordings` share an
    order.
    """
    _, own = np.unique(recordings or range(len(shifted)), return_inverse=True)
    orders = np.random.default_rng(0).permuted(
        np.tile(np.arange(len(_SHIFTS)), (len(own), 1)), axis=1
    )
    by_luck = np.average(np.take_along_axis(centred(shifted[:, 1:]), orders[own], 1), 0, weights)
    level = _CROSS_VALIDATED * by_luck.std() if cross_validated else np.quantile(by_luck, 0.95)
    return float(np.average(shifted[:, 0], weights=weights)), float(level)


def as_cross_validated(level: float) -> float:
    """Raise the 95% point of the shifts to the level that a cross-validated score must beat."""
    return float(level * _CROSS_VALIDATED / 1.645)


def mismatch(target: Floats) -> Floats:
    """Return the (rows, frames) stimulus shifted by half a trial, to serve as a competitor.

    This is for trials with no ignored sound. The shift is circular, so every stretch serves once as
    the match and once as the mismatch.
    """
    return np.roll(target, target.shape[1] // 2, axis=1)


def decide(decoded: Floats, target: Floats, rivals: Sequence[Floats], length: int) -> Decisions:
    """Pick the source that correlates best with `decoded`, in each window of `length` frames.

    All signals are (rows, frames), and a last, incomplete window is dropped. The rows are pooled
    into one correlation, in which a row counts for more the more it varies.
    """
    windows = decoded.shape[1] // length
    if not windows:
        return Decisions(*np.zeros((3, 0)))

    def by_window(rows: Floats) -> Floats:
        cut = rows[:, : windows * length].reshape(len(rows), windows, length)
        return standardised(np.hstack(standardised(cut) * cut.std(axis=2, keepdims=True)))

    side = by_window(decoded)
    r = np.array([np.mean(side * by_window(source), axis=1) for source in (target, *rivals)])
    winners = r == r.max(axis=0)
    return Decisions(r[0], r[1:].max(axis=0), winners[0] / winners.sum(axis=0))
