"""Solve ridge regression on time-lagged EEG from sums, without forming the lagged matrix.

A positive lag is EEG *after* the sound: target(t) ≈ Σ weights[lag] · eeg(t + lag).
"""

import operator
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve

from neurosep.arrays import Floats, divided
from neurosep.decoding.lanczos import solve_shifted
from neurosep.errors import InputError


class Sums(NamedTuple):
    """Sums holds the sums over frames of the lagged EEG x, the targets y and their products.

    Each frame of x has lags × channels values, and each frame of y has one value for each row.
    """

    frames: int
    x: Floats
    y: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> Self:
        """Return the sums of explicit (frames, columns) matrices.

        This is the quickest way if x has few columns.
        """
        x, ones = np.ascontiguousarray(x), np.ones(len(x))
        return cls(len(x), ones @ x, ones @ y, x.T @ x, x.T @ y, np.einsum("tr,tr->r", y, y))

    def centred(self, dtype: type = np.float64) -> tuple[Floats, Floats, Floats]:
        """Return the sums of products xx, xy and yy, with the means removed."""
        x, y = self.x / self.frames, self.y / self.frames
        xx: Floats = self.xx.astype(dtype)
        xx -= np.outer(self.x.astype(dtype), x.astype(dtype))
        return xx, (self.xy - np.outer(self.x, y)).astype(dtype), self.yy - self.y * y


class Accumulator:
    """An Accumulator gathers `Sums` at the cost of computing one block row of xxᵀ.

    Increasing both lags by one changes a block of xxᵀ only by one frame at each end of the stretch.
    So the first block row and the ends of the stretches give all the other blocks.
    """

    _ENDS_HELD = 256

    def __init__(self, channels: int, lags: int, rows: int) -> None:
        self.frames, self.y, self.yy = 0, np.zeros(rows), np.zeros(rows)
        # These are the products of each lag with x at lag 0, with y and with 1.
        self.products = np.zeros((lags, channels, channels + rows + 1))
        self.changes: Floats | None = None  # square, with (lags − 1) × channels rows
        self.ends: list[Floats] = []

    def add(self, eeg: Floats, targets: Floats) -> None:
        """Add one stretch of EEG and its (frames, rows) targets.

        `eeg` is (frames + lags − 1, channels), as `padded` returns it.
        """
        frames, lags = len(targets), len(self.products)
        right = np.column_stack([eeg[:frames], targets, np.ones(frames)])
        for lag, product in enumerate(self.products):
            product += eeg[lag : lag + frames].T @ right
        self.ends += [eeg[: lags - 1].flatten(), eeg[frames:].flatten()]
        self.frames += frames
        self.y += targets.sum(axis=0)
        self.yy += np.sum(targets**2, axis=0)
        if len(self.ends) >= self._ENDS_HELD:
            self._fold_in_ends()

    def sums(self) -> Sums:
        """Return the sums over all the stretches that have been added."""
        self._fold_in_ends()
        channels = self.products.shape[1]
        flat = self.products.reshape(-1, self.products.shape[2])
        xx = np.empty((len(flat), len(flat)))
        xx[:, :channels], xx[:channels] = flat[:, :channels], flat[:, :channels].T
        for row in range(channels, len(xx), channels):
            assert self.changes is not None
            above = slice(row - channels, row)
            np.add(
                xx[above, :-channels], self.changes[above], out=xx[row : row + channels, channels:]
            )
        return Sums(self.frames, flat[:, -1], self.y, xx, flat[:, channels:-1], self.yy)

    def _fold_in_ends(self) -> None:
        ends = np.reshape(self.ends, (len(self.ends), self.products[1:, :, 0].size))
        changes = (ends.T * np.resize([-1.0, 1.0], len(ends))) @ ends
        if self.changes is not None:
            changes += self.changes
        self.changes = changes
        self.ends = []


def padded(eeg: Floats, lags: range) -> Floats:
    """Turn (channels, frames) EEG into (frames + lags − 1, channels), padded with zeros.

    Row t of the result is the EEG at frame t plus the first lag.
    """
    before, after = max(0, -lags[0]), max(0, lags[-1])
    wide = np.pad(eeg.T, [(before, after), (0, 0)])
    return np.ascontiguousarray(wide[before + lags[0] :][: eeg.shape[1] + len(lags) - 1])


def lagged(eeg: Floats, lags: int) -> Floats:
    """Return the explicit (frames, lags × channels) matrix of a short stretch from `padded`."""
    return sliding_window_view(eeg, lags, axis=0).mT.reshape(len(eeg) - lags + 1, -1)


def predict(eeg: Floats, weights: Floats) -> Floats:
    """Apply (lags, channels, rows) weights to EEG from `padded`, and return (rows, frames)."""
    frames = len(eeg) - len(weights) + 1
    return np.asarray(sum(eeg[lag : lag + frames] @ at_lag for lag, at_lag in enumerate(weights))).T


def total(parts: Iterable[Sums]) -> Sums:
    """Add up several sums, without changing any of them."""
    first, *others = parts
    whole = deepcopy(first)
    for part in others:
        whole = Sums._make(map(operator.iadd, whole, part))  # in place, as xx is large
    return whole


def without(whole: Sums, part: Sums) -> Sums:
    """Return the sums over the frames of `whole` that are not in `part`."""
    return Sums._make(map(operator.sub, whole, part))


def solve(sums: Sums, ridges: Sequence[float] | Floats, dtype: type = np.float64) -> Floats:
    """Return the (ridges, lags × channels, rows) weights for each ridge value.

    A ridge value is a multiple of the mean diagonal of xxᵀ. Each entry of `ridges` is either one
    value, or an array with a value for each weight.
    """
    xx, xy, _ = sums.centred(dtype)
    diagonal = xx.diagonal().copy()
    # Lanczos is several times as fast for one row and many ridge values, as when an envelope is
    # cross-validated.
    if xy.shape[1] == 1 and len(ridges) > 2 and dtype is np.float32:
        shifts = [ridge * float(diagonal.mean()) for ridge in ridges]
        found = solve_shifted(xx, xy[:, 0], shifts, most_steps=len(xx) // 3)
        if found is not None:
            return found[..., None]
    scratch = np.empty_like(xx)
    weights = []
    for ridge in ridges:
        np.copyto(scratch, xx)
        np.fill_diagonal(scratch, diagonal + ridge * diagonal.mean())
        try:
            factor = cho_factor(scratch.T, lower=True, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            least = np.min(ridge)
            raise InputError(
                f"A ridge value of {least:g} is too small for this EEG, as the regression cannot "
                "be solved. Give a larger value."
            ) from None
        weights.append(cho_solve(factor, xy, check_finite=False))
    return np.array(weights)


def correlations(sums: Sums, weights: Floats) -> Floats:
    """Return the (sets of weights, rows) correlations between prediction and target."""
    both, predicted, target = _powers(sums, weights)
    return divided(both, np.sqrt(np.abs(predicted * target)))


def explained(sums: Sums, weights: Floats) -> Floats:
    """Return the (sets of weights, rows) shares of the target's variance that are predicted."""
    both, predicted, target = _powers(sums, weights)
    return divided(2 * both - predicted, target) * (target > 0)


def _powers(sums: Sums, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the sums of prediction times target, of prediction squared and of target squared."""
    xx, xy, yy = sums.centred(weights.dtype.type)
    projected = np.tensordot(weights, xx, axes=(1, 0)).mT
    return np.sum(weights * xy, axis=1), np.sum(weights * projected, axis=1), yy
