"""Ridge regression on time-lagged EEG, from sums that never hold the lagged matrix.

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
    """Over frames, of the lagged EEG x (lags × channels) and the targets y."""

    frames: int
    x: Floats
    y: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> Self:
        """From explicit (frames, columns) matrices, which is quickest if x has few columns."""
        x, ones = np.ascontiguousarray(x), np.ones(len(x))
        return cls(len(x), ones @ x, ones @ y, x.T @ x, x.T @ y, np.einsum("tr,tr->r", y, y))

    def centred(self, dtype: type = np.float64) -> tuple[Floats, Floats, Floats]:
        x, y = self.x / self.frames, self.y / self.frames
        xx: Floats = self.xx.astype(dtype)
        xx -= np.outer(self.x.astype(dtype), x.astype(dtype))
        return xx, (self.xy - np.outer(self.x, y)).astype(dtype), self.yy - self.y * y


class Accumulator:
    """Gathers `Sums` at the cost of one block row of xxᵀ.

    Moving both lags on by one changes a block of xxᵀ only by a frame at each end of the stretch.
    So the first block row and the stretches' ends give all the rest.
    """

    _ENDS_HELD = 256

    def __init__(self, channels: int, lags: int, rows: int) -> None:
        self.frames, self.y, self.yy = 0, np.zeros(rows), np.zeros(rows)
        self.products = np.zeros((lags, channels, channels + rows + 1))  # with x at lag 0, y and 1
        self.changes: Floats | None = None  # ((lags − 1) × channels,) twice
        self.ends: list[Floats] = []

    def add(self, eeg: Floats, targets: Floats) -> None:
        """`eeg` is (frames + lags − 1, channels), as `padded` gives; `targets` (frames, rows)."""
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
    """(channels, frames) to (frames + lags − 1, channels), whose row t is eeg(t + first lag)."""
    before, after = max(0, -lags[0]), max(0, lags[-1])
    wide = np.pad(eeg.T, [(before, after), (0, 0)])
    return np.ascontiguousarray(wide[before + lags[0] :][: eeg.shape[1] + len(lags) - 1])


def lagged(eeg: Floats, lags: int) -> Floats:
    """The explicit (frames, lags × channels) matrix of a short padded stretch."""
    return sliding_window_view(eeg, lags, axis=0).mT.reshape(len(eeg) - lags + 1, -1)


def predict(eeg: Floats, weights: Floats) -> Floats:
    """Padded EEG and (lags, channels, rows) weights to (rows, frames)."""
    frames = len(eeg) - len(weights) + 1
    return np.asarray(sum(eeg[lag : lag + frames] @ at_lag for lag, at_lag in enumerate(weights))).T


def total(parts: Iterable[Sums]) -> Sums:
    first, *others = parts
    whole = deepcopy(first)
    for part in others:
        whole = Sums._make(map(operator.iadd, whole, part))  # in place, as xx is large
    return whole


def without(whole: Sums, part: Sums) -> Sums:
    return Sums._make(map(operator.sub, whole, part))


def solve(sums: Sums, ridges: Sequence[float] | Floats, dtype: type = np.float64) -> Floats:
    """Return (ridges, lags × channels, rows) weights.

    A ridge is a multiple of xxᵀ's mean diagonal. It is one value, or has one for each weight.
    """
    xx, xy, _ = sums.centred(dtype)
    diagonal = xx.diagonal().copy()
    # One row and many ridge values, as in cross-validation of an envelope: several times as fast.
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
            raise InputError(f"a ridge of {least:g} is too small for this EEG; raise it") from None
        weights.append(cho_solve(factor, xy, check_finite=False))
    return np.array(weights)


def correlations(sums: Sums, weights: Floats) -> Floats:
    """(sets of weights, rows): r between prediction and target."""
    both, predicted, target = _powers(sums, weights)
    return divided(both, np.sqrt(np.abs(predicted * target)))


def explained(sums: Sums, weights: Floats) -> Floats:
    """(sets of weights, rows): the share of the target's variance that is predicted."""
    both, predicted, target = _powers(sums, weights)
    return divided(2 * both - predicted, target) * (target > 0)


def _powers(sums: Sums, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The sums of prediction times target, and of each one's squares."""
    xx, xy, yy = sums.centred(weights.dtype.type)
    projected = np.tensordot(weights, xx, axes=(1, 0)).mT
    return np.sum(weights * xy, axis=1), np.sum(weights * projected, axis=1), yy
