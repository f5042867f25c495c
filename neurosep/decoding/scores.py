"""How good held-out decoding is: against chance, and at telling attended from ignored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, centred, standardised

_SHIFTS = np.linspace(0.05, 0.95, 200)  # as shares of a trial
# In deviations of the shifts. Two folds that agree by luck each raise the other's score, which
# doubles the variance. The 97.5% point, and not the 95%, pays for choosing the band and the ridge.
_CROSS_VALIDATED = np.sqrt(2) * 1.96


class Decisions(NamedTuple):
    """Each is (windows,)."""

    r_attended: Floats
    r_ignored: Floats  # of the rival that fits best
    correct: Floats  # 1 or 0, or a share of 1 in a tie


def shifted_correlations(decoded: Floats, target: Floats) -> Floats:
    """r with no shift, and then at each of the circular shifts that give its chance level."""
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
    """Return the trials' mean correlation, and the level that luck stays under 19 times in 20.

    `shifted` is (trials, 1 + shifts), from `shifted_correlations`. Each trial takes its shifts in
    its own order. Otherwise the sounds' autocorrelation, which is large at a short trial's
    shifts, would add up over the trials. Trials with the same name in `recordings` share an order.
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
    """A rival for a stimulus that had none: itself, half a trial later.

    The shift is circular, so every stretch serves once as the match and once as the mismatch.
    """
    return np.roll(target, target.shape[1] // 2, axis=1)


def decide(decoded: Floats, target: Floats, rivals: Sequence[Floats], length: int) -> Decisions:
    """Pick a source in each whole window of `length` frames. Signals are (rows, frames).

    The rows are pooled into one correlation, in which each counts as far as it varies.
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
