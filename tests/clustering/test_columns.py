import numpy as np
import pytest

from neurosep.clustering import scaling
from neurosep.clustering.columns import reasons_to_leave_out

RNG = np.random.default_rng(0)
FEATURE = RNG.standard_normal(120)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (np.arange(120), "counter"),
        (np.arange(120)[::-1], "counter"),
        (np.tile(np.arange(40) * 0.0232, 3).round(3), "time stamp"),
        (1.7e9 + np.cumsum(RNG.uniform(1, 9, 120)), "time stamp"),
        (RNG.permutation(120), "row index"),
        (RNG.integers(3, size=120), "code"),
        (np.repeat(RNG.permutation(1000)[:20], 6), "identifier"),
        (np.full(120, 2.5), "constant"),
        (np.r_[np.full(119, 661794), 661504], "nearly constant"),
        (np.r_[FEATURE[:20], np.full(100, np.nan)], "missing"),
    ],
)
def test_columns_that_are_no_features_are_known_by_their_values(column, reason):
    kept, left_out = reasons_to_leave_out([FEATURE, column.astype(float)])
    assert kept is None
    assert reason in left_out


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(RNG.integers(170, 230, 120), id="whole millimetres"),
        pytest.param(np.cumsum(RNG.standard_normal(120)), id="a slow drift"),
        pytest.param(np.sort(RNG.lognormal(size=120)), id="a sorted feature"),
        pytest.param(1000 + 0.01 * FEATURE, id="a small spread on a large mean"),
        pytest.param(np.maximum(FEATURE, 0), id="zero when unvoiced"),
    ],
)
def test_real_features_that_resemble_them_are_kept(column):
    assert reasons_to_leave_out([FEATURE, column.astype(float)]) == [None, None]


def test_a_table_of_nothing_but_ratings_is_kept():
    assert reasons_to_leave_out(RNG.integers(1, 8, (3, 50)).astype(float)) == [None] * 3


def learnt(values):
    flags = {"screen": True, "log": True, "standardise": True, "is_k_given": True}
    return scaling.learn(values, **flags)[0]


def test_only_positive_columns_with_a_long_tail_are_logged():
    counts = np.r_[0, np.random.default_rng(0).geometric(0.2, 119)]
    values = np.c_[np.exp(FEATURE), np.exp(FEATURE) - 1, FEATURE + 10, counts]
    found = learnt(values)
    assert found.logged.tolist() == [True, False, False, False]
    standardised = (FEATURE - FEATURE.mean()) / FEATURE.std()
    np.testing.assert_allclose(found.apply(values)[:, 0], standardised)


@pytest.mark.parametrize("outlying", [0, -150, 0.001, 1e9])
def test_an_outlying_value_neither_brings_a_logarithm_nor_prevents_one(outlying):
    values = np.c_[100 * np.exp(FEATURE / 1.5), 100 + FEATURE]
    values[3, 0] = values[8, 1] = outlying
    found = learnt(values)
    assert found.logged.tolist() == [True, False]
    np.testing.assert_allclose(found.scales, FEATURE.std() / np.r_[1.5, 1], rtol=0.02)
    assert np.abs(found.apply(values)[[3, 8], [0, 1]]).min() > 10
