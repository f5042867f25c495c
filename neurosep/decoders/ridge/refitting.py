"""Adapting a ridge decoder to one recording, towards targets that the separation proposes."""

import numpy as np

from neurosep.arrays import Floats, standardised
from neurosep.decoding import ridge
from neurosep.errors import InputError

_BLOCKS = 5  # as many as training has folds


class Refitter:
    """The weights move only as far as this recording outweighs the training data.

    Each block of time is decoded with weights that were refitted on the other blocks, or the side
    would echo its own target.
    """

    def __init__(
        self, eeg: Floats, decoded: Floats, lags: range, rate: float, stiffness: float
    ) -> None:
        """`eeg` is prepared (channels, frames), and `decoded` is its (rows, frames) side."""
        if not stiffness > 0:
            raise InputError("the decoder is damaged: its settings are impossible")
        self._eeg, self._decoded = ridge.padded(eeg, lags), decoded
        self._lags, self._rate, self._stiffness = len(lags), rate, stiffness

    def __call__(self, targets: Floats, times: Floats) -> Floats:
        lags, rate = self._lags, self._rate
        # A side that was put in step may start before its EEG does, or end after it.
        ends = int(times[0] * rate), int(times[-1] * rate) + 1
        first, last = np.clip(ends, 0, len(self._eeg) - lags)
        frames = np.arange(first, last + 1)
        x = ridge.lagged(self._eeg[frames[0] : frames[-1] + lags], lags)
        decoded = self._decoded.T[frames]
        wanted = standardised(_interpolated(targets, times, frames / rate)).T
        errors, gram = np.resize(wanted.T, decoded.T.shape).T - decoded, x @ x.T
        for block in filter(len, np.array_split(np.arange(len(x)), _BLOCKS)):
            rest = np.r_[: max(0, block[0] - lags), block[-1] + lags + 1 : len(x)]
            system = gram[np.ix_(rest, rest)] + self._stiffness * np.eye(len(rest))
            decoded[block] += gram[np.ix_(block, rest)] @ np.linalg.solve(system, errors[rest])
        return _interpolated(decoded.T, frames / rate, times)


def _interpolated(rows: Floats, times: Floats, new_times: Floats) -> Floats:
    return np.array([np.interp(new_times, times, row) for row in rows])
