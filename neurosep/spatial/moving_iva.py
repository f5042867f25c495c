"""Run AuxIVA on two moving sources, with separate filters for each block of frames.

A block's filters come from the weighted covariances of similar blocks. `Follower` uses only the
past, which it slowly forgets. `refine` uses a whole stretch, with any kernel over its blocks. The
arrays have these layouts:

    cells    (bins, 4, frames in a block, blocks)  the packed zzᴴ of two whitened channels
    powers   (bins, 2, frames in a block, blocks)  each source's part of |z|²
    filters  (bins, 2, 2, blocks)                  W with y = Wz, and rows of unit length
    weights  (bins,)                               how much each bin counts in a source's activity
"""

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.compiling import vectorised
from neurosep.spatial.iva import pair_filter

_STEPS_IN_A_BLOCK = 2
_LOADING = 1e-5  # as a share of a covariance's trace
_POWER_FLOOR = 1e-3  # as a share of a whitened channel's mean power
# This regularises |det W|², because filters that are almost parallel only add noise.
_LEAST_DETERMINANT = 1e-3
_CELL_FLOOR = 0.05  # A cell's power is floored at this share of its frame's power.
# This share of the other source's power remains, as no moving filter cancels it any better.
_LEAK = 0.03


class Follower:
    """A Follower updates two unmixing filters causally, one block at a time.

    Its `filters` belong to the latest block, and depend on no later audio.
    """

    def __init__(self, bins: int, memory: float) -> None:
        """Start with no history. `memory` is the time constant of forgetting, in blocks."""
        self._kept = np.float32(np.exp(-1 / memory))
        self._covariances = np.zeros((bins, 2, 4, 1), np.float32)
        # Start with one source in each channel.
        self._covariances[:, :, ::3, 0] = [[0.05, 0.5], [0.5, 0.05]]
        self.filters = _solved(self._covariances)

    def update(self, cells: Floats, weights: Floats) -> Floats:
        """Update the filters from one block's cells, and return the sources' powers in it."""
        past = self._kept * self._covariances
        for _ in range(_STEPS_IN_A_BLOCK):
            powers = _powers(cells, self.filters)
            shared = np.tensordot(weights, powers, 1)
            self._covariances = past + _weighted_sums(cells, powers, shared, False)
            self.filters = _solved(self._covariances)
        return _powers(cells, self.filters)

    def exchange(self) -> None:
        """Swap the two sources between the outputs."""
        self._covariances = self._covariances[:, ::-1].copy()
        self.filters = self.filters[:, ::-1].copy()


def refine(
    cells: Floats, powers: Floats, weights: Floats, kernel: Floats, iterations: int, by_cell: bool
) -> tuple[Complexes, Floats]:
    """Refine the sources' powers over a whole stretch, and return the filters and the new powers.

    `kernel` is (blocks, blocks), and weights each block's data in each other block's filters.

    With `by_cell`, a source's variance follows its own partials as well as its overall level. That
    gives far more information from a few frames, but cannot repair a bin whose sources are swapped.
    """
    for _ in range(iterations):
        shared = np.tensordot(weights, powers, 1)
        own = _weighted_sums(cells, powers, shared, by_cell)
        pooled = own.reshape(-1, len(kernel)) @ kernel.astype(np.float32)
        filters = _solved(pooled.reshape(own.shape))
        powers = _powers(cells, filters)
    return filters, powers


def mixing(filters: Complexes) -> Complexes:
    """Return W⁻¹ as (bins, 2, 2, blocks), regularised where the two filters are nearly the same."""
    (a, b), (c, d) = np.moveaxis(filters, (1, 2), (0, 1))
    det = a * d - b * c
    scale = det.conj() / (np.abs(det) ** 2 + np.float32(_LEAST_DETERMINANT))
    return np.moveaxis(np.array([[d, -b], [-c, a]]) * scale, (0, 1), (1, 2))


@vectorised
def _weighted_sums(cells: Floats, powers: Floats, shared: Floats, by_cell: bool) -> Floats:
    """Return each block's weighted covariances U = Σ zzᴴ / r, packed as (bins, 2, 4, blocks)."""
    bins, _, frames, blocks = cells.shape
    sums = np.zeros((bins, 2, 4, blocks), np.float32)
    r = np.empty((2, blocks), np.float32)
    for f in range(bins):
        for t in range(frames):
            for source in range(2):
                for b in range(blocks):
                    r[source, b] = shared[source, t, b]
                if by_cell:
                    for b in range(blocks):
                        own = powers[f, source, t, b] + np.float32(_CELL_FLOOR) * r[source, b]
                        r[source, b] = np.sqrt(own * np.sqrt(own * r[source, b]))  # own^¾ r^¼
            for source in range(2):
                for term in range(4):
                    for b in range(blocks):
                        leak = np.float32(_LEAK) * r[1 - source, b] + np.float32(_POWER_FLOOR)
                        sums[f, source, term, b] += cells[f, term, t, b] / (r[source, b] + leak)
    return sums


@vectorised
def _solved(covariances: Floats) -> Complexes:
    bins, _, _, blocks = covariances.shape
    filters = np.empty((bins, 2, 2, blocks), np.complex64)
    for f in range(bins):
        for b in range(blocks):
            u = _loaded(covariances, f, 0, b)
            v = _loaded(covariances, f, 1, b)
            for source in range(2):
                w0, w1 = pair_filter(u, v, source)
                scale = 1 / np.sqrt((w0 * w0.conjugate() + w1 * w1.conjugate()).real)
                filters[f, source, 0, b] = scale * w0.conjugate()
                filters[f, source, 1, b] = scale * w1.conjugate()
    return filters


@vectorised
def _loaded(packed: Floats, f: int, source: int, b: int) -> tuple[float, float, complex]:
    first, second = float(packed[f, source, 0, b]), float(packed[f, source, 3, b])
    loading = _LOADING * (first + second) + 1e-12
    below = complex(float(packed[f, source, 2, b]), float(packed[f, source, 1, b]))
    return first + loading, second + loading, below


@vectorised
def _powers(cells: Floats, filters: Complexes) -> Floats:
    """Return each source's power |y|² / |det W|², for filters whose rows have unit length."""
    bins, _, frames, blocks = cells.shape
    powers = np.empty((bins, 2, frames, blocks), np.float32)
    form = np.empty((4, blocks), np.float32)
    for f in range(bins):
        w = filters[f]
        for source in range(2):
            for b in range(blocks):
                det = w[0, 0, b] * w[1, 1, b] - w[0, 1, b] * w[1, 0, b]
                gain = 1 / ((det * det.conjugate()).real + np.float32(_LEAST_DETERMINANT))
                cross = w[source, 0, b] * w[source, 1, b].conjugate()
                first = (w[source, 0, b] * w[source, 0, b].conjugate()).real
                form[0, b] = gain * first
                form[1, b] = gain * 2 * cross.imag
                form[2, b] = gain * 2 * cross.real
                form[3, b] = gain * (1 - first)
            for t in range(frames):
                for b in range(blocks):
                    power = np.float32(0)
                    for term in range(4):
                        power += form[term, b] * cells[f, term, t, b]
                    powers[f, source, t, b] = max(power, np.float32(0))
    return powers
