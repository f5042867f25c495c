"""Missing values, against the textbook's formulas applied a row at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from neurosep import GaussianMixture
from neurosep.clustering import em, selection, sweep
from neurosep.clustering.gaussians import Gaussians, regression
from tests.support import wide_groups

FAMILIES = ["full", "tied", "diag", "spherical"]


def holed(points, share, seed=0):
    return np.where(np.random.default_rng(seed).random(points.shape) < share, np.nan, points)


def mixture(form, k, d, rng):
    """A model, and its covariances as matrices."""
    weights, means = rng.dirichlet(np.full(k, 5)), rng.normal(3, 1, (k, d))
    if form == "dense":
        roots = rng.standard_normal((k, d, d + 2))
        return Gaussians(weights, means, roots @ roots.mT), roots @ roots.mT
    own = rng.uniform(0.5, 2, (k, d))
    if form == "diagonal":
        return Gaussians(weights, means, own), own[:, None] * np.eye(d)
    loadings, own = rng.standard_normal((d, d // 2)), np.tile(own[0], (k, 1))
    return Gaussians(weights, means, own, loadings), own[:, None] * np.eye(
        d
    ) + loadings @ loadings.T


def naive_step(points, model, matrices, background):
    """Log-densities, and each cluster's sums of 1, x and xxᵀ."""
    k, d = model.means.shape
    densities, counts, firsts, seconds = [], np.zeros(k), np.zeros((k, d)), np.zeros((k, d, d))
    for row in points:
        seen, joint, expected = ~np.isnan(row), np.log(model.weights), []
        for c, (mean, matrix) in enumerate(zip(model.means, matrices, strict=True)):
            within = matrix[np.ix_(seen, seen)]
            if seen.any():
                joint[c] += multivariate_normal(mean[seen], within).logpdf(row[seen])
            gain = np.linalg.solve(within, matrix[seen]).T
            expected.append((mean + gain @ (row - mean)[seen], matrix - gain @ matrix[seen]))
        flat = [np.log(background.share / background.widths[seen].prod())] if background else []
        densities.append(logsumexp([*joint, *flat]))
        for c, (x, spread) in enumerate(expected):
            share = np.exp(joint[c] - densities[-1])
            counts[c] += share
            firsts[c] += share * x
            seconds[c] += share * (np.outer(x, x) + spread)
    return np.array(densities), counts, firsts, seconds


@given(
    st.sampled_from(["dense", "diagonal", "low rank"]),
    st.integers(1, 3),
    st.integers(1, 9),
    st.sampled_from([0.05, 0.5]),
    st.booleans(),
    st.integers(0, 99),
)
def test_densities_and_moments_are_those_of_the_textbook(form, k, d, share, has_background, seed):
    rng = np.random.default_rng(seed)
    model, matrices = mixture(form, k, d, rng)
    points = holed(rng.normal(3, 2, (25, d)), share, seed)
    points = points.clip(model.means.min(axis=0) - 1, model.means.max(axis=0) + 1)  # no outliers
    background = sweep.Background(0.2, rng.uniform(4, 9, d)) if has_background else None
    densities, counts, firsts, seconds = naive_step(points, model, matrices, background)
    if not background:
        np.testing.assert_allclose(sweep.assign(points, model).log_densities, densities, atol=1e-8)

    sums, likelihood = sweep.moments(points, model, background)
    assert likelihood == pytest.approx(densities.mean())
    shifts = sums.origins[:, :, None] * (firsts - counts[:, None] * sums.origins / 2)[:, None]
    seconds -= shifts + shifts.mT
    np.testing.assert_allclose(sums.counts, counts, atol=1e-8)
    np.testing.assert_allclose(sums.firsts, firsts - counts[:, None] * sums.origins, atol=1e-7)
    wanted = seconds if form == "dense" else seconds.diagonal(0, 1, 2)
    np.testing.assert_allclose(sums.seconds, wanted, atol=1e-6)
    if form == "low rank":
        beta, _ = regression(model.loadings, model.covariances[0])
        np.testing.assert_allclose(sums.factors, beta @ seconds.sum(axis=0), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_unregularised_the_likelihood_never_falls(family):
    points, _ = wide_groups([60, 40], columns=6)
    options = {"reg_covar": 0, "shrinkage": 0, "tol": 0, "n_init": 1, "random_state": 0}
    points = holed(points, 0.25)
    models = [GaussianMixture(2, covariance_type=family, max_iter=n, **options) for n in range(15)]
    scores = [model.fit(points).score(points) for model in models]
    assert np.diff(scores).min() > -1e-10
    assert scores[-1] > scores[1]


def test_values_that_are_missing_where_another_is_high_bias_nothing():
    truth = [[1, 0.8], [0.8, 1]]
    points = np.random.default_rng(0).multivariate_normal([0, 0], truth, 20_000)
    points[points[:, 0] > 0, 1] = np.nan
    model = GaussianMixture(1).fit(points)
    assert np.nanmean(points[:, 1]) < -0.6
    np.testing.assert_allclose(model.means_, 0, atol=0.04)
    np.testing.assert_allclose(model.covariances_[0], truth, atol=0.05)


def test_groups_are_found_where_no_row_is_whole():
    points, classes = wide_groups([80, 60, 40], columns=60, apart=1.5)
    points = holed(points, 0.15)
    assert np.isnan(points).any(axis=1).all()
    (found,) = selection.candidates(points, [3], em.Options("auto"), seed=0)
    assert adjusted_rand_score(classes, sweep.assign(points, found.result.model).clusters) > 0.95


def test_a_row_with_no_values_has_the_weights_and_a_column_with_none_is_refused():
    points, _ = wide_groups([60, 40], columns=4)
    model = GaussianMixture(2, random_state=0).fit(points)
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 4])[0], model.weights_)
    points[:, 2] = np.nan
    with pytest.raises(ValueError, match="all NaN"):
        model.fit(points)
