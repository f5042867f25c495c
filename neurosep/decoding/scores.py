"""How good held-out decoding is: against chance, and at telling attended from ignored."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, standardised

_SHIFTS = np.linspace(0.05, 0.95, 200)  # as shares of a trial


class WindowScore(NamedTuple):
    windows: int
    r_attended: float
    r_ignored: float
    accuracy: float


def shifted_correlations(decoded: Floats, target: Floats) -> Floats:
    """r with no shift, and then at each of the circular shifts that give its chance level."""
    frames = target.shape[1]
    spectrum = fft.rfft(standardised(decoded)) * fft.rfft(standardised(target)).conj()
    by_shift = fft.irfft(spectrum.mean(axis=0), frames) / frames
    return by_shift[np.r_[0, (_SHIFTS * frames).astype(int)]]


def against_chance(shifted: Floats) -> tuple[float, float]:
    """From `shifted_correlations` averaged over trials: r, and what 95% of shifts stay under."""
    return float(shifted[0]), float(np.quantile(shifted[1:], 0.95))


def by_window(decoded: Floats, target: Floats, ignored: Floats, length: int) -> WindowScore | None:
    """Decide in each window of `length` frames. None if the trial is shorter than one."""
    windows = decoded.shape[1] // length
    if not windows:
        return None
    side, *sources = (
        standardised(rows[:, : windows * length].reshape(len(rows), windows, length))
        for rows in (decoded, target, ignored)
    )
    attended, other = (np.mean(side * source, axis=(0, 2)) for source in sources)
    accuracy = np.mean(1 + np.sign(attended - other)) / 2
    return WindowScore(windows, float(attended.mean()), float(other.mean()), float(accuracy))
