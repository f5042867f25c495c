import numpy as np
import pytest
from scipy.special import kl_div
from sklearn.decomposition import non_negative_factorization

from neurosep import contrastive_nmf
from tests.support import research_data

WEIGHTS = {"delta": 3.0, "mu": 0.2, "beta": 0.1}
PRECISIONS = [(np.float64, 1e-8), (np.float32, 1e-3)]


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    return [rng.random(shape) + 0.01 for shape in [(23, 70), (23, 6), (6, 70), (5, 70)]]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_matches_the_published_implementation(dtype, tolerance):
    known = np.load(research_data("reference/contrastive_nmf.npz"))
    arrays = [known[name].astype(dtype) for name in ("v", "w_init", "h_init", "side")]
    options = {name: known[name].item() for name in ("delta", "mu", "beta", "n_iter")}
    w, h, cost = contrastive_nmf(*arrays, **options)
    assert w.dtype == h.dtype == cost.dtype == dtype
    assert relative_error(w, known["w"]) < tolerance
    assert relative_error(h, known["h"]) < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_the_cost_is_the_stated_one(problem, dtype, tolerance):
    v, *_, side = problem
    w, h, cost = contrastive_nmf(*(x.astype(dtype) for x in problem), n_sources=3, **WEIGHTS)
    s = side / np.linalg.norm(side, axis=1, keepdims=True)
    contrast = np.sum((h[:2] @ s.T) ** 2) - np.sum((h[2:] @ s.T) ** 2)
    expected = kl_div(v, w @ h).sum() + 0.2 * h.sum() + 0.1 * w.sum() - 3 / 2 * contrast
    assert cost[-1] == pytest.approx(expected, rel=tolerance)


def test_the_cost_is_recorded_at_each_interval_and_at_the_end(problem):
    every = contrastive_nmf(*problem, n_iter=25, cost_interval=1, **WEIGHTS)[2]
    some = contrastive_nmf(*problem, n_iter=25, **WEIGHTS)[2]
    assert len(every) == 25
    np.testing.assert_allclose(some, every[[9, 19, 24]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_without_weights_it_is_scikit_learns_nmf(problem):
    v, w, h, _ = problem
    ours = contrastive_nmf(*problem, n_iter=30)
    options = {"init": "custom", "solver": "mu", "beta_loss": 1, "max_iter": 30, "tol": 0}
    ht, wt, _ = non_negative_factorization(v.T, h.T.copy(), w.T.copy(), 6, **options)
    assert relative_error(ours[0] @ ours[1], (ht @ wt).T) < 1e-6


def test_contrast_draws_the_attended_rows_to_the_side_and_the_others_away(problem):
    def likeness(delta):
        h = contrastive_nmf(*problem, delta=delta)[1]
        return np.sum((h @ problem[3].T) ** 2, axis=1)

    change = likeness(5) - likeness(0)
    assert change[:3].sum() > 0 > change[3:].sum()


def test_negative_values_and_empty_rows_in_the_side_count_as_nothing(problem):
    *factors, side = problem
    untidy = np.vstack([np.where(side < 0.5, -side, side), np.zeros(70), -np.ones(70)])
    expected = contrastive_nmf(*factors, side * (side >= 0.5), **WEIGHTS)
    np.testing.assert_allclose(contrastive_nmf(*factors, untidy, **WEIGHTS)[1], expected[1])


def test_side_rows_past_the_attended_count_are_used(problem):
    *factors, side = problem
    all_rows, first_rows = (contrastive_nmf(*factors, s, **WEIGHTS)[1] for s in (side, side[:3]))
    assert relative_error(all_rows, first_rows) > 0.01


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_silence_gives_finite_factors_and_inputs_stay_as_they_were(problem, dtype):
    arrays = [x.astype(dtype) for x in problem]
    arrays[0][:, 20:40] = arrays[0][5] = 0
    copies = [x.copy() for x in arrays]
    assert all(np.isfinite(x).all() for x in contrastive_nmf(*arrays, **WEIGHTS))
    assert all(map(np.array_equal, arrays, copies))


@pytest.mark.parametrize(
    ("index", "spoil", "cause"),
    [(0, np.negative, "negative"), (1, np.transpose, "must be"), (3, lambda x: x * np.nan, "NaN")],
)
def test_bad_arrays_are_refused(problem, index, spoil, cause):
    problem[index] = spoil(problem[index])
    with pytest.raises(ValueError, match=cause):
        contrastive_nmf(*problem)
