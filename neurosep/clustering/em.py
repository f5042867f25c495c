"""Fit a Gaussian mixture by expectation-maximisation (EM), from one start or from several.

Points are (rows, d) arrays with NaN for a missing value. `variances` is always the (d,) variance of
each column over all clusters.
"""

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
from neurosep.wording import counted

_TRIAL_ROWS = 20_000  # The starts compete on a sample, and only the best is fitted to all rows.
_TRIAL_TOLERANCE, _TRIAL_ITERATIONS = 1e-3, 15
_FILLING_ITERATIONS = 3
# This share of a real table's rows fit no cluster. A larger share would swallow small groups.
_BACKGROUND = 0.001
_EMPTY = 1e-10  # An empty cluster counts as having this many rows.


class Bulk(NamedTuple):
    """A Bulk describes each column's usual values, leaving out point masses and far values.

    A point mass is a value that many rows share. `hurdles` lists the point masses.
    """

    variances: Floats  # (d,)
    lowest: Floats
    highest: Floats
    hurdles: Hurdles | None


@dataclass(frozen=True)
class Options:
    """Options holds the settings of one EM fit. `GaussianMixture` describes most of them."""

    covariance_type: str = "full"
    reg_covar: float = 1e-6  # as a share of each column's variance
    shrinkage: float = 4.0  # the pooled covariance's weight in rows, for each column of a matrix
    n_init: int = 10
    max_iter: int = 500
    tol: float = 1e-8  # on the means' movement, in each column's standard deviations
    least_gain: float = 0.0  # A smaller change in the mean log-likelihood also ends a run.
    blur: tuple[float, ...] = ()  # for each column, an addition to `reg_covar` for rounded values
    bulk: Bulk | None = field(default=None, compare=False)  # set if the table is screened

    @property
    def family(self) -> Family:
        """Return the family that `covariance_type` names, which must not be "lowrank" or "auto"."""
        return FAMILIES[self.covariance_type]

    def floor(self, variances: Floats) -> Floats:
        """Return the (d,) amounts that are added to every cluster's variances."""
        return np.add(self.reg_covar, self.blur or 0) * variances


class Result(NamedTuple):
    """A Result holds the mixture at the end of a run of EM, and says whether the run converged."""

    model: Gaussians
    log_likelihood: float  # the mean over the rows
    n_iter: int
    converged: bool


class Sample(NamedTuple):
    """A Sample holds some rows of a table, and a copy without missing values for the starts."""

    points: Floats  # (rows, d)
    whole: Floats  # (rows, d), with expected values in place of missing and far values
    is_far: Flags  # (rows, d): outside its column's usual range, or a point mass that lies apart
    variances: Floats  # (d,)

    @classmethod
    def of(cls, points: Floats, variances: Floats, bulk: Bulk | None) -> Self:
        """Make a Sample of (rows, d) points. Without a `bulk`, no value counts as far."""
        if not bulk:
            return cls(points, filled(points, variances), np.zeros(points.shape, bool), variances)
        is_far = (points < bulk.lowest) | (points > bulk.highest)
        for place, value, is_apart in zip(*bulk.hurdles[:3], strict=True) if bulk.hurdles else ():
            is_far[is_same(points[:, place], value), place] |= is_apart
        usual = np.where(is_far, np.nan, points)
        return cls(points, filled(usual, variances), is_far, variances)

    def start(self, labels: Ints, k: int, options: Options) -> Gaussians:
        """Return a starting mixture for the partition that the (rows,) `labels` give.

        A cluster's far values in a column are used only if nearly all its values there are far.
        """
        members, whole = labels == np.arange(k)[:, None], self.whole
        if self.is_far.any():
            is_far_group = members @ (self.is_far - 0.9) > 0
            whole = np.where(self.is_far & is_far_group[labels], self.points, whole)
        model = start(whole, labels, k, options, self.variances)
        if hurdles := options.bulk and options.bulk.hurdles:
            return model.with_hurdles(hurdles, members @ hurdles.split(self.points)[1].T)
        return model


def fit(points: Floats, k: int, options: Options, rng: np.random.Generator) -> Result:
    """Fit k clusters to (rows, d) points, from the best of several k-means starts."""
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
    """Run EM once, from these (k, d) means, identity covariances and equal weights."""
    k, d = means.shape
    identity = np.ones((k, d)) if options.family.diagonal else np.tile(np.eye(d), (k, 1, 1))
    model = Gaussians(np.full(k, 1 / k), means, identity)
    return converge(points, model, options, column_variances(points))


