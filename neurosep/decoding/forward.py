"""Forward models: each channel's temporal response function (TRF) to the sounds.

It is the decoder's ridge regression, turned round: eeg(t) ≈ Σ weights[lag] · sound(t − lag).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.decoding import ridge
from neurosep.decoding.curves import beyond
from neurosep.decoding.folds import guard_frames, parts, plan_folds
from neurosep.decoding.model import Listening
from neurosep.decoding.sketches import Match

RATE = 128.0  # N1 and P2 are some 80 ms apart
LAGS_MS = (-100.0, 500.0)  # a baseline, and the response up to its late waves
BAND = (0.5, 30.0)  # takes out drift and mains hum, and keeps N1 and P2 apart
RIDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


class Forward(NamedTuple):
    weights: Floats  # (roles, channels, lags); NaN for a channel that was never usable
    correlations: Floats  # (channels,), between held-out EEG and its prediction


class Regression:
    """Of all roles together. It keeps only each fold's sums.

    A trial's EEG is centred, and 0 in its unusable channels. Its sounds are (roles, frames).
    """

    def __init__(
        self, trials: Sequence[Listening], lags: range, rate: float, overlaps: Sequence[Match] = ()
    ) -> None:
        heard = ((trial.sounds[:1], trial.eeg.good) for trial in trials)
        plan = plan_folds(heard, guard_frames(lags, rate), None, overlaps)
        self.by_time = plan.by_time
        roles, channels = len(trials[0].sounds), len(trials[0].eeg.data)
        self._shape = len(lags), roles, channels
        self._usable_frames = np.zeros(channels)
        by_fold: dict[int, ridge.Sums] = {}
        for (eeg, sounds), pieces in zip(trials, plan.pieces, strict=True):
            padded = ridge.padded(sounds, range(-lags[-1], 1 - lags[0]))
            for fold, frames in parts(pieces, eeg.good, plan.folds):
                lagged = ridge.lagged(padded[frames.start : frames.stop + len(lags) - 1], len(lags))
                sums = ridge.Sums.of(lagged, eeg.data.T[frames])
                by_fold[fold] = ridge.total([by_fold[fold], sums]) if fold in by_fold else sums
            self._usable_frames += eeg.usable * eeg.good.sum()
        self._folds = [by_fold[fold] for fold in range(plan.folds)]
        self._whole = ridge.total(by_fold.values())  # with the guards between the folds

    def explained(self, ridges: Sequence[float]) -> Floats:
        """(ridges,): the mean share of a channel's held-out variance."""
        return self._held_out(ridge.explained, ridges).mean(axis=1)

    def solve(self, value: float) -> Forward:
        sums = self._whole
        weights = ridge.solve(sums, [value])[0].reshape(self._shape)[::-1]
        # A channel that was 0 in some trials has weights that are smaller by that share.
        shares = self._usable_frames / sums.frames
        weights = np.where(shares > 0, divided(weights, shares), np.nan)
        return Forward(np.moveaxis(weights, 0, -1), self._held_out(ridge.correlations, [value])[0])

    def _held_out(
        self, score: Callable[[ridge.Sums, Floats], Floats], ridges: Sequence[float]
    ) -> Floats:
        """(ridges, channels)"""
        whole = ridge.total(self._folds)
        scores = [score(x, ridge.solve(ridge.without(whole, x), ridges)) for x in self._folds]
        return np.average(scores, axis=0, weights=[fold.frames for fold in self._folds])


def best_ridge(regressions: Sequence[Regression], ridges: Sequence[float] = RIDGES) -> float:
    """One for all, so that their weights compare. A correlation would not mind their scale."""
    tried: dict[float, float] = {}
    new = list(ridges)
    while True:
        scores = np.mean([regression.explained(new) for regression in regressions], axis=0)
        tried |= zip(new, scores, strict=True)
        best = max(tried, key=tried.__getitem__)
        further = beyond(list(tried), list(tried).index(best))
        if not further or tuple(ridges) != RIDGES:
            return best
        new = [further]
