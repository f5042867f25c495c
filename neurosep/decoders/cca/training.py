"""Train a CCA decoder, choosing its settings by cross-validation.

The settings are the band, the shrinkage, the ridge value and the weight of any earlier decoder.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import runs
from neurosep.decoders.cca.canonical import Arrangement, solve
from neurosep.decoders.cca.covariances import Covariances, Lagged
from neurosep.decoders.interface import Search, Trained
from neurosep.decoders.ridge.training import band_label, fitted, search_ridges
from neurosep.decoding.curves import Curve
from neurosep.decoding.folds import Piece, parts
from neurosep.decoding.model import Arrays, Listening, TrainingSet
from neurosep.decoding.preprocessing import BANDS
from neurosep.decoding.ridge import Sums
from neurosep.errors import InputError
from neurosep.threads import in_order

if TYPE_CHECKING:
    from neurosep.decoders.cca import Cca

# CCA weights the frequencies itself, so the band only has to remove an amplifier's drift.
_BANDS = BANDS[:2]
_SHRINKAGES, _USUAL_SHRINKAGE = (0.01, 0.03, 0.1, 0.2, 0.5, 1.0, 3.0, 10.0, 30.0), 0.2
# Listeners differ, so any amount of others' EEG is worth only a few minutes of a listener's own.
_BORROWED_SECONDS, _USUAL_SECONDS = (0.0, 15.0, 50.0, 150.0, 500.0, 1500.0, 5000.0), 150.0
_LATENCY_SECONDS, _SPREAD_SECONDS = 0.12, 0.15  # The response is strongest from N1 to P2.


class _Gathered(NamedTuple):
    """A _Gathered holds the covariances of the EEG, the estimated rows and the features.

    The signals are in that order.
    """

    folds: list[Covariances]
    whole: Covariances  # including the guard frames between the folds
    earlier: Covariances  # the earlier decoder's, scaled to one second; 0 if there is none

    def without_each(self, borrowed: float) -> list[Covariances]:
        """Return the covariances to train on with each fold held out.

        The earlier decoder counts as `borrowed` seconds of EEG in each.
        """
        everything = reduce(Covariances.plus, self.folds).plus(self.earlier, borrowed)
        return [everything.plus(fold, -1) for fold in self.folds]


class _Attempt(NamedTuple):
    method: Cca  # with one band, and one number of borrowed seconds
    gathered: _Gathered
    curve: Curve  # over the shrinkage


def train(method: Cca, data: TrainingSet) -> Trained:
    """Train the decoder, reading the trials once for each band that is tried.

    A later band replaces an earlier one only if its best score is clearly higher.
    """
    channels, lags = len(data.trials[0].eeg.data), method.lag_frames(data.rate)
    limits.check("filter weights (features × lags)", data.matched * len(lags))
    arrangement = Arrangement.of(channels, data.matched, lags)
    given = tuple(data.start["band"].tolist()) if data.start else method.band
    bands = [given] if given else _BANDS
    curves, best = {}, None
    for band in data.track(bands, "training", len(bands)):
        attempt = _cross_validate(replace(method, band=band), data, arrangement)
        curves[band_label(band)] = attempt.curve.values, attempt.curve.means
        if best is None or attempt.curve.beats(best.curve):
            best = attempt
    assert best is not None and best.method.borrowed
    gathered, shrinkage, (borrowed,) = best.gathered, best.curve.chosen, best.method.borrowed
    whole = gathered.whole.plus(gathered.earlier, borrowed)

    trained = _estimator(replace(best.method, shrinkage=(shrinkage,)), gathered, borrowed, data)
    learnt_from = [whole, *gathered.without_each(borrowed)]
    for arrays, covariances in zip(
        [trained.arrays, *trained.fold_arrays], learnt_from, strict=True
    ):
        arrays["filters"] = solve(covariances, arrangement, shrinkage).filters(arrangement)
    trained.arrays["covariances"] = (whole.products / whole.frames).astype(np.float32)
    trained.arrays.update(frames=np.array(whole.frames), band=np.array(best.method.band))
    findings = {**trained.findings, "shrinkage": shrinkage}
    if data.start:
        findings["borrowed_seconds"] = borrowed
    search = Search("shrinkage", shrinkage, curves, "held-out score of all canonical pairs")
    return trained._replace(findings=findings, search=search)


def _estimator(method: Cca, gathered: _Gathered, borrowed: float, data: TrainingSet) -> Trained:
    """Fit the estimate of the sound, by ridge regression on the same covariances.

    The EEG is scaled down at lags far from the brain's response, so that the weights at those lags
    are penalised more.
    """
    channels, lags = len(data.trials[0].eeg.data), method.lag_frames(data.rate)
    scales = 1 / np.hypot(1, (np.array(lags) / data.rate - _LATENCY_SECONDS) / _SPREAD_SECONDS)

    def sums(covariances: Covariances) -> Sums:
        eeg, targets = Lagged(slice(channels), lags), slice(channels, -data.matched)
        return covariances.for_ridge(eeg, targets, scales)

    whole = gathered.whole.plus(gathered.earlier, borrowed)
    lent = [sums(whole.plus(gathered.whole, -1))] if borrowed else []
    search = search_ridges(list(map(sums, gathered.folds)), method.ridge, data.threads, lent)
    trained = fitted(method, search, sums(whole), data.rate)
    for arrays in (trained.arrays, *trained.fold_arrays):
        arrays["weights"] = arrays["weights"] * scales[:, None, None]
    trained.arrays["stiffness"] /= np.mean(scales**2)
    assert trained.pattern is not None
    return trained._replace(pattern=trained.pattern / scales[:, None])


def stored_covariances(arrays: Arrays, lags: int, signals: int) -> Covariances:
    """Return the covariances that a saved decoder was solved from.

    Raise InputError unless they have the shape (lags, signals, signals).
    """
    means, frames = arrays.get("covariances"), float(arrays.get("frames", 0))
    if means is None or means.shape != (lags, signals, signals) or not frames > 0:
        raise InputError(
            "The decoder is damaged, as its covariances do not match its channels. Train it again."
        )
    return Covariances(frames * means.astype(float), frames)


def _cross_validate(method: Cca, data: TrainingSet, arrangement: Arrangement) -> _Attempt:
    """Choose the earlier decoder's weight at the usual shrinkage, and then try each shrinkage."""
    gathered = _gather(method, data, arrangement.reach)
    frames = np.array([fold.frames for fold in gathered.folds])

    def scores(setting: tuple[float, float]) -> list[float]:
        borrowed, shrinkage = setting
        folds = zip(gathered.without_each(borrowed), gathered.folds, strict=True)
        return [
            solve(rest, arrangement, shrinkage).score(fold, arrangement) for rest, fold in folds
        ]

    def tried(settings: Sequence[tuple[float, float]]) -> np.ndarray:
        return np.array(list(in_order(scores, settings, data.threads)))

    borrowed = 0.0
    if data.start:
        most = float(data.start["frames"]) / data.rate
        seconds = method.borrowed or sorted({min(x, round(most)) for x in _BORROWED_SECONDS})
        by_seconds = tried([(each, _USUAL_SHRINKAGE) for each in seconds])
        borrowed = Curve(seconds, by_seconds, frames, _USUAL_SECONDS).chosen
    shrinkages = method.shrinkage or _SHRINKAGES
    by_shrinkage = tried([(borrowed, each) for each in shrinkages])
    curve = Curve(shrinkages, by_shrinkage, frames, _USUAL_SHRINKAGE)
    return _Attempt(replace(method, borrowed=(borrowed,)), gathered, curve)


