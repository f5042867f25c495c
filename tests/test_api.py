import numpy as np
import pytest

from neurosep import separate
from tests.support import RATE, SAMPLES, SIDE_RATE, audio, duo, envelope, improvement

pytestmark = pytest.mark.filterwarnings(
    "ignore:The side information fits",
    "ignore:The result has low confidence",
    "ignore:Contrastive NMF",
)


@pytest.mark.parametrize(("stem", "side"), [("flute", "h"), ("strings", "h_strings")])
def test_one_mixture_gives_either_instrument(stem, side):
    mix = audio(SAMPLES / "mix.wav")
    result = separate(mix, 16_000, np.load(SAMPLES / f"{side}.npy"))
    assert improvement(audio(SAMPLES / f"{stem}.wav"), result.target, mix) > 10
    assert result.p_value < 0.05


@pytest.mark.parametrize("method", ["evidence", "paper"])
@pytest.mark.parametrize("pans", [None, [[1], [1]], [[1, 0.3], [0.4, 1]], np.eye(2, 5) + 0.2])
def test_the_stems_add_up_to_the_mixture_in_its_shape(method, pans):
    parts = np.transpose(duo(3.01))
    mix = parts.sum(axis=1) if pans is None else parts @ pans
    side, before = envelope(parts[:, 0]), mix.copy()
    result = separate(mix, RATE, side, method=method)
    assert result.target.shape == mix.shape
    np.testing.assert_allclose(result.target + result.residual, before, atol=1e-6)
    assert np.array_equal(mix, before)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["evidence", "paper"])
@pytest.mark.parametrize(("gain", "side_gain"), [(1e-3, 1), (1, 1e3), (1e-25, 1e-30), (1e25, 1e30)])
def test_levels_do_not_matter(method, gain, side_gain):
    mix, flute = audio(SAMPLES / "mix.wav"), audio(SAMPLES / "flute.wav")
    side = np.load(SAMPLES / "h.npy")
    plain = separate(mix, 16_000, side, method=method).target
    scaled = separate(gain * mix, 16_000, side_gain * side, method=method).target / gain
    assert improvement(flute, scaled, plain) == pytest.approx(0, abs=0.02)


def test_the_seed_decides_the_samples_and_threads_do_not():
    low, high = duo(4)
    first, again, other = (
        separate(low + high, RATE, envelope(low), seed=seed, threads=threads).target
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_silent_stretches_and_empty_side_rows_are_ordinary():
    low, high = (np.r_[np.zeros(2 * RATE), part, np.zeros(RATE)] for part in duo(8))
    side = np.vstack([envelope(high), 0 * envelope(high)])
    assert improvement(high, separate(low + high, RATE, side).target, low + high) > 5


def test_a_side_may_be_longer_if_its_start_is_given():
    low, high = duo(6)
    side = np.r_[np.ones(2 * SIDE_RATE), envelope(high), envelope(low)]
    result = separate(low + high, RATE, side, side_rate=SIDE_RATE, side_start=2)
    assert improvement(high, result.target, low + high) > 5
    with pytest.raises(ValueError, match=r"lasts 14\.00 s"):
        separate(low + high, RATE, side, side_rate=SIDE_RATE)


def test_a_side_that_fits_no_better_than_chance_warns():
    low, high = duo(6)
    with pytest.warns(UserWarning, match="no better than chance"):
        separate(low + high, RATE, np.random.default_rng(0).standard_normal(300))
