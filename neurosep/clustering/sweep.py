"""One pass over the rows, in cache-sized blocks: the E-step, and the sums that the M-step needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.errors import InputError

_BLOCK_CELLS = 120_000
# Expanding (x − μ)ᵀΣ⁻¹(x − μ) loses as many digits as its terms outgrow it.
_MOST_CANCELLATION = 1e7


class Gaussians(NamedTuple):
    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), or (k, d) if diagonal
    loadings: Floats | None = None  # W, (d, rank); then Σ = WWᵀ + a diagonal that all share

    def reordered(self, order: np.ndarray) -> "Gaussians":
        own = self.weights[order], self.means[order], self.covariances[order]
        return Gaussians(*own, self.loadings)

    def projected(self, cluster: int, axes: Floats) -> Floats:
        """A cluster's covariance along (axes, d)."""
        own = self.covariances[cluster]
        covariance = (axes * own if own.ndim == 1 else axes @ own) @ axes.T
        if self.loadings is None:
            return covariance
        return covariance + (axes @ self.loadings) @ (axes @ self.loadings).T


class Moments(NamedTuple):
    """Sums over the rows, weighted by responsibility, and taken about `origins`."""

    counts: Floats  # (k,)
    firsts: Floats  # (k, d)
    seconds: Floats  # shaped as the covariances
    origins: Floats  # (k, d)
    factors: Floats | None = None  # (rank, d): βxxᵀ over all rows, if the model has loadings


class Assignment(NamedTuple):
    clusters: Ints  # (rows,)
    probabilities: Floats  # (rows,), of that cluster
    log_likelihood: float  # of a row, on average


def moments(points: Floats, model: Gaussians) -> tuple[Moments, float]:
    """The moments under the model's responsibilities, and its mean log-likelihood."""
    form, sums, total = _form(model), np.zeros(()), 0.0
    for terms, responsibilities, likelihoods in _blocks(points, form):
        sums = sums + form.sums(terms, responsibilities)
        total += likelihoods.sum()
    return form.unpack(sums), total / len(points)


def posteriors(points: Floats, model: Gaussians) -> Iterator[tuple[Floats, Floats]]:
    """Block by block, the (rows, k) responsibilities and the (rows,) log-likelihoods."""
    for _, responsibilities, likelihoods in _blocks(points, _form(model)):
        yield responsibilities.T, likelihoods


def assign(points: Floats, model: Gaussians) -> Assignment:
    blocks = [(r.argmax(axis=1), r.max(axis=1), ll.sum()) for r, ll in posteriors(points, model)]
    clusters, probabilities, likelihoods = zip(*blocks, strict=True)
    mean = float(np.sum(likelihoods) / len(points))
    return Assignment(np.concatenate(clusters), np.concatenate(probabilities), mean)


def regression(loadings: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The factors' posterior: β, (rank, d), with mean β(x − μ), and its covariance."""
    weighted = loadings.T / noise
    covariance = np.linalg.inv(np.eye(len(weighted)) + weighted @ loadings)
    return covariance @ weighted, covariance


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


class _Factored:
    """Σ⁻¹ = Ψ⁻¹ − Ψ⁻¹Wβ, by Woodbury's identity, so that no d × d matrix is ever formed."""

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
        """x and x², stacked."""
        terms = np.empty((2, *block.T.shape))
        np.subtract(block.T, self.centre[:, None], out=terms[0])
        np.square(terms[0], out=terms[1])
        return terms

    def log_joint(self, terms: Floats) -> Floats:
        x, squares = terms
        explained = np.einsum("qn,qn->n", self.weighted @ x, self.beta @ x)
        shared = (explained - (1 / self.noise) @ squares) / 2
        return self.linear @ x + shared + self.constants[:, None]

    def sums(self, terms: Floats, responsibilities: Floats) -> Floats:
        x, squares = terms
        weights = np.vstack([responsibilities, self.beta @ x])
        return np.column_stack([weights.sum(axis=1), weights @ x.T, weights @ squares.T])

    def unpack(self, sums: Floats) -> Moments:
        k = len(self.constants)
        firsts, seconds = np.hsplit(sums[:, 1:], 2)
        origins = np.tile(self.centre, (k, 1))
        return Moments(sums[:k, 0], firsts[:k], seconds[:k], origins, firsts[k:])


_Form = _Whitened | _Expanded | _Factored


def _form(model: Gaussians) -> _Form:
    if model.loadings is not None:
        return _Factored(model, model.loadings)
    exact, (k, d) = _Whitened(model), model.means.shape
    if exact.diagonal or d <= 5 * k:
        expanded = _Expanded(exact, centre=model.weights @ model.means)
        if expanded.cancellation < _MOST_CANCELLATION:
            return expanded
    return exact


def _blocks(points: Floats, form: _Form) -> Iterator[tuple[Floats, Floats, Floats]]:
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
