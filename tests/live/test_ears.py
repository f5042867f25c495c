import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurosep
from neurosep.live.ears import EarGuard
from tests.support import RATE, duo, talkers


def cued(stems, **options):
    """Return what is played when the first of these mono stems is brought out."""
    live = neurosep.Live(RATE, 1, stems="ab", steering="cue", **options)
    live.mark("attend a")
    return live.process(sum(stems), stems)


def rise_db(played, mixture):
    """Return the most by which any 0.1 s is louder than the input's, unless both are faint."""
    ours, theirs = (
        np.convolve(np.square(x), np.ones(RATE // 10), "valid") for x in (played, mixture)
    )
    return 10 * np.log10(np.max(ours / np.maximum(theirs, 0.005 * theirs.max())))


@pytest.mark.parametrize("sounds", [talkers, duo])
@pytest.mark.parametrize("cancelled", [0.5, 0.9, 1])
@pytest.mark.parametrize("boost", [9, 120])
def test_stems_that_cancel_never_make_a_tenth_of_a_second_3_db_louder(sounds, cancelled, boost):
    first, second = sounds(10)
    stems = first, 0.1 * second - cancelled * first
    assert rise_db(first, sum(stems)) > 5
    assert rise_db(cued(stems, boost=boost), sum(stems)) < 3


@given(st.sampled_from([0.9, 1, 3, 1e9]), st.integers(0, 9))
def test_nothing_past_full_scale_is_played(peak, seed):
    first, second = talkers(2, seed)
    mixture = peak * np.tanh(9 * (first + second))
    stems = 9 * peak * first, mixture - 9 * peak * first
    assert 0.3 < np.abs(cued(stems)).max() <= 1


def test_ordinary_sound_passes_the_guard_nearly_untouched_in_blocks_of_any_length():
    first, second = (np.float32(x[:, None] / 2) for x in talkers(10))
    wanted = first + np.float32(0.35) * second
    whole, pieces = wanted.copy(), wanted.copy()
    EarGuard(RATE, 1).limit(whole, first + second)
    assert np.sum((whole - wanted) ** 2) < 1e-4 * np.sum(wanted**2)
    guard = EarGuard(RATE, 1)
    for block in zip(*(np.array_split(x, 777) for x in (pieces, first + second)), strict=True):
        guard.limit(*block)
    np.testing.assert_array_equal(pieces, whole)
