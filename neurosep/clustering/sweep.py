"""Take the E-step in one pass over the rows, and collect the sums that the M-step needs.

The rows are handled in blocks that fit in the processor's cache. Points are (rows, d), with NaN for
a missing value.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.clustering.gaussians import Gaussians, Moments, regression
from neurosep.errors import InputError

if TYPE_CHECKING:
    from neurosep.clustering.holes import Holes, Marginaliser

REACH_SDS = 6  # A cluster does not explain a value that lies further from its mean than this.
OUTLIER_PRIOR = 1e-6  # This gives an outlying value about the Gaussian's density at that distance.
WIDTH_SDS = 8  # Whatever fits no cluster has a uniform density that is this many SDs wide.
_BLOCK_CELLS = 120_000
# Expanding (x − μ)ᵀΣ⁻¹(x − μ) loses precision when its terms are far larger than their sum, so the
# expansion is used only while the terms stay under this size.
_MOST_CANCELLATION = 1e7


class Assignment(NamedTuple):
    """An Assignment holds each row's likeliest cluster, and how well the mixture fits the row."""

    clusters: Ints  # (rows,)
    probabilities: Floats  # (rows,): the probability of that cluster
    log_densities: Floats  # (rows,): the mixture's log-density of the values that the row has


class Background(NamedTuple):
    """A Background is a uniform density that absorbs the rows which fit no cluster.

    Without the background, those rows would distort the clusters.
    """

    share: float
    widths: Floats  # (d,)

    def log_joint(self, block: Floats) -> Floats:
        """Return the (rows,) log of the background's share times its density for each row."""
        return np.log(self.share) - ~np.isnan(block) @ np.log(self.widths)

    def without_outlying(self, block: Floats, model: Gaussians) -> tuple[Floats, float]:
        """Set the values beyond all clusters to NaN, and return the block and their log-likelihood.

        The given block is not changed.
        """
        reaches = REACH_SDS * model.deviations()
        lowest, highest = (model.means - reaches).min(axis=0), (model.means + reaches).max(axis=0)
        is_outlying = (block < lowest) | (block > highest)
        if not is_outlying.any():
            return block, 0.0
        prior = np.log(OUTLIER_PRIOR) * is_outlying.any(axis=1).sum()
        return np.where(is_outlying, np.nan, block), prior - is_outlying.sum(axis=0) @ np.log(
            self.widths
        )


def moments(
    points: Floats, model: Gaussians, background: Background | None = None
) -> tuple[Moments, float]:
    """Take the E-step, and return the moments and the mean log-likelihood of a row."""
    sweep, sums, total = _Sweep(model, background), np.zeros(()), 0.0
    for terms, responsibilities, likelihoods, holes in sweep.blocks(points):
        sums = sums + sweep.form.sums(terms, responsibilities)
        total += likelihoods.sum()
        if holes:
            sweep.marginaliser.add(holes, responsibilities)
    found = sweep.form.unpack(sums)
    found = sweep.marginaliser.completed(found) if sweep.met_holes else found
    return found._replace(outcomes=sweep.outcomes), (total + sweep.of_outlying) / len(points)


def posteriors(points: Floats, model: Gaussians) -> Iterator[tuple[Floats, Floats]]:
    """Yield the (rows, k) responsibilities and the (rows,) log-likelihoods of each block."""
    for _, responsibilities, likelihoods, _ in _Sweep(model).blocks(points):
        yield responsibilities.T, likelihoods


def assign(points: Floats, model: Gaussians) -> Assignment:
    """Assign each of the (rows, d) points to its likeliest cluster."""
    blocks = [(r.argmax(axis=1), r.max(axis=1), ll) for r, ll in posteriors(points, model)]
    return Assignment(*map(np.concatenate, zip(*blocks, strict=True)))


def imputed(points: Floats, model: Gaussians) -> Floats:
    """Return a copy of the points in which each missing value is replaced by its expectation."""
    sweep, filled, done = _Sweep(model), np.array(points), 0
    for _, responsibilities, likelihoods, holes in sweep.blocks(points):
        if holes:
            expected = holes.expected(responsibilities) + sweep.marginaliser.centre
            block = filled[done : done + len(expected)]
            np.copyto(block, expected, where=np.isnan(block))
        done += len(likelihoods)
    return filled


