"""Train a ridge decoder, choosing its band and ridge value by cross-validation.

Only one covariance matrix is kept for each fold.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.decoders.interface import Search, Trained
from neurosep.decoding import ridge
from neurosep.decoding.curves import Curve, beyond
from neurosep.decoding.folds import Piece, parts
from neurosep.decoding.model import Arrays, Listening, TrainingSet
from neurosep.decoding.preprocessing import BANDS
from neurosep.errors import InputError
from neurosep.threads import in_order

if TYPE_CHECKING:
    from neurosep.decoders.ridge import Ridge

# If the best ridge value is at either end of this grid, the search continues beyond that end.
RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


class RidgeSearch(NamedTuple):
    """A RidgeSearch holds the ridge values that were tried, with their scores and weights."""

    curve: Curve
    weights: Floats  # (folds, ridges, lags × channels, rows)


def train(method: Ridge, data: TrainingSet) -> Trained:
    """Train the decoder, reading the trials once for each band that is tried.

    A later band replaces an earlier one only if its best correlation is clearly higher.
    """
    bands = [method.band] if method.band or not method.preprocess else BANDS
    curves, best = {}, None
    for band in data.track(bands, "training", len(bands)):
        *folds, guards = _accumulate(replace(method, band=band), data)
        search = search_ridges(folds, method.ridge, data.threads)
        curves[band_label(band)] = search.curve.values, search.curve.means
        if best is None or search.curve.beats(best[1].curve):
            best = replace(method, band=band), search, ridge.total([*folds, guards])
        del folds, guards  # Each of them is as large as the covariance matrix.
    assert best is not None
    trained = fitted(*best, data.rate)
    return trained._replace(search=Search("ridge value", best[1].curve.chosen, curves))


def band_label(band: Sequence[float] | None) -> str:
    """Return the band as text for a plot's legend, such as `1–8 Hz` or `unfiltered`."""
    return "{:g}–{:g} Hz".format(*band) if band else "unfiltered"


def fitted(method: Ridge, search: RidgeSearch, sums: ridge.Sums, rate: float) -> Trained:
    """Fit the weights to the `sums` over all frames, at the ridge value that the search chose."""
    chosen = search.curve.chosen
    weights, covariance = ridge.solve(sums, [chosen])[0], sums.centred()[0]
    shape = len(method.lag_frames(rate)), -1, weights.shape[1]
    # This is the weights' mean precision, which grows with the training data.
    stiffness = (1 + chosen) * covariance.diagonal().mean()
    return Trained(
        method=replace(method, ridge=(chosen,)),
        arrays={"weights": weights.reshape(shape), "stiffness": np.array(stiffness)},
        fold_arrays=[
            {"weights": each.reshape(shape)} for each in search.weights[:, search.curve.choice()]
        ],
        findings={"ridge": chosen, "band": method.band and list(method.band)},
        pattern=(covariance @ weights.sum(axis=1)).reshape(shape[0], -1) / sums.frames,
    )


def fit_folds(method: Ridge, data: TrainingSet) -> list[Arrays]:
    """Return the weights that are fitted with each fold held out, at the first ridge value."""
    assert method.ridge
    weights = fold_weights(_accumulate(method, data)[:-1], method.ridge, data.threads)[:, 0]
    shape = len(method.lag_frames(data.rate)), -1, weights.shape[2]
    return [{"weights": each.reshape(shape)} for each in weights]


def search_ridges(
    folds: Sequence[ridge.Sums],
    given: Sequence[float] | None,
    threads: int,
    borrowed: Sequence[ridge.Sums] = (),
) -> RidgeSearch:
    """Cross-validate the `given` ridge values, or else a grid that is extended as needed.

    The `borrowed` sums come from an earlier decoder, and are never held out.
    """

    def tried(values: Sequence[float]) -> tuple[Curve, Floats]:
        weights = fold_weights(folds, values, threads, borrowed)
        scores = np.array(list(map(ridge.correlations, folds, weights))).mean(axis=2).T
        if not np.isfinite(scores).all():
            raise InputError(
                "The EEG or the stimuli hold numbers that are too large to train on. Scale them "
                "down."
            )
        return Curve(values, scores, np.array([fold.frames for fold in folds])), weights

    curve, weights = tried(given or RIDGES)
    while not given and (further := beyond(curve.values, curve.choice())):
        more, more_weights = tried([further])
        curve, weights = curve.joined(more), np.hstack([weights, more_weights])
    return RidgeSearch(curve, weights)


def _accumulate(method: Ridge, data: TrainingSet) -> list[ridge.Sums]:
    """Return the sums for each fold, and last for the guard frames between the folds."""
    lags, folds = method.lag_frames(data.rate), data.plan.folds

    def prepare(
        planned: tuple[Listening, list[Piece]],
    ) -> tuple[Floats, Floats, Flags, list[Piece]]:
        (eeg, target), pieces = planned
        return ridge.padded(method.prepare(eeg), lags), target.T, eeg.good, pieces

    gathering: list[ridge.Accumulator] = []
    trials = zip(data.trials, data.plan.pieces, strict=True)
    for eeg, target, good, pieces in in_order(prepare, trials, data.threads):
        shape = eeg.shape[1], len(lags), target.shape[1]
        gathering = gathering or [ridge.Accumulator(*shape) for _ in range(folds + 1)]
        for index, frames in parts(pieces, good, folds):
            gathering[index].add(eeg[frames.start : frames.stop + len(lags) - 1], target[frames])
    # Each accumulator is as large as its sums, so it is released as soon as it has been used.
    released = (gathering.pop(0) for _ in range(folds + 1))
    return list(in_order(ridge.Accumulator.sums, released, data.threads))


def fold_weights(
    folds: Sequence[ridge.Sums],
    ridges: Sequence[float],
    threads: int,
    borrowed: Sequence[ridge.Sums] = (),
) -> Floats:
    """Return (folds, ridges, lags × channels, rows) weights, each fitted without its fold."""
    whole = ridge.total([*folds, *borrowed])
    # Single precision is twice as fast, and enough where the ridge bounds the conditioning.
    dtype = np.float32 if min(ridges) >= 1e-3 else np.float64

    def solve(fold: ridge.Sums) -> Floats:
        return ridge.solve(ridge.without(whole, fold), ridges, dtype)

    return np.array(list(in_order(solve, folds, threads)))
