import numpy as np
import pytest
from mir_eval.separation import bss_eval_sources
from scipy.signal import lfilter

from neurosep.scoring.metrics import correlate
from tests.support import SAMPLES, audio, si_sdr


def scored(references, estimate, blocks):
    signals = np.array([*references, estimate]).reshape(len(references) + 1, len(estimate), -1)
    return correlate(np.array_split(signals, blocks, axis=1), len(references))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("sources", "blocks"), [(2, 1), (2, 200), (3, 7)])
def test_agrees_with_mir_eval(sources, blocks):
    rng = np.random.default_rng(0)
    music = [audio(SAMPLES / f"{name}.wav")[:40_000] for name in ("flute", "strings")]
    references = np.array([*music, 0.05 * rng.standard_normal(40_000)])[:sources]
    estimate = lfilter([0.8, 0.3, -0.1], 1, references[0]) + 0.2 * references[1:].sum(axis=0)
    estimate = np.tanh(4 * estimate) + 0.01 * rng.standard_normal(40_000)
    theirs = bss_eval_sources(references, np.array([estimate, *references[1:]]), False)
    ours = scored(references, estimate, blocks).bss_eval(sources)
    np.testing.assert_allclose(ours, [values[0] for values in theirs[:3]], atol=0.01)


def test_si_sdr_is_the_textbook_one_over_all_channels():
    target, other = np.random.default_rng(0).standard_normal((2, 3000, 2))
    estimate = 3 * target + other * [0.1, 1]
    found = scored([target, other], estimate, 4).si_sdr(0, 2)
    assert found == pytest.approx(si_sdr(target, estimate))


def test_perfect_and_silent_estimates_have_finite_scores():
    target, other = np.random.default_rng(0).standard_normal((2, 3000))
    assert 100 < scored([target, other], target, 1).si_sdr(0, 2) <= 150
    assert scored([target, other], 0 * target, 1).bss_eval(2) == (-150, -150, -150)
