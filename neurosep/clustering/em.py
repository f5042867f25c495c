"""Expectation-maximisation for a Gaussian mixture: starts, the M-step and restarts."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from neurosep import limits
from neurosep.arrays import Flags, Floats, Ints, divided
from neurosep.clustering import lowrank, starts
from neurosep.clustering.families import FAMILIES, LOW_RANK, Family
from neurosep.clustering.gaussians import Gaussians, Moments
from neurosep.clustering.hurdles import Hurdles, is_same
from neurosep.clustering.sweep import WIDTH_SDS, Background, imputed, moments, posteriors
from neurosep.errors import InputError

_TRIAL_ROWS = 20_000  # restarts compete on a sample, and only the winner meets every row
_TRIAL_TOLERANCE, _TRIAL_ITERATIONS = 1e-3, 15
_FILLING_ITERATIONS = 3
_BACKGROUND = 0.001  # the share of a real table's rows that fit no cluster; more eats small groups
_EMPTY = 1e-10  # rows


class Bulk(NamedTuple):
    """The usual values of a table's columns, which are neither shared nor far from the others."""

    variances: Floats  # (d,)
    lowest: Floats
    highest: Floats
    hurdles: Hurdles | None


@dataclass(frozen=True)
class Options:
    covariance_type: str = "full"
    reg_covar: float = 1e-6  # as a share of each column's variance
    shrinkage: float = 4.0  # pseudo-rows of the pooled covariance, for each column of a matrix
    n_init: int = 10
    max_iter: int = 500
    tol: float = 1e-8  # on the means' movement, in each column's standard deviations
    least_gain: float = 0.0  # in a row's log-likelihood; a smaller change also ends a run
    blur: tuple[float, ...] = ()  # like `reg_covar` and added to it, for each column
    bulk: Bulk | None = field(default=None, compare=False)  # if the table may be spoilt

    @property
    def family(self) -> Family:
        return FAMILIES[self.covariance_type]

    def floor(self, variances: Floats) -> Floats:
        """(d,): what is added to every cluster's variances."""
        return np.add(self.reg_covar, self.blur or 0) * variances


class Result(NamedTuple):
    model: Gaussians
    log_likelihood: float  # of a row, on average
    n_iter: int
    converged: bool


class Sample(NamedTuple):
    """Some rows of a table, also in the form that the starts need."""

    points: Floats  # (rows, d)
    whole: Floats  # with expected values in place of holes and far values
    is_far: Flags  # (rows, d): beyond the bulk of its column, or shared and apart from it
    variances: Floats  # (d,)

    @classmethod
    def of(cls, points: Floats, variances: Floats, bulk: Bulk | None) -> Self:
        if not bulk:
            return cls(points, filled(points, variances), np.zeros(points.shape, bool), variances)
        is_far = (points < bulk.lowest) | (points > bulk.highest)
        for place, value, is_apart in zip(*bulk.hurdles[:3], strict=True) if bulk.hurdles else ():
            is_far[is_same(points[:, place], value), place] |= is_apart
        usual = np.where(is_far, np.nan, points)
        return cls(points, filled(usual, variances), is_far, variances)

    def start(self, labels: Ints, k: int, options: Options) -> Gaussians:
        """Start from a partition. Far values count where nearly all of a cluster's are far."""
        members, whole = labels == np.arange(k)[:, None], self.whole
        if self.is_far.any():
            is_far_group = members @ (self.is_far - 0.9) > 0
            whole = np.where(self.is_far & is_far_group[labels], self.points, whole)
        model = start(whole, labels, k, options, self.variances)
        if hurdles := options.bulk and options.bulk.hurdles:
            return model.with_hurdles(hurdles, members @ hurdles.split(self.points)[1].T)
        return model


def fit(points: Floats, k: int, options: Options, rng: np.random.Generator) -> Result:
    """The best of several starts from k-means, for (rows, d) points."""
    variances = column_variances(points)
    sample = sample_rows(points, _TRIAL_ROWS, k, rng)
    whole = filled(sample, variances)
    scaled = (whole - whole.mean(axis=0)) / np.sqrt(variances)
    partitions = (starts.k_means(scaled, k, rng)[0] for _ in range(options.n_init))
    models = [start(whole, labels, k, options, variances) for labels in partitions]
    if len(models) > 1:
        brief = replace(
            options,
            tol=max(options.tol, _TRIAL_TOLERANCE),
            max_iter=min(options.max_iter, _TRIAL_ITERATIONS),
        )
        trials = (converge(sample, model, brief, variances) for model in models)
        models = [max(trials, key=lambda trial: trial.log_likelihood).model]
    return converge(points, models[0], options, variances)


def fit_from(points: Floats, means: Floats, options: Options) -> Result:
    """Start from these means, identity covariances and equal weights."""
    k, d = means.shape
    identity = np.ones((k, d)) if options.family.diagonal else np.tile(np.eye(d), (k, 1, 1))
    model = Gaussians(np.full(k, 1 / k), means, identity)
    return converge(points, model, options, column_variances(points))


def filled(points: Floats, variances: Floats) -> Floats:
    """For the starts, which need whole rows: each hole as one low-rank Gaussian expects it."""
    is_hole = np.isnan(points)
    if not is_hole.any():
        return points
    means = divided(np.nansum(points, axis=0), np.sum(~is_hole, axis=0).astype(float))
    whole = np.where(is_hole, means, points)
    options = Options(LOW_RANK, max_iter=_FILLING_ITERATIONS, tol=0)
    for _ in range(2):  # the first guess hides the weaker factors
        model = start(whole, np.zeros(len(whole), int), 1, options, variances)
        whole = imputed(points, converge(points, model, options, variances).model)
    return whole


