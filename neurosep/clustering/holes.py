"""Correct the E-step for rows with missing values (Ghahramani and Jordan, 1994).

A missing value is called a hole in this module. The holes m of a row are filled with the mixture's
centre, and the row goes through the usual E-step. The result is then corrected as follows.

Let P be a cluster's precision, and y = P(x − μ). Given the rest of the row, the holes have the
covariance C = Pₘₘ⁻¹, and their expected offset from the centre is δ = −Cyₘ. Integrating over the
holes adds ½ yₘᵀCyₘ + ½ log |2πC| to the log-density, and δ and C complete the moments.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.clustering.gaussians import Gaussians, Moments, regression
from neurosep.compiling import vectorised

_LOG_TAU = float(np.log(2 * np.pi))


class Holes(NamedTuple):
    """Holes lists the missing values in a block of rows, with each cluster's corrections."""

    x: Floats  # (rows, d): the offsets from the centre, which are 0 in the holes
    starts: Ints  # (rows + 1,): the index in `columns` at which each row's holes begin
    columns: Ints  # (holes,): the column of each hole
    gains: Floats  # (k, rows): what is added to the log-density
    fills: Floats  # (k, holes): δ
    spreads: Floats  # C, in the layout of the dense or the factored kernel that computed it

    def expected(self, responsibilities: Floats) -> Floats:
        """Return `x` with each hole at its expected value, given (k, rows) responsibilities."""
        rows = np.repeat(np.arange(len(self.x)), np.diff(self.starts))
        filled = self.x.copy()
        filled[rows, self.columns] = np.sum(responsibilities[:, rows] * self.fills, axis=0)
        return filled


class Marginaliser:
    """A Marginaliser collects the corrections for missing values during one pass over the rows.

    It treats a diagonal covariance as a low-rank covariance of rank 0.
    """

    def __init__(self, model: Gaussians) -> None:
        self.centre = model.weights @ model.means
        self._means = model.means - self.centre
        self._is_dense = model.covariances.ndim == 3
        self._firsts = np.zeros(model.means.shape)
        self._seconds = np.zeros(model.covariances.shape)
        if self._is_dense:
            self._precisions = np.ascontiguousarray(np.linalg.inv(model.covariances))
            self._pulls = (self._precisions @ self._means[..., None])[..., 0]
            return
        self._noise = np.array(model.covariances, order="C")
        loadings = np.zeros((len(self.centre), 0)) if model.loadings is None else model.loadings
        self._loadings = np.array(loadings, order="C")
        beta, uncertainty = regression(self._loadings, self._noise[0])
        self._beta = np.array(beta.T, order="C")  # (d, rank)
        self._certainty = np.linalg.inv(uncertainty)
        self._factors = np.zeros_like(self._beta)

    def find(self, block: Floats) -> Holes:
        """Find the NaN values in a (rows, d) block, and compute each cluster's corrections."""
        x = np.subtract(block, self.centre, order="C")
        starts, columns = _empty_holes(x)
        k, sizes = len(self._means), np.diff(starts)
        gains, fills = np.zeros((k, len(x))), np.zeros((k, len(columns)))
        if self._is_dense:
            spreads = np.empty((k, np.sum(sizes**2)))
            parts = self._precisions, self._pulls
            _dense_conditionals(x, starts, columns, *parts, sizes.max(), gains, fills, spreads)
        else:
            spreads = np.zeros((len(columns), len(self._certainty)))
            scores = x @ self._beta, self._means @ self._beta
            factored = (
                self._means,
                self._noise,
                np.log(self._noise),
                self._loadings,
                self._certainty,
            )
            _factored_conditionals(starts, columns, *scores, *factored, gains, fills, spreads)
        return Holes(x, starts, columns, gains, fills, spreads)

    def add(self, holes: Holes, responsibilities: Floats) -> None:
        """Add a block's corrections to the running sums, given its (k, rows) responsibilities."""
        x, starts, columns, _, fills, spreads = holes
        found = starts, columns, fills, spreads, responsibilities
        if self._is_dense:
            _add_dense(x, *found, self._firsts, self._seconds)
        else:
            parts = self._noise, self._loadings, self._beta
            sums = self._firsts, self._seconds, self._factors
            shifts = np.zeros((len(x), len(self._certainty)))
            _add_factored(x @ self._beta, *found, *parts, *sums, shifts)
            self._factors += x.T @ shifts

    def completed(self, sums: Moments) -> Moments:
        """Return the true moments, given the moments of the rows as filled with the centre."""
        shifts = sums.origins - self.centre
        if self._is_dense:
            half = self._seconds - self._firsts[:, :, None] * shifts[:, None]
            seconds = half + half.mT
        else:
            seconds = self._seconds - 2 * self._firsts * shifts
        factors = None if sums.factors is None else sums.factors + self._factors.T
        firsts = sums.firsts + self._firsts
        return Moments(sums.counts, firsts, sums.seconds + seconds, sums.origins, factors)


