from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosep import Decoder
from neurosep.arrays import standardised
from neurosep.decoders.model import Model, held_out
from neurosep.decoders.ridge import Ridge
from neurosep.decoders.ridge.training import RIDGES
from neurosep.decoding import scores
from neurosep.decoding.curves import Curve
from neurosep.decoding.folds import plan_folds
from neurosep.decoding.model import Listening, TrainingSet
from neurosep.decoding.preprocessing import Eeg, resampled, screened
from neurosep.decoding.sign_hashes import Match
from neurosep.features import envelope
from tests.support import SIDE_RATE, eeg_for, slow_noise, trial


def as_trial(eeg, heard):
    return Listening(Eeg(eeg.T, np.ones(eeg.shape[1], bool)), heard[None])


def trained(trials):
    plan = plan_folds(unmarked([each.sounds for each in trials]), guard=23)
    data = TrainingSet(trials, plan, SIDE_RATE)
    found = Ridge((0, 200), ridge=(0.1,), preprocess=False).train(data)
    return Model(*found[:3], len(trials[0].eeg.data), 1, SIDE_RATE), data


def unmarked(targets):
    return [(target, np.ones(target.shape[1], bool)) for target in targets]


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(200, 1500)), min_size=2, max_size=9))
def test_however_trials_overlap_no_sample_is_within_reach_of_two_folds(stretches):
    stretches = [(4000, 1000), *stretches]
    heard = slow_noise((1, 5000), np.random.default_rng(0))
    targets = [heard[:, start : start + length] for start, length in stretches]
    pairs = combinations(enumerate(start for start, _ in stretches), 2)
    overlaps = [Match(i, j, later - earlier) for (i, earlier), (j, later) in pairs]
    plan = plan_folds(unmarked(targets), 10, None, overlaps)
    reached = np.zeros((plan.folds, 5000), bool)
    for (start, length), pieces in zip(stretches, plan.pieces, strict=True):
        for fold, _, inner in (piece for piece in pieces if piece.inner.stop > piece.inner.start):
            reached[
                fold, start + max(inner.start - 10, 0) : start + min(inner.stop + 10, length)
            ] = 1
    assert reached.sum(axis=0).max() == 1


def test_the_ridge_search_goes_on_past_its_grid_but_not_past_a_users():
    """The response is faint beside a common noise, which only large weights can cancel."""
    rng = np.random.default_rng(0)
    heard = slow_noise((4, 20 * SIDE_RATE), rng)
    eeg = [np.c_[0.01 * x, 0 * x] + rng.standard_normal((len(x), 1)) for x in heard]
    plain = {"preprocess": False, "lags": (0, 50)}
    found = Decoder.train(eeg, heard, SIDE_RATE, **plain)
    limited = Decoder.train(eeg, heard, SIDE_RATE, ridge=RIDGES[:4], **plain)
    assert found.report["ridge"] < limited.report["ridge"] == min(RIDGES)
    assert found.correlation > 0.99 > 0.9 > limited.correlation


def test_a_repeated_stimulus_stays_in_one_fold():
    a, b, c = slow_noise((3, 1, 900), np.random.default_rng(0))
    plan = plan_folds(unmarked([a, b, 3 * a + 1, c, b[:, :700]]), guard=10)
    assert [piece.fold for (piece,) in plan.pieces] == [0, 1, 0, 2, 1]


def test_with_one_stimulus_the_folds_are_guarded_blocks_of_time():
    heard = slow_noise((1, 1000), np.random.default_rng(0))
    first, second = plan_folds(unmarked([heard, heard]), guard=10).pieces
    assert first == second
    assert [(p.inner.start, p.inner.stop) for p in first[:2]] == [(0, 190), (210, 390)]


def test_eeg_that_repeats_with_the_stimulus_but_does_not_follow_it_scores_chance():
    rng = np.random.default_rng(0)
    heard, repeated = slow_noise(2000, rng), slow_noise((30, 2000), rng).T
    eeg = [repeated + 0.1 * rng.standard_normal(repeated.shape) for _ in range(6)]
    assert abs(Decoder.train(eeg, [heard] * 6, SIDE_RATE).correlation) < 0.2


@pytest.mark.parametrize("repeats", [True, False])
def test_a_held_out_side_owes_nothing_to_its_own_trials_stimulus(repeats):
    rng = np.random.default_rng(0)
    heard = [trial(20, 0 if repeats else seed)[1] for seed in range(4)]
    trials = [as_trial(eeg_for(y, rng), y) for y in heard]
    altered = trials[0].sounds.copy()
    altered[:, 400:] *= -1
    before, after = (
        dict(held_out(*trained(each)))
        for each in (trials, [trials[0]._replace(sounds=altered), *trials[1:]])
    )
    np.testing.assert_allclose(after[0], before[0], atol=1e-4)
    assert np.abs(after[1] - before[1]).max() > 0.1


def test_a_refit_does_not_echo_a_target_that_the_eeg_does_not_hold():
    model, _ = trained([as_trial(*trial(20, seed, channels=30)) for seed in range(3)])
    rng, times = np.random.default_rng(0), np.arange(1280) / SIDE_RATE
    echoes = []
    for _ in range(10):
        eeg, wish = as_trial(rng.standard_normal((1280, 30)), times).eeg, slow_noise((1, 1280), rng)
        refit = model.method.refitter(model, eeg.data, model.decode(eeg))
        echoes.append(np.corrcoef(refit(wish, times), wish)[0, 1])
    assert abs(np.mean(echoes)) < 0.04


