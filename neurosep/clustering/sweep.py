"""One pass over the rows, in cache-sized blocks: the E-step, and the sums that the M-step needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError

_BLOCK_CELLS = 120_000
# Expanding (x − μ)ᵀΣ⁻¹(x − μ) loses as many digits as its terms outgrow it.
_MOST_CANCELLATION = 1e7


class Gaussians(NamedTuple):
    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), or (k, d) if diagonal

    def reordered(self, order: np.ndarray) -> "Gaussians":
        return Gaussians(*(part[order] for part in self))


class Moments(NamedTuple):
    """Sums over the rows, weighted by responsibility, and taken about `origins`."""

    counts: Floats  # (k,)
    firsts: Floats  # (k, d)
    seconds: Floats  # shaped as the covariances
    origins: Floats  # (k, d)


def moments(points: Floats, model: Gaussians) -> tuple[Moments, float]:
    """The moments under the model's responsibilities, and its mean log-likelihood."""
    form, sums, total = _form(model), np.zeros(()), 0.0
    for terms, responsibilities, likelihoods in _blocks(points, form):
        sums = sums + form.sums(terms, responsibilities)
        total += likelihoods.sum()
    return form.unpack(sums), total / len(points)


def posteriors(points: Floats, model: Gaussians) -> Iterator[tuple[Floats, Floats]]:
    """Block by block, the (rows, k) responsibilities and the (rows,) log-likelihoods."""
    for _, responsibilities, likelihoods in _blocks(points, _Whitened(model)):
        yield responsibilities.T, likelihoods


class _Whitened:
    """Densities from ‖L⁻¹(x − μ)‖², a cluster at a time. Exact, and the cheaper at large d."""

    def __init__(self, model: Gaussians) -> None:
        self.model, self.diagonal = model, model.covariances.ndim == 2
        self.whiteners, log_volumes = _whiteners(model.covariances)
        d = model.means.shape[1]
        self.constants = np.log(model.weights) - log_volumes - d / 2 * np.log(2 * np.pi)
        self.block_rows = max(_BLOCK_CELLS // model.means.size, 16 if self.diagonal else 256)

    def terms(self, block: Floats) -> Floats:
        return np.ascontiguousarray(block.T) - self.model.means[:, :, None]

    def log_joint(self, offsets: Floats) -> Floats:
        white = self.whiteners[..., None] * offsets if self.diagonal else self.whiteners @ offsets
        return self.constants[:, None] - np.einsum("kdn,kdn->kn", white, white) / 2

    def sums(self, offsets: Floats, responsibilities: Floats) -> Floats:
        firsts = (offsets @ responsibilities[..., None])[..., 0]
        offsets *= np.sqrt(responsibilities)[:, None]
        if self.diagonal:
            seconds = np.einsum("kdn,kdn->kd", offsets, offsets)
        else:
            seconds = np.array([(rows @ rows.T).ravel() for rows in offsets])
        return np.column_stack([responsibilities.sum(axis=1), firsts, seconds])

    def unpack(self, sums: Floats) -> Moments:
        d = self.model.means.shape[1]
        seconds = sums[:, 1 + d :].reshape(self.model.covariances.shape)
        return Moments(sums[:, 0], sums[:, 1 : 1 + d], seconds, self.model.means)


class _Expanded:
    """Both steps as one matrix product with the rows' terms 1, xᵢ and xᵢxⱼ, about a centre."""

    def __init__(self, exact: _Whitened, centre: Floats) -> None:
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
        return self.coefficients @ terms

    def sums(self, terms: Floats, responsibilities: Floats) -> Floats:
        return responsibilities @ terms.T

    def unpack(self, sums: Floats) -> Moments:
        k, d = len(sums), len(self.centre)
        seconds = sums[:, 1 + d :]
        if not self.diagonal:
            packed, seconds = seconds, np.empty((k, d, d))
            seconds[:, *self.pairs] = seconds[:, *self.pairs[::-1]] = packed
        return Moments(sums[:, 0], sums[:, 1 : 1 + d], seconds, np.tile(self.centre, (k, 1)))


def _form(model: Gaussians) -> _Whitened | _Expanded:
    exact, (k, d) = _Whitened(model), model.means.shape
    if exact.diagonal or d <= 5 * k:
        expanded = _Expanded(exact, centre=model.weights @ model.means)
        if expanded.cancellation < _MOST_CANCELLATION:
            return expanded
    return exact


def _blocks(points: Floats, form: _Whitened | _Expanded) -> Iterator[tuple[Floats, Floats, Floats]]:
    """rₙₖ ∝ πₖ N(xₙ | μₖ, Σₖ), worked in logs."""
    for start in range(0, len(points), form.block_rows):
        terms = form.terms(points[start : start + form.block_rows])
        joint = form.log_joint(terms)
        top = joint.max(axis=0)
        joint -= top
        np.exp(np.maximum(joint, -300, out=joint), out=joint)  # denormal products are slow
        totals = joint.sum(axis=0)
        joint /= totals
        yield terms, joint, top + np.log(totals)


def _whiteners(covariances: Floats) -> tuple[Floats, Floats]:
    """L⁻¹, where LLᵀ = Σ, and log |L|."""
    try:
        if covariances.ndim == 2:
            roots = np.linalg.cholesky(covariances[..., None, None])[..., 0, 0]
            return 1 / roots, np.log(roots).sum(axis=1)
        roots = np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        raise InputError("a cluster's covariance is singular; raise reg_covar") from None
    return np.linalg.inv(roots), np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