@vectorised
def _invert(matrix: Floats, size: int) -> float:
    """Invert the matrix's top left (size, size) block in place, by Gauss-Jordan elimination.

    The block must be positive definite. Return the log-determinant that it had before the
    inversion.
    """
    log_determinant = 0.0
    for p in range(size):
        pivot = matrix[p, p]
        log_determinant += np.log(pivot)
        matrix[p, p] = 1
        for j in range(size):
            matrix[p, j] /= pivot
        for i in range(size):
            if i != p:
                share, matrix[i, p] = matrix[i, p], 0
                for j in range(size):
                    matrix[i, j] -= share * matrix[p, j]
    return log_determinant


@vectorised
def _copy(matrix: Floats, into: Floats) -> None:
    """Copy a square matrix in a loop, as Numba takes seconds to compile `into[:] = matrix`."""
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            into[i, j] = matrix[i, j]


def _empty_holes(x: Floats) -> tuple[Ints, Ints]:
    """Set the NaN values to 0 in place, and return the `starts` and `columns` of `Holes`."""
    places = np.flatnonzero(np.isnan(x))
    x.ravel()[places] = 0
    return np.searchsorted(places, x.shape[1] * np.arange(len(x) + 1)), places % x.shape[1]


@vectorised
def _dense_conditionals(
    x: Floats,
    starts: Ints,
    columns: Ints,
    precisions: Floats,
    pulls: Floats,
    most_in_a_row: int,
    gains: Floats,
    fills: Floats,
    spreads: Floats,
) -> None:
    """Compute `gains`, `fills` and `spreads` in place, for full or tied covariances.

    `pulls` holds Pμ for each cluster. `spreads` has one row for each cluster, which holds the
    flattened C of each row of the block, end to end.
    """
    k, d = pulls.shape
    c, y = np.empty((most_in_a_row, most_in_a_row)), np.empty(most_in_a_row)
    done = 0
    for row in range(len(x)):
        first, m = starts[row], starts[row + 1] - starts[row]
        for cluster in range(k if m else 0):
            for a in range(m):
                j = columns[first + a]
                total = -pulls[cluster, j]
                for other in range(d):
                    total += precisions[cluster, j, other] * x[row, other]
                y[a] = total
                for b in range(m):
                    c[a, b] = precisions[cluster, j, columns[first + b]]
            gain = m * _LOG_TAU - _invert(c, m)
            for a in range(m):
                for b in range(m):
                    fills[cluster, first + a] -= c[a, b] * y[b]
                    spreads[cluster, done + a * m + b] = c[a, b]
                gain -= y[a] * fills[cluster, first + a]
            gains[cluster, row] = gain / 2
        done += m * m


@vectorised
def _add_dense(
    x: Floats,
    starts: Ints,
    columns: Ints,
    fills: Floats,
    spreads: Floats,
    responsibilities: Floats,
    firsts: Floats,
    halves: Floats,
) -> None:
    """Add the holes' corrections to the sums, for full or tied covariances.

    `halves` gets δxᵀ + ½ (δδᵀ + C). `Marginaliser.completed` adds the transpose at the end.
    """
    done = 0
    for row in range(len(x)):
        first, m = starts[row], starts[row + 1] - starts[row]
        for cluster in range(len(firsts)):
            share = responsibilities[cluster, row]
            for a in range(m if share > 1e-16 else 0):
                j, fill = columns[first + a], fills[cluster, first + a]
                firsts[cluster, j] += share * fill
                for other in range(x.shape[1]):
                    halves[cluster, j, other] += share * fill * x[row, other]
                for b in range(m):
                    both = fill * fills[cluster, first + b] + spreads[cluster, done + a * m + b]
                    halves[cluster, j, columns[first + b]] += share * both / 2
        done += m * m