@pytest.mark.parametrize(
    ("gains", "expected"),
    [([0.05, -0.04, 0.03, -0.02], 1.0), ([0.02, 0.01, 0.02, 0.01], 10.0)],
    ids=["by chance", "in every fold"],
)
def test_the_ridge_moves_from_1_only_for_a_clear_gain(gains, expected):
    usual, ridges = np.array([0.1, 0.3, 0.2, 0.15]), [0.1, 1.0, 10.0]
    by_fold = np.array([usual - 0.01, usual, usual + gains])
    assert ridges[Curve(ridges, by_fold, np.ones(4)).choice()] == expected


@pytest.mark.parametrize(("offset", "power"), [(0, 0.6), (-1, 1)], ids=["amplitudes", "signed"])
def test_given_amplitudes_are_compressed_and_signed_features_are_not(offset, power):
    rows = 1 + offset + np.sin(np.arange(320)[None] / 9)
    np.testing.assert_allclose(
        envelope.given(rows, 32, envelope.is_amplitude(rows)), resampled(rows**power, 32)
    )


def test_flat_and_noisy_channels_are_set_aside():
    data = np.random.default_rng(0).standard_normal((6, 500)) * np.c_[[1, 0, 2, 300, 1, 1]] + 50
    eeg, faults = screened(data, marked_bad=np.arange(6) == 5)
    assert eeg.usable.tolist() == [True, False, True, False, True, False]
    assert [np.flatnonzero(faults[name]).item() for name in ("flat", "noisy")] == [1, 3]


@pytest.mark.parametrize("rate", [64, 250, 500.0, 600.615, 2048])
def test_resampling_keeps_time_and_removes_mains_hum(rate):
    t = np.arange(int(20 * rate)) / rate
    hum = np.sin(2 * np.pi * 25 * t) if rate == 64 else np.sin(2 * np.pi * 50 * t)
    found = resampled((np.sin(2 * np.pi * 3 * t) + hum + 1e4)[None], rate)[0, 32:600]
    np.testing.assert_allclose(found, np.sin(2 * np.pi * 3 * np.arange(32, 600) / 32), atol=0.02)


def test_attention_is_decided_window_by_window():
    a, b = np.random.default_rng(0).standard_normal((2, 1, 410))
    decoded = np.hstack([a[:, :300], b[:, 300:]])
    assert scores.decide(decoded, a, [b], 100).correct.tolist() == [1, 1, 1, 0]
    assert scores.decide(a, a, [a, a, b], 400).correct.tolist() == [1 / 3]
    assert not len(scores.decide(a, a, [b], 500).correct)


def test_of_several_ignored_sources_the_one_that_fits_best_is_reported():
    a, b, c = slow_noise((3, 1, 400), np.random.default_rng(0))
    decoded = np.c_[b[:, :200], c[:, 200:]]
    assert scores.decide(decoded, a, [b, c], 200).r_ignored == pytest.approx([1, 1])


def test_whole_groups_are_held_out_and_shared_stimuli_are_counted():
    a, b, c = np.random.default_rng(0).standard_normal((3, 1, 400))
    plan = plan_folds(unmarked([a, b, a, c, c]), guard=10, groups=[0, 0, 1, 2, 2])
    assert [piece.fold for (piece,) in plan.pieces] == [0, 0, 1, 2, 2]
    assert (plan.folds, plan.shared_stimuli) == (3, 1)


def test_a_decoder_decodes_new_eeg_the_same_after_saving():
    eeg, heard = zip(*(trial(20, seed) for seed in range(4)), strict=True)
    decoder = Decoder.train(eeg[:3], heard[:3], SIDE_RATE)
    decoder.save("d.npz")
    side = Decoder.load("d.npz").decode(eeg[3], SIDE_RATE)
    assert np.array_equal(side, decoder.decode(eeg[3].T, SIDE_RATE))
    assert np.corrcoef(side[0], heard[3][::2])[0, 1] > 0.8
    assert decoder.correlation > decoder.chance > 0
    with pytest.warns(UserWarning, match="trained on some of this EEG"):
        decoder.decode(eeg[1][333:1100], SIDE_RATE)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # that it is no better than chance
def test_noise_seldom_beats_the_chance_level_of_cross_validation():
    """With the level that suits new EEG, 15% of these would."""
    rng, beaten = np.random.default_rng(0), []
    for _ in range(150):
        eeg, heard = slow_noise((5, 4, 320), rng), slow_noise((5, 320), rng)
        decoder = Decoder.train(list(eeg), list(heard), SIDE_RATE, preprocess=False)
        beaten.append(decoder.correlation > decoder.chance)
    assert 0.01 < np.mean(beaten) < 0.08


@pytest.mark.parametrize(("trials", "frames"), [(60, 32), (12, 160), (1, 1920)])
def test_the_chance_level_is_that_of_unrelated_sounds_however_short_the_trials(trials, frames):
    rng = np.random.default_rng(0)
    sounds = slow_noise((trials, 1, frames + 50), rng)[..., 50:]
    decoded = sounds + rng.standard_normal(sounds.shape)
    shifted = np.array(list(map(scores.shifted_correlations, decoded, sounds)))
    _, level = scores.against_chance(shifted, cross_validated=False)
    others = slow_noise((500, trials, 1, frames + 50), rng)[..., 50:]
    by_luck = np.mean(standardised(others) * standardised(decoded), axis=(1, 2, 3))
    assert level == pytest.approx(np.quantile(by_luck, 0.95), rel=0.4)
