import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosep import GaussianMixture
from tests.support import blobs, research_data

FAMILIES = ["full", "tied", "diag", "spherical"]
TEXTBOOK = {"reg_covar": 0, "shrinkage": 0, "tol": 0}


def overlapping(rows, columns, k):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 2 / np.sqrt(columns), (k, columns))
    return centres[rng.integers(k, size=rows)] + rng.standard_normal((rows, columns)), centres


def test_matches_the_published_implementation():
    known = np.load(research_data("reference/gaussian_mixture.npz"))
    means, points = known["means_init"], known["points"]
    model = GaussianMixture(len(means), means_init=means, max_iter=int(known["n_iter"]), **TEXTBOOK)
    model.fit(points)
    for name in ("means", "covariances", "weights"):
        np.testing.assert_allclose(getattr(model, f"{name}_"), known[name], rtol=0, atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(points), known["posteriors"], rtol=0, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("columns", [1, 4, 25], ids=["one column", "expanded", "whitened"])
def test_agrees_with_scikit_learn_from_the_same_start(family, columns):
    points, means = overlapping(9000, columns, 3)
    identity = {
        "full": np.tile(np.eye(columns), (3, 1, 1)),
        "tied": np.eye(columns),
        "diag": np.ones((3, columns)),
        "spherical": np.ones(3),
    }
    shared = {"covariance_type": family, "means_init": means, "max_iter": 8}
    start = {"weights_init": np.full(3, 1 / 3), "precisions_init": identity[family]}
    theirs = mixture.GaussianMixture(3, reg_covar=0, tol=0, **shared, **start).fit(points)
    ours = GaussianMixture(3, **shared, **TEXTBOOK).fit(points)
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    for method in ("bic", "aic", "score", "score_samples", "predict_proba"):
        np.testing.assert_allclose(getattr(ours, method)(points), getattr(theirs, method)(points))


@pytest.mark.parametrize("family", FAMILIES)
def test_unregularised_the_likelihood_never_falls(family):
    points, _ = overlapping(400, 3, 4)
    options = {"covariance_type": family, "means_init": points[:4], **TEXTBOOK}
    scores = [
        GaussianMixture(4, max_iter=n, **options).fit(points).score(points) for n in range(40)
    ]
    assert np.diff(scores).min() > -1e-12
    assert scores[-1] > scores[1]


def test_tight_clusters_far_from_the_origin_lose_no_digits():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(centre, 1e-3, (200, 2)) for centre in (1e6, 1e6 + 1e4)])
    model = GaussianMixture(2, means_init=points[[0, -1]], max_iter=3, **TEXTBOOK).fit(points)
    np.testing.assert_allclose(model.covariances_[0], np.cov(points[:200].T, ddof=0), rtol=1e-5)
    density = multivariate_normal(model.means_[0], model.covariances_[0]).logpdf(points[:5])
    np.testing.assert_allclose(model.score_samples(points[:5]), density + np.log(0.5))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda x: np.repeat(x[:4], 20, axis=0), id="duplicate rows"),
        pytest.param(lambda x: np.c_[x, np.full(len(x), 7.0)], id="constant column"),
        pytest.param(lambda x: np.c_[x, x @ [1, 2, 3], x[:, 0]], id="collinear columns"),
        pytest.param(lambda x: np.tile(x[:8], 10), id="more columns than rows"),
    ],
)
def test_survives_degenerate_tables(family, spoil):
    points = spoil(blobs()[0])
    model = GaussianMixture(3, covariance_type=family, random_state=0).fit(points)
    assert np.isfinite(model.score(points))
    assert len(set(model.predict(points))) == 3


def test_survives_a_cluster_that_empties():
    points, classes = blobs()
    means = [*(points[classes == c][0] for c in range(3)), [1e4, 1e4, 1e4]]
    model = GaussianMixture(4, means_init=means).fit(points)
    assert np.isfinite(model.covariances_).all()
    assert adjusted_rand_score(classes, model.predict(points)) == 1


@given(st.lists(st.integers(-9, 9), min_size=3, max_size=3), st.sampled_from(FAMILIES[:3]))
def test_units_do_not_matter(exponents, family):
    points, classes = blobs()
    model = GaussianMixture(3, covariance_type=family, random_state=0)
    assert adjusted_rand_score(classes, model.fit_predict(points * 10.0 ** np.r_[exponents])) == 1


def test_works_in_a_pipeline():
    points, classes = blobs()
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(3, random_state=0))
    assert adjusted_rand_score(classes, pipeline.fit(points).predict(points)) == 1


@parametrize_with_checks([GaussianMixture(2, n_init=2)])
def test_keeps_scikit_learns_conventions(estimator, check):
    check(estimator)