def filled(points: Floats, variances: Floats) -> Floats:
    """Return the points with each missing value filled in, as the starts need complete rows.

    Each value is its expectation under a single low-rank Gaussian, given the rest of its row.
    """
    is_hole = np.isnan(points)
    if not is_hole.any():
        return points
    means = divided(np.nansum(points, axis=0), np.sum(~is_hole, axis=0).astype(float))
    whole = np.where(is_hole, means, points)
    options = Options(LOW_RANK, max_iter=_FILLING_ITERATIONS, tol=0)
    for _ in range(2):  # The first filling, with the means, hides the weaker factors.
        model = start(whole, np.zeros(len(whole), int), 1, options, variances)
        whole = imputed(points, converge(points, model, options, variances).model)
    return whole


def start(points: Floats, labels: Ints, k: int, options: Options, variances: Floats) -> Gaussians:
    """Return a starting mixture, by an M-step on complete rows that each belong to one cluster."""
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
    """Return the Bayesian information criterion, given the mean log-likelihood of a row."""
    return float(-2 * rows * log_likelihood + parameters * np.log(rows))


def n_parameters(model: Gaussians, covariance_type: str) -> int:
    """Return the number of free parameters in the mixture."""
    k, d = model.means.shape
    own = k - 1 + k * d + (k * len(model.hurdles.values) if model.hurdles else 0)
    if model.loadings is not None:
        return own + lowrank.n_parameters(*model.loadings.shape)
    return own + FAMILIES[covariance_type].n_parameters(k, d)


def responsibilities(points: Floats, model: Gaussians) -> Floats:
    """Return the (rows, k) probabilities that each row belongs to each cluster."""
    return np.concatenate([block for block, _ in posteriors(points, model)])


def distinct_rows(points: Floats, enough: int) -> Floats:
    """Return at least `enough` distinct rows, or all the distinct rows if there are fewer."""
    found = points[:0]
    for start in range(0, len(points), _TRIAL_ROWS):
        block = np.nan_to_num(points[start : start + _TRIAL_ROWS], nan=np.inf)
        found = np.unique(np.vstack([found, block]), axis=0)
        if len(found) >= enough:
            break
    return np.where(np.isinf(found), np.nan, found)


def maximise(sums: Moments, options: Options, variances: Floats) -> Gaussians:
    """Take the M-step for a covariance family other than the low-rank one.

    The step finds πₖ = Nₖ / N, then μₖ, and then Σₖ about the new μₖ, which is shrunk towards the
    pooled covariance. A cluster that has emptied takes the pooled covariance, and may fill again.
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
    """Run EM from this model until it converges, or for `options.max_iter` iterations."""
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
    """Take the E-step, and return the moments and the mean log-likelihood of a row."""
    background = Background(_BACKGROUND, WIDTH_SDS * np.sqrt(variances))
    return moments(points, model, background if options.bulk else None)


def improved(model: Gaussians, sums: Moments, options: Options, variances: Floats) -> Gaussians:
    """Take the M-step for any covariance family, including the update of the point masses."""
    if model.loadings is None:
        better = maximise(sums, options, variances)
    else:
        counted = sums._replace(counts=np.maximum(sums.counts, _EMPTY))
        better = lowrank.maximise(counted, model, options.floor(variances))
    return better.with_hurdles(model.hurdles, sums.outcomes) if model.hurdles else better


def move(before: Gaussians, after: Gaussians, variances: Floats) -> float:
    """Return the largest change in any mean, in standard deviations of its column."""
    return float(np.max(np.abs(after.means - before.means) / np.sqrt(variances)))


def sample_rows(points: Floats, rows: int, k: int, rng: np.random.Generator) -> Floats:
    """Return a random sample of about `rows` rows, of which at least k are distinct.

    Raise InputError if the points have fewer than k distinct rows.
    """
    distinct = distinct_rows(points, k)
    if len(distinct) < k:
        raise InputError(
            f"Finding {counted(k, 'cluster')} needs {counted(k, 'distinct row')}, but the table "
            f"has only {len(distinct)}. Ask for fewer clusters."
        )
    if len(points) <= rows:
        return points
    sample = points[rng.choice(len(points), rows, replace=False)]
    return sample if len(distinct_rows(sample, k)) >= k else np.vstack([distinct[:k], sample])


def column_variances(points: Floats) -> Floats:
    """Return the (d,) variances of the columns, with 1 for a constant column."""
    return np.array([x.var() if len(x) and np.ptp(x) else 1.0 for x in map(present, points.T)])


def present(column: Floats) -> Floats:
    """Return the values of a column that are not missing."""
    return column[~np.isnan(column)] if np.isnan(column.min(initial=0)) else column