def start(points: Floats, labels: Ints, k: int, options: Options, variances: Floats) -> Gaussians:
    """The M-step for whole rows that each belong wholly to one cluster."""
    if options.covariance_type in ("full", "tied"):
        limits.check("columns with full or tied covariances", points.shape[1])
    members = [points[labels == cluster] for cluster in range(k)]
    counts = np.array([len(rows) for rows in members], float)
    means = divided(np.array([rows.sum(axis=0) for rows in members]), counts[:, None])
    if options.covariance_type == LOW_RANK:
        weights = np.maximum(counts, _EMPTY) / len(points)
        return lowrank.start(weights, means, points - means[labels], options.floor(variances))
    offsets = [rows - mean for rows, mean in zip(members, means, strict=True)]
    seconds = [np.sum(x**2, axis=0) if options.family.diagonal else x.T @ x for x in offsets]
    return maximise(Moments(counts, 0 * means, np.array(seconds), means), options, variances)


def bic(log_likelihood: float, rows: int, parameters: float) -> float:
    return float(-2 * rows * log_likelihood + parameters * np.log(rows))


def n_parameters(model: Gaussians, covariance_type: str) -> int:
    k, d = model.means.shape
    own = k - 1 + k * d + (k * len(model.hurdles.values) if model.hurdles else 0)
    if model.loadings is not None:
        return own + lowrank.n_parameters(*model.loadings.shape)
    return own + FAMILIES[covariance_type].n_parameters(k, d)


def responsibilities(points: Floats, model: Gaussians) -> Floats:
    return np.concatenate([block for block, _ in posteriors(points, model)])


def distinct_rows(points: Floats, enough: int) -> Floats:
    """At least `enough` distinct rows if there are that many, and otherwise all of them."""
    found = points[:0]
    for start in range(0, len(points), _TRIAL_ROWS):
        block = np.nan_to_num(points[start : start + _TRIAL_ROWS], nan=np.inf)
        found = np.unique(np.vstack([found, block]), axis=0)
        if len(found) >= enough:
            break
    return np.where(np.isinf(found), np.nan, found)


def maximise(sums: Moments, options: Options, variances: Floats) -> Gaussians:
    """πₖ = Nₖ / N, then μₖ, then Σₖ about the new μₖ, drawn towards the pooled covariance.

    A cluster that has emptied takes the pooled covariance, and may fill again.
    """
    counts, diagonal = np.maximum(sums.counts, _EMPTY), options.family.diagonal
    steps = sums.firsts / counts[:, None]
    shifts = steps * sums.firsts if diagonal else steps[:, :, None] * sums.firsts[:, None]
    scatters = sums.seconds - shifts
    pooled = scatters.sum(axis=0) / counts.sum()
    borrowed = options.shrinkage * (1 if diagonal else len(variances)) + (counts == _EMPTY)
    own = ((scatters.T + np.multiply.outer(pooled.T, borrowed)) / (counts + borrowed)).T
    floor = options.floor(variances) if diagonal else np.diag(options.floor(variances))
    covariances = options.family.constrain(own + floor, pooled + floor)
    return Gaussians(counts / counts.sum(), sums.origins + steps, covariances)


def converge(points: Floats, model: Gaussians, options: Options, variances: Floats) -> Result:
    sums, likelihood = expect(points, model, options, variances)
    for done in range(1, options.max_iter + 1):
        earlier, earlier_likelihood = model, likelihood
        model = improved(model, sums, options, variances)
        sums, likelihood = expect(points, model, options, variances)
        gain = abs(likelihood - earlier_likelihood)
        if move(earlier, model, variances) < options.tol or gain < options.least_gain:
            return Result(model, likelihood, done, converged=True)
    return Result(model, likelihood, options.max_iter, converged=False)


def expect(
    points: Floats, model: Gaussians, options: Options, variances: Floats
) -> tuple[Moments, float]:
    """The E-step: the moments, and a row's mean log-likelihood."""
    background = Background(_BACKGROUND, WIDTH_SDS * np.sqrt(variances))
    return moments(points, model, background if options.bulk else None)


def improved(model: Gaussians, sums: Moments, options: Options, variances: Floats) -> Gaussians:
    """The M-step."""
    if model.loadings is None:
        better = maximise(sums, options, variances)
    else:
        counted = sums._replace(counts=np.maximum(sums.counts, _EMPTY))
        better = lowrank.maximise(counted, model, options.floor(variances))
    return better.with_hurdles(model.hurdles, sums.outcomes) if model.hurdles else better


def move(before: Gaussians, after: Gaussians, variances: Floats) -> float:
    """The largest of any mean, in its column's standard deviations."""
    return float(np.max(np.abs(after.means - before.means) / np.sqrt(variances)))


def sample_rows(points: Floats, rows: int, k: int, rng: np.random.Generator) -> Floats:
    """About that many, with k distinct ones among them."""
    distinct = distinct_rows(points, k)
    if len(distinct) < k:
        raise InputError(f"{k} clusters need {k} distinct rows, but there are {len(distinct)}")
    if len(points) <= rows:
        return points
    sample = points[rng.choice(len(points), rows, replace=False)]
    return sample if len(distinct_rows(sample, k)) >= k else np.vstack([distinct[:k], sample])


def column_variances(points: Floats) -> Floats:
    """A constant column has no scale of its own, and takes 1."""
    return np.array([x.var() if len(x) and np.ptp(x) else 1.0 for x in map(present, points.T)])


def present(column: Floats) -> Floats:
    """Without its holes."""
    return column[~np.isnan(column)] if np.isnan(column.min(initial=0)) else column
