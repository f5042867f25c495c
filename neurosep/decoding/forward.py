"""Fit forward models, which give each channel's temporal response function (TRF).

A forward model is the decoder's ridge regression in the other direction: eeg(t) ≈ Σ weights[lag] ·
sound(t − lag). Each kind of feature has its own ridge value, which is known as banded ridge
regression. A sound's "role" is whether it was attended or ignored.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, Ints, divided
from neurosep.decoding import ridge
from neurosep.decoding.curves import beyond
from neurosep.decoding.folds import guard_frames, parts, plan_folds
from neurosep.decoding.model import Listening
from neurosep.decoding.sign_hashes import Match

RATE = 128.0  # in Hz; N1 and P2 are about 80 ms apart
LAGS_MS = (-100.0, 500.0)  # a baseline, and the response up to its late waves
BAND = (0.5, 30.0)  # This band removes drift and mains hum, and keeps N1 and P2 apart.
RIDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_LEFT_OUT = 1e12  # This ridge value shrinks a feature's weights to nothing.


class Forward(NamedTuple):
    """A Forward holds fitted response functions, and how well they predict held-out EEG."""

    weights: Floats  # (features, roles, channels, lags); NaN for a channel that was never usable
    correlations: Floats  # (channels,), between held-out EEG and its prediction
    adds: Floats  # (kinds, channels): the fall in correlation if a kind of feature is left out


class Regression:
    """A Regression predicts the EEG from all roles and features together.

    Only the sums of products for each fold are kept. Each trial's EEG must be centred, and 0 in its
    unusable channels. Its sounds are (features, roles, frames). `kinds` numbers each feature's kind
    from 0.
    """

    def __init__(
        self,
        trials: Sequence[Listening],
        kinds: Ints,
        lags: range,
        rate: float,
        overlaps: Sequence[Match] = (),
    ) -> None:
        heard = ((trial.sounds[0, :1], trial.eeg.good) for trial in trials)
        plan = plan_folds(heard, guard_frames(lags, rate), None, overlaps)
        self.by_time, self.kinds = plan.by_time, int(kinds.max()) + 1
        features, roles, _ = trials[0].sounds.shape
        limits.check("filter weights (features × lags)", features * roles * len(lags))
        self._shape = len(lags), features, roles, len(trials[0].eeg.data)
        self._kind_of_weight = np.tile(np.repeat(kinds, roles), len(lags))
        self._usable_frames = np.zeros(self._shape[-1])
        by_fold: dict[int, ridge.Sums] = {}
        for (eeg, sounds), pieces in zip(trials, plan.pieces, strict=True):
            padded = ridge.padded(np.concatenate(sounds), range(-lags[-1], 1 - lags[0]))
            for fold, frames in parts(pieces, eeg.good, plan.folds):
                sums = _sums(padded[frames.start : frames.stop + len(lags) - 1], eeg.data.T[frames])
                by_fold[fold] = ridge.total([by_fold[fold], sums]) if fold in by_fold else sums
            self._usable_frames += eeg.usable * eeg.good.sum()
        self._folds = [by_fold[fold] for fold in range(plan.folds)]
        self._whole = ridge.total(by_fold.values())  # including the guard frames between the folds

    def explained(self, ridges: Floats) -> Floats:
        """Return the share of held-out variance that each setting explains, on average.

        `ridges` is (settings, kinds). The result is (settings,), averaged over the channels.
        """
        return self._held_out(ridge.explained, ridges).mean(axis=1)

    def solve(self, ridges: Floats) -> Forward:
        """Fit to all the frames, with these (kinds,) ridge values."""
        sums = self._whole
        weights = ridge.solve(sums, ridges[None, self._kind_of_weight]).reshape(self._shape)[::-1]
        # A channel that was 0 in some trials has proportionally smaller weights, so scale them up.
        shares = self._usable_frames / sums.frames
        weights = np.where(shares > 0, divided(weights, shares), np.nan)
        settings = np.vstack([ridges, ridges + _LEFT_OUT * np.eye(self.kinds)])
        scores = self._held_out(ridge.correlations, settings)
        adds = scores[0] - scores[1:] if self.kinds > 1 else scores[:1]
        return Forward(np.moveaxis(weights, 0, -1), scores[0], adds)

    def _held_out(self, score: Callable[[ridge.Sums, Floats], Floats], ridges: Floats) -> Floats:
        """Return the (settings, channels) scores of (settings, kinds) ridge values."""
        whole, by_weight = ridge.total(self._folds), ridges[:, self._kind_of_weight]
        scores = [score(x, ridge.solve(ridge.without(whole, x), by_weight)) for x in self._folds]
        return np.average(scores, axis=0, weights=[fold.frames for fold in self._folds])


def _sums(padded: Floats, eeg: Floats) -> ridge.Sums:
    """Return the sums for regressing (frames, channels) EEG on the padded features.

    An explicit lagged matrix is quickest for an envelope in two roles, but is too large for many
    more signals.
    """
    lags, signals = len(padded) - len(eeg) + 1, padded.shape[1]
    if signals <= 2:
        return ridge.Sums.of(ridge.lagged(padded, lags), eeg)
    accumulator = ridge.Accumulator(signals, lags, eeg.shape[1])
    accumulator.add(padded, eeg)
    return accumulator.sums()


def best_ridges(regressions: Sequence[Regression], values: Sequence[float] = RIDGES) -> Floats:
    """Return the best ridge value for each kind of feature, as a (kinds,) array.

    All the regressions share these values, so that their weights can be compared. The best common
    value for all kinds is found first, and then each kind's own value in turn.
    """
    kinds = regressions[0].kinds
    ridges = np.zeros(kinds)
    for changed in np.unique([np.ones(kinds, bool), *np.eye(kinds, dtype=bool)], axis=0)[::-1]:
        tried: dict[float, float] = {}
        new = list(values)
        while new:
            settings = np.where(changed, np.array(new)[:, None], ridges)
            # The score is explained variance, as a correlation would ignore the weights' scale.
            scores = np.mean([each.explained(settings) for each in regressions], axis=0)
            tried |= zip(new, scores, strict=True)
            best = max(tried, key=tried.__getitem__)
            further = beyond(list(tried), list(tried).index(best))
            new = [further] if further and tuple(values) == RIDGES else []
        ridges[changed] = best
    return ridges
