"""Sham steering moves the gains as a real session does, whatever this listener attends to."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from neurosep.arrays import Floats
from neurosep.errors import InputError

# These are the standard deviation and the time constant of the log-odds between two talkers, as
# found in replays of ten real listeners' decoded attention.
_SPREAD, _MEMORY_SECONDS = 2.0, 60


class YokedSham(NamedTuple):
    """A yoked sham repeats another session's probabilities, and starts again when they end."""

    times: Floats  # (rows,) in seconds, from 0. Each row holds until the next.
    table: Floats  # (rows, sources) of probabilities

    @classmethod
    def checked(cls, times: ArrayLike, probabilities: ArrayLike) -> Self:
        """Make a sham from a user's arrays, or raise InputError if they are not a time course."""
        times, table = np.asarray(times, float), np.asarray(probabilities, float)
        has_shape = table.ndim == 2 and times.shape == table.shape[:1] and len(times) > 1
        rises = has_shape and times[0] == 0 and np.all(np.diff(times) > 0)
        if not (rises and np.all((table >= 0) & (table <= 1))):
            raise InputError(
                "The sham's time course cannot be used. Give two or more times that rise from 0, "
                "and a row of probabilities for each time."
            )
        return cls(times, table)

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
