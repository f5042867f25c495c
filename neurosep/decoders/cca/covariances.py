"""Gather the covariances of EEG and features at every lag, from which a decoder is solved.

The covariances can be added up over stretches of time, and so over folds and over listeners.
"""

from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats, centred
from neurosep.decoding.ridge import Sums


class Lagged(NamedTuple):
    """A Lagged selects some of the signals, and the lags in frames at which to take them."""

    signals: slice
    lags: range


class Covariances(NamedTuple):
    """Covariances holds the sums of products of all the signals, at each lag."""

    products: Floats  # (lags, signals, signals): the sums of z(t + lag)·z(t)ᵀ over time
    frames: float

    @classmethod
    def of(cls, signals: Floats, lags: int) -> Self:
        """Return the sums of products over a (signals, frames) stretch, at `lags` lags from 0.

        The signals count as 0 outside the stretch, so every covariance matrix that `between` builds
        is positive semi-definite.
        """
        frames = signals.shape[1]
        z = np.pad(centred(signals).astype(np.float32), [(0, 0), (0, lags)])
        products = [z[:, lag : lag + frames] @ z[:, :frames].T for lag in range(lags)]
        return cls(np.array(products, float), frames)

    def plus(self, other: Self, weight: float = 1.0) -> Self:
        """Return these sums plus `weight` times the other sums. A weight of −1 subtracts."""
        return type(self)(
            self.products + weight * other.products, self.frames + weight * other.frames
        )

    def between(self, first: Lagged, second: Lagged) -> Floats:
        """Return the (lags × signals, lags × signals) sums of products of two lagged sets."""
        behind = self.products[:0:-1, second.signals, first.signals].mT
        by_lag = np.concatenate([behind, self.products[:, first.signals, second.signals]])
        blocks = by_lag[np.subtract.outer(first.lags, second.lags) + len(behind)]
        return blocks.swapaxes(1, 2).reshape(len(first.lags) * by_lag.shape[1], -1)

    def for_ridge(self, eeg: Lagged, targets: slice, scales: Floats) -> Sums:
        """Return the sums for regressing the unlagged targets on the lagged EEG.

        `scales` holds a factor for the EEG at each lag.
        """
        xx, xy = self.between(eeg, eeg), self.between(eeg, Lagged(targets, range(1)))
        by_weight = np.repeat(scales, len(xx) // len(scales))[:, None]
        xx *= by_weight * by_weight.T
        xy *= by_weight
        yy = self.products[0].diagonal()[targets].copy()
        return Sums(max(1, round(self.frames)), np.zeros(len(xx)), np.zeros(len(yy)), xx, xy, yy)