class _WhitenedRows:
    """Compute densities from ‖L⁻¹(x − μ)‖² for each cluster, which is exact and best at large d.

    `_Expanded` and `_Factored` compute the same results in other ways, with the same four methods.
    """

    def __init__(self, model: Gaussians) -> None:
        self.model, self.diagonal = model, model.covariances.ndim == 2
        self.whiteners, log_volumes = _whiteners(model.covariances)
        d = model.means.shape[1]
        self.constants = np.log(model.weights) - log_volumes - d / 2 * np.log(2 * np.pi)
        self.block_rows = max(_BLOCK_CELLS // model.means.size, 16 if self.diagonal else 256)

    def terms(self, block: Floats) -> Floats:
        """Return the (k, d, rows) offsets of a (rows, d) block from each cluster's mean."""
        return np.ascontiguousarray(block.T) - self.model.means[:, :, None]

    def log_joint(self, offsets: Floats) -> Floats:
        """Return the (k, rows) log of each cluster's weight times its density."""
        white = self.whiteners[..., None] * offsets if self.diagonal else self.whiteners @ offsets
        return self.constants[:, None] - np.einsum("kdn,kdn->kn", white, white) / 2

    def sums(self, offsets: Floats, responsibilities: Floats) -> Floats:
        """Return a block's weighted sums, packed into one array. The offsets are overwritten."""
        firsts = (offsets @ responsibilities[..., None])[..., 0]
        offsets *= np.sqrt(responsibilities)[:, None]
        if self.diagonal:
            seconds = np.einsum("kdn,kdn->kd", offsets, offsets)
        else:
            seconds = np.array([(rows @ rows.T).ravel() for rows in offsets])
        return np.column_stack([responsibilities.sum(axis=1), firsts, seconds])

    def unpack(self, sums: Floats) -> Moments:
        """Turn the packed sums of all the blocks into Moments about the clusters' means."""
        d = self.model.means.shape[1]
        seconds = sums[:, 1 + d :].reshape(self.model.covariances.shape)
        return Moments(sums[:, 0], sums[:, 1 : 1 + d], seconds, self.model.means)


class _Expanded:
    """Compute the densities and the sums as matrix products with the terms 1, xᵢ and xᵢxⱼ.

    Each row x is measured from one centre that all the clusters share.
    """

    def __init__(self, exact: _WhitenedRows, centre: Floats) -> None:
        self.centre, self.diagonal, d = centre, exact.diagonal, len(centre)
        means, whiteners = exact.model.means - centre, exact.whiteners
        if self.diagonal:
            quadratic, linear = whiteners**2, whiteners**2 * means
            self.cancellation = np.sum(linear * means, axis=1).max()
        else:
            precisions, self.pairs = whiteners.mT @ whiteners, np.triu_indices(d)
            quadratic = (precisions * (2 - np.eye(d)))[:, *self.pairs]
            linear = (precisions @ means[..., None])[..., 0]
            self.cancellation = np.sum(precisions.diagonal(0, 1, 2) * means**2, axis=1).max()
        constants = exact.constants - np.sum(linear * means, axis=1) / 2
        self.coefficients = np.column_stack([constants, linear, -quadratic / 2])
        self.block_rows = max(_BLOCK_CELLS // self.coefficients.shape[1], 16)

    def terms(self, block: Floats) -> Floats:
        """Return the constant, linear and quadratic terms of a block, as (terms, rows)."""
        d, terms = len(self.centre), np.empty((self.coefficients.shape[1], len(block)))
        terms[0], x, row = 1, terms[1 : 1 + d], 1 + d
        np.subtract(block.T, self.centre[:, None], out=x)
        if self.diagonal:
            np.square(x, out=terms[row:])
            return terms
        for i in range(d):
            np.multiply(x[i], x[i:], out=terms[row : row + d - i])
            row += d - i
        return terms

    def log_joint(self, terms: Floats) -> Floats:
        """Return the (k, rows) log of each cluster's weight times its density."""
        return self.coefficients @ terms

    def sums(self, terms: Floats, responsibilities: Floats) -> Floats:
        """Return the (k, terms) sums of a block's terms, weighted by responsibility."""
        return responsibilities @ terms.T

    def unpack(self, sums: Floats) -> Moments:
        """Turn the packed sums of all the blocks into Moments about the centre."""
        k, d = len(sums), len(self.centre)
        seconds = sums[:, 1 + d :]
        if not self.diagonal:
            packed, seconds = seconds, np.empty((k, d, d))
            seconds[:, *self.pairs] = seconds[:, *self.pairs[::-1]] = packed
        return Moments(sums[:, 0], sums[:, 1 : 1 + d], seconds, np.tile(self.centre, (k, 1)))


class _Factored:
    """Compute the densities and the sums for a low-rank covariance, with no d × d matrix.

    Woodbury's identity gives Σ⁻¹ = Ψ⁻¹ − Ψ⁻¹Wβ.
    """

    def __init__(self, model: Gaussians, loadings: Floats) -> None:
        self.noise = model.covariances[0]
        self.centre = model.weights @ model.means
        self.weighted = loadings.T / self.noise
        self.beta, uncertainty = regression(loadings, self.noise)
        means = model.means - self.centre
        self.linear = means / self.noise - (means @ self.weighted.T) @ self.beta
        log_volume = np.log(2 * np.pi * self.noise).sum() - np.linalg.slogdet(uncertainty)[1]
        offsets = np.sum(self.linear * means, axis=1) + log_volume
        self.constants = np.log(model.weights) - offsets / 2
        self.block_rows = max(_BLOCK_CELLS // (2 * len(self.noise) + len(means)), 256)

    def terms(self, block: Floats) -> Floats:
        """Return a block's offsets from the centre and their squares, stacked as (2, d, rows)."""
        terms = np.empty((2, *block.T.shape))
        np.subtract(block.T, self.centre[:, None], out=terms[0])
        np.square(terms[0], out=terms[1])
        return terms

    def log_joint(self, terms: Floats) -> Floats:
        """Return the (k, rows) log of each cluster's weight times its density."""
        x, squares = terms
        explained = np.einsum("qn,qn->n", self.weighted @ x, self.beta @ x)
        shared = (explained - (1 / self.noise) @ squares) / 2
        return self.linear @ x + shared + self.constants[:, None]

    def sums(self, terms: Floats, responsibilities: Floats) -> Floats:
        """Return a block's packed sums, with a row for each cluster and then for each factor."""
        x, squares = terms
        weights = np.vstack([responsibilities, self.beta @ x * responsibilities.sum(axis=0)])
        return np.column_stack([weights.sum(axis=1), weights @ x.T, weights @ squares.T])

    def unpack(self, sums: Floats) -> Moments:
        """Turn the packed sums of all the blocks into Moments about the centre."""
        k = len(self.constants)
        firsts, seconds = np.hsplit(sums[:, 1:], 2)
        origins = np.tile(self.centre, (k, 1))
        return Moments(sums[:k, 0], firsts[:k], seconds[:k], origins, firsts[k:])


_Form = _WhitenedRows | _Expanded | _Factored


def _form(model: Gaussians) -> _Form:
    if model.loadings is not None:
        return _Factored(model, model.loadings)
    exact, (k, d) = _WhitenedRows(model), model.means.shape
    if exact.diagonal or d <= 5 * k:
        expanded = _Expanded(exact, centre=model.weights @ model.means)
        if expanded.cancellation < _MOST_CANCELLATION:
            return expanded
    return exact


class _Sweep:
    def __init__(self, model: Gaussians, background: Background | None = None) -> None:
        self.model, self.form, self.background = model, _form(model), background
        self.met_holes, self.outcomes, self.of_outlying = False, np.zeros(()), 0.0

    @cached_property
    def marginaliser(self) -> "Marginaliser":
        """Return the helper for missing values, which is loaded only when one is met."""
        from neurosep.clustering.holes import Marginaliser  # Numba takes half a second to load

        return Marginaliser(self.model)

    def blocks(self, points: Floats) -> Iterator[tuple[Floats, Floats, Floats, "Holes | None"]]:
        """Yield each block's terms, responsibilities, log-likelihoods and missing values (or None).

        The responsibilities are (k, rows), with rₙₖ ∝ πₖ N(xₙ | μₖ, Σₖ).
        """
        for start in range(0, len(points), self.form.block_rows):
            block, holes = points[start : start + self.form.block_rows], None
            floor = np.array(-np.inf)
            if hurdles := self.model.hurdles:
                block, outcomes = hurdles.split(block)
            if self.background:
                block, of_outlying = self.background.without_outlying(block, self.model)
                floor, self.of_outlying = (
                    self.background.log_joint(block),
                    self.of_outlying + of_outlying,
                )
            if np.isnan(block.min()):
                holes, self.met_holes = self.marginaliser.find(block), True
                block = holes.x + self.marginaliser.centre
            terms = self.form.terms(block)
            joint = self.form.log_joint(terms)
            if holes:
                joint += holes.gains
            if hurdles:
                joint += hurdles.odds @ outcomes
            top = np.maximum(joint.max(axis=0), floor)
            joint -= top
            np.exp(np.maximum(joint, -300, out=joint), out=joint)  # denormal products are slow
            totals = joint.sum(axis=0) + np.exp(floor - top)
            joint /= totals
            if hurdles:
                self.outcomes = self.outcomes + joint @ outcomes.T
            yield terms, joint, top + np.log(totals), holes


def _whiteners(covariances: Floats) -> tuple[Floats, Floats]:
    """Return L⁻¹ and log |L| for each cluster, where L is the Cholesky factor, with LLᵀ = Σ."""
    try:
        if covariances.ndim == 2:
            roots = np.linalg.cholesky(covariances[..., None, None])[..., 0, 0]
            return 1 / roots, np.log(roots).sum(axis=1)
        roots = np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        raise InputError("A cluster's covariance is singular. Increase reg_covar.") from None
    return np.linalg.inv(roots), np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
