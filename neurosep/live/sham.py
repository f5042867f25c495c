"""Sham steering moves the gains as a real session does, whatever this listener attends to."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neurosep.arrays import Floats

# These are the standard deviation and the time constant of the log-odds between two talkers, as
# found in replays of ten real listeners' decoded attention.
_SPREAD, _MEMORY_SECONDS = 2.0, 60


class YokedSham(NamedTuple):
    """A yoked sham repeats another session's probabilities, and starts again when they end."""

    times: Floats  # (rows,) in seconds, from 0. Each row holds until the next.
    table: Floats  # (rows, sources) of probabilities

    def probabilities(self, time: float, sources: int) -> Floats:
        """Return the (sources,) probabilities at this time, up to a common factor."""
        row = np.searchsorted(self.times, time % self.times[-1], side="right") - 1
        known = self.table[row, :sources] + 1e-6
        return np.pad(known, (0, sources - len(known)), "minimum")


class DrawnSham:
    """A drawn sham lets each source's log-odds wander, as an Ornstein-Uhlenbeck process."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._time = 0.0
        self._log_odds: Floats = np.zeros(0)

    def probabilities(self, time: float, sources: int) -> Floats:
        """Move on to this time, and return the (sources,) probabilities."""
        kept = np.exp((self._time - time) / _MEMORY_SECONDS)
        innovation = _SPREAD * np.sqrt((1 - kept**2) / 2) * self._rng.standard_normal(sources)
        earlier = np.pad(self._log_odds, (0, sources - len(self._log_odds)))
        self._time, self._log_odds = time, kept * earlier + innovation
        return softmax(self._log_odds)
