from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from neurosep import Decoder
from neurosep.decoding import ridge
from tests.support import SIDE_RATE, trial


def lagged_matrix(eeg, lags):
    """Row t holds eeg[t + lag] for each lag, and zeros past the ends."""
    silence = np.zeros(eeg.shape[1])
    rows = [
        [eeg[t + n] if 0 <= t + n < len(eeg) else silence for n in lags] for t in range(len(eeg))
    ]
    return np.reshape(rows, (len(eeg), -1))


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]], ids=["folds by time", "folds by stimulus"])
@pytest.mark.parametrize(("first", "last"), [(-4, 8), (2, 6), (-6, -2), (0, 0)])
def test_the_weights_are_scikit_learns(seeds, first, last):
    eeg, heard = zip(*(trial(25 + seed, seed) for seed in seeds), strict=True)
    eeg, heard = [x + 3 for x in eeg], [np.c_[y, y**2] for y in heard]
    lags = (1000 * first / SIDE_RATE, 1000 * last / SIDE_RATE)
    decoder = Decoder.train(eeg, heard, SIDE_RATE, lags=lags, ridge=0.5, preprocess=False)
    x = np.vstack([lagged_matrix(part, range(first, last + 1)) for part in eeg])
    theirs = Ridge(alpha=0.5 * len(x) * x.var(axis=0).mean()).fit(x, np.vstack(heard))
    np.testing.assert_allclose(decoder.weights.reshape(-1, 2), theirs.coef_.T, atol=1e-10)


@pytest.mark.parametrize("preprocess", [True, False])
def test_a_positive_lag_is_eeg_after_the_sound(preprocess):
    rng = np.random.default_rng(0)
    heard = rng.standard_normal(60 * SIDE_RATE)
    eeg = rng.standard_normal((len(heard), 4))
    eeg[8:, 0] += heard[:-8]  # 125 ms later

    def trained(lags):
        return Decoder.train([eeg], [heard], SIDE_RATE, lags=lags, preprocess=preprocess)

    decoder = trained((-250, 250))
    assert decoder.lags[decoder.weights[:, 0, 0].argmax()] == 125
    assert trained((60, 250)).correlation > 0.5 > 0.1 > trained((-250, -60)).correlation


@pytest.mark.parametrize("channels", [1, 40], ids=["too small for Lanczos", "Lanczos"])
def test_many_ridge_values_at_once_give_what_each_gives_alone(channels):
    eeg, heard = trial(200, 0, channels=channels)
    gathered = ridge.Accumulator(channels, 20, 1)
    gathered.add(ridge.padded(eeg.T, range(20)), heard[:, None])
    sums, ridges = gathered.sums(), [0.003, 0.1, 1, 100]
    with patch.object(ridge, "cho_factor", wraps=ridge.cho_factor) as cholesky:
        together = ridge.solve(sums, ridges, np.float32)
    assert cholesky.called is (channels == 1)
    for weights, value in zip(together, ridges, strict=True):
        (alone,) = ridge.solve(sums, [value])
        assert np.linalg.norm(weights - alone) < 1e-3 * np.linalg.norm(alone)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(-4, 3), st.integers(1, 6))
def test_the_sums_are_those_of_the_explicit_matrix(lengths, first, count):
    rng, lags = np.random.default_rng(0), range(first, first + count)
    trials = [(rng.standard_normal((n, 3)), rng.standard_normal((n, 2))) for n in lengths]
    gathered = ridge.Accumulator(3, count, 2)
    for eeg, targets in trials:
        gathered.add(ridge.padded(eeg.T, lags), targets)
    x = np.vstack([lagged_matrix(eeg, lags) for eeg, _ in trials])
    sums = gathered.sums()
    np.testing.assert_allclose(sums.xx, x.T @ x, atol=1e-10)
    np.testing.assert_allclose(sums.xy, x.T @ np.vstack([y for _, y in trials]), atol=1e-10)