@vectorised
def _factored_conditionals(
    starts: Ints,
    columns: Ints,
    scores: Floats,
    mean_scores: Floats,
    means: Floats,
    noise: Floats,
    log_noise: Floats,
    loadings: Floats,
    certainty: Floats,
    gains: Floats,
    fills: Floats,
    spreads: Floats,
) -> None:
    """Compute `gains`, `fills` and `spreads` in place, for low-rank or diagonal covariances.

    Here C = Ψₘ + WₘVWₘᵀ, where V is the factors' covariance given the rest of the row. `scores`
    holds βx, and `mean_scores` holds βμ. `certainty` is V⁻¹ for a complete row. `spreads` gets Vwⱼ
    for each hole.
    """
    (k, _), (rows, rank) = means.shape, scores.shape
    v, y, pushed = np.empty((rank, rank)), np.empty(len(columns)), np.empty(rank)
    _copy(certainty, v)
    log_whole = _invert(v, rank)
    for row in range(rows):
        if starts[row] == starts[row + 1]:
            continue
        holes = range(starts[row], starts[row + 1])
        _copy(certainty, v)
        for hole in holes:
            j = columns[hole]
            for p in range(rank):
                for q in range(rank):
                    v[p, q] -= loadings[j, p] / noise[0, j] * loadings[j, q]
        log_lost = log_whole - _invert(v, rank)
        for hole in holes:
            for p in range(rank):
                for q in range(rank):
                    spreads[hole, p] += v[p, q] * loadings[columns[hole], q]

        for cluster in range(k):
            pushed[:] = 0  # VWₘᵀy
            for hole in holes:
                j = columns[hole]
                offset = -means[cluster, j]
                for p in range(rank):
                    offset -= loadings[j, p] * (scores[row, p] - mean_scores[cluster, p])
                y[hole] = offset / noise[cluster, j]
                for p in range(rank):
                    pushed[p] += spreads[hole, p] * y[hole]
            gain = log_lost
            for hole in holes:
                j = columns[hole]
                fill = -noise[cluster, j] * y[hole]
                for p in range(rank):
                    fill -= loadings[j, p] * pushed[p]
                fills[cluster, hole] = fill
                gain += _LOG_TAU + log_noise[cluster, j] - y[hole] * fill
            gains[cluster, row] = gain / 2


@vectorised
def _add_factored(
    scores: Floats,
    starts: Ints,
    columns: Ints,
    fills: Floats,
    spreads: Floats,
    responsibilities: Floats,
    noise: Floats,
    loadings: Floats,
    beta: Floats,
    firsts: Floats,
    seconds: Floats,
    factors: Floats,
    shifts: Floats,
) -> None:
    """Add the holes' corrections to the sums, for low-rank or diagonal covariances.

    `factors` gets the rows of E[xxᵀ]βᵀ that belong to the holes' columns. `shifts` gets βδ for each
    row of the block, from which the caller corrects the rows of the other columns.
    """
    rows, rank = scores.shape
    shift, through = np.empty(rank), np.empty((rank, rank))
    for row in range(rows):
        if starts[row] == starts[row + 1]:
            continue
        holes, in_clusters = range(starts[row], starts[row + 1]), 0.0
        for cluster in range(len(firsts)):
            share = responsibilities[cluster, row]
            in_clusters += share
            shift[:] = 0
            for hole in holes:
                for p in range(rank):
                    shift[p] += beta[columns[hole], p] * fills[cluster, hole]
            for hole in holes:
                j, fill = columns[hole], fills[cluster, hole]
                variance = noise[cluster, j]
                for p in range(rank):
                    variance += loadings[j, p] * spreads[hole, p]
                    factors[j, p] += share * fill * (scores[row, p] + shift[p])
                firsts[cluster, j] += share * fill
                seconds[cluster, j] += share * (fill**2 + variance)
            for p in range(rank):
                shifts[row, p] += share * shift[p]

        through[:] = 0  # βₘWₘ
        for hole in holes:
            for p in range(rank):
                for q in range(rank):
                    through[p, q] += beta[columns[hole], p] * loadings[columns[hole], q]
        for hole in holes:
            j = columns[hole]
            for p in range(rank):
                total = beta[j, p] * noise[0, j]
                for q in range(rank):
                    total += through[p, q] * spreads[hole, q]
                factors[j, p] += in_clusters * total
