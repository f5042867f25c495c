"""The CCA decoder, against explicit matrices, and on EEG that follows onsets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

import neurosep
from neurosep import Decoder
from neurosep.decoders.cca import canonical
from neurosep.decoders.cca.canonical import Arrangement, solve
from neurosep.decoders.cca.covariances import Covariances, Lagged
from neurosep.decoding import ridge
from tests.support import RATE, SIDE_RATE, envelope, slow_noise, talkers, trial

pytestmark = pytest.mark.filterwarnings("ignore:The decoder does no better")


def explicit(signals, lagged):
    """The (frames, lags × signals) matrix, with enough zeros around it that nothing wraps."""
    rows = np.pad(signals - signals.mean(axis=1, keepdims=True), [(0, 0), (30, 30)])
    return np.vstack([np.roll(rows[lagged.signals], -lag, axis=1) for lag in lagged.lags]).T


@given(st.integers(0, 99), st.integers(-5, 3), st.integers(1, 5))
def test_covariances_are_those_of_the_explicit_lagged_matrices(seed, first, count):
    signals = slow_noise((5, 60), np.random.default_rng(seed))
    eeg, sound = Lagged(slice(3), range(3)), Lagged(slice(3, 5), range(first, first + count))
    expected = explicit(signals, eeg).T @ explicit(signals, sound)
    np.testing.assert_allclose(Covariances.of(signals, 12).between(eeg, sound), expected, atol=1e-3)


def test_the_filters_add_up_the_textbook_pairs_by_their_squared_correlations(monkeypatch):
    monkeypatch.setattr(canonical, "_SOUND_SHRINKAGE", 0)
    signals = slow_noise((5, 900), np.random.default_rng(0))
    signals[0] += np.roll(signals[3], 4)
    signals[1] += np.roll(signals[4], 2)
    arranged = Arrangement.of(3, 2, range(-8, 14))
    x, y = explicit(signals, arranged.eeg), explicit(signals, arranged.sound)
    pairs = solve(Covariances.of(signals, arranged.reach), arranged, 0)
    correlations = np.cos(linalg.subspace_angles(x, y))[::-1]
    products = np.sum((x @ pairs.eeg) * (y @ pairs.sound), axis=0)
    np.testing.assert_allclose(products, correlations**3, atol=1e-3)

    # The matched rows give the same evidence, with no filter on the sound's side.
    eeg, features = (explicit(signals, Lagged(x, range(1))).T for x in (slice(3), slice(3, 5)))
    rows = ridge.predict(ridge.padded(eeg, arranged.lags), pairs.filters(arranged))
    shifted = [np.roll(features, shift, axis=1) for shift in (0, 3, 7)]
    by_rows = [np.sum(rows * each) for each in shifted]
    by_pairs = [np.sum((x @ pairs.eeg) * (np.roll(y, n, axis=0) @ pairs.sound)) for n in (0, 3, 7)]
    np.testing.assert_allclose(by_rows / by_rows[0], by_pairs / by_pairs[0], atol=1e-3)


def following_onsets(seed, seconds=30):
    """Two voices, and EEG that responds to the first one's rises, but hardly to its level."""
    voices = talkers(seconds, seed)
    rises = np.maximum(np.diff(np.log(envelope(voices[0]).clip(0) + 0.01), prepend=0), 0)
    response = np.outer(np.roll(rises / rises.std(), 8), np.cos(np.arange(6)))
    noise = slow_noise((6, len(rises)), np.random.default_rng(seed)).T
    return 0.07 * response + noise, *voices


@pytest.fixture(scope="module")
def trials():
    return [following_onsets(seed) for seed in range(6)]


def trained(trials, **options):
    eeg, attended, _ = zip(*trials, strict=True)
    return Decoder.train(eeg, attended, SIDE_RATE, audio_rate=RATE, **options)


def accuracy(decoder, trials):
    eeg, attended, ignored = zip(*trials, strict=True)
    given = {"ignored": ignored, "audio_rate": RATE, "windows": [1]}
    return neurosep.test(decoder, eeg, attended, SIDE_RATE, **given).accuracy[1]


def test_it_decides_better_than_ridge_regression_on_the_envelope(trials):
    ours, plain = (accuracy(trained(trials[:3], method=x), trials[3:]) for x in (None, "ridge"))
    assert ours > plain + 0.05


@pytest.mark.parametrize(
    "options",
    [{}, {"feature": "mel, Flux"}, {"method": "ridge", "feature": ["envelope", "onsets"]}],
)
def test_every_list_of_features_steers_by_all_of_its_evidence(trials, options):
    eeg, attended, ignored = trials[5]
    side = trained(trials[:4], **options).decode(eeg, SIDE_RATE)
    assert side.shape == (1, 30 * 32)
    stems = {"ignored": ignored, "attended": attended}
    found = neurosep.separate(attended + ignored, RATE, side, stems=stems)
    assert found.attention["attended"] > 0.8
    assert found.p_value < 0.05


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_estimate_that_was_changed_steers_as_it_now_is(trials):
    eeg, attended, ignored = trials[5]
    side = trained(trials[:4]).decode(eeg, SIDE_RATE)
    assert type(side - side.mean()) is np.ndarray
    side[0] = envelope(ignored)[::2]
    found = neurosep.separate(attended + ignored, RATE, side, stems=[attended, ignored])
    assert found.attention["stem_2"] > 0.9


def test_a_short_calibration_gains_from_other_listeners(trials):
    short = [following_onsets(9, seconds=21)]
    adapted = trained(short, start_from=trained(trials[:3]))
    assert adapted.report["borrowed_seconds"] >= 50
    assert accuracy(adapted, trials[3:]) > accuracy(trained(short), trials[3:]) + 0.05


def test_others_whose_response_is_the_opposite_are_not_trusted():
    eeg, heard = zip(*(trial(20, seed, noise=3) for seed in range(10)), strict=True)
    others = Decoder.train([-x for x in eeg[:5]], heard[:5], SIDE_RATE)
    adapted = Decoder.train(eeg[5:], heard[5:], SIDE_RATE, start_from=others)
    assert adapted.report["borrowed_seconds"] <= 15
    assert adapted.correlation > 0.5


@pytest.mark.parametrize(
    ("earlier", "now", "cause"),
    [
        ({}, {}, "trained on this EEG"),
        ({"method": "ridge"}, {}, "cannot be adapted"),
        ({}, {"method": "ridge"}, "cannot adapt"),
        ({}, {"lags": (0, 300)}, "another lags"),
        ({}, {"feature": "envelope"}, "has the features envelope,onsets"),
    ],
)
def test_a_decoder_that_cannot_be_started_from_is_refused(earlier, now, cause):
    eeg, heard = trial(30, 0)
    start = Decoder.train([eeg], [heard], SIDE_RATE, **earlier)
    with pytest.raises(ValueError, match=cause):
        Decoder.train([eeg], [heard], SIDE_RATE, start_from=start, **now)