def _gather(method: Cca, data: TrainingSet, lags: int) -> _Gathered:
    folds = data.plan.folds
    signals = len(data.trials[0].eeg.data) + len(data.trials[0].sounds)
    nothing = Covariances(np.zeros((lags, signals, signals)), 0)

    def of_trial(planned: tuple[Listening, list[Piece]]) -> list[Covariances]:
        """Return the trial's covariances for each fold, and last those of the whole trial."""
        (eeg, sounds), pieces = planned
        both = np.vstack([method.prepare(eeg), sounds])
        stretches = [x for x in parts(pieces, eeg.good, folds) if x[0] < folds]
        stretches += [(folds, frames) for frames in runs(eeg.good)]
        sums = [nothing] * (folds + 1)
        for index, frames in stretches:
            sums[index] = sums[index].plus(Covariances.of(both[:, frames], lags))
        return sums

    totals = [nothing] * (folds + 1)
    trials = zip(data.trials, data.plan.pieces, strict=True)
    for sums in in_order(of_trial, trials, data.threads):
        totals = list(map(Covariances.plus, totals, sums))
    earlier = nothing
    if data.start:
        stored = stored_covariances(data.start, lags, signals)
        earlier = nothing.plus(stored, data.rate / stored.frames)
    return _Gathered(totals[:-1], totals[-1], earlier)
