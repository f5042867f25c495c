import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf.masks import filtered, power_masks
from neurosep.nmf.updates import Factors
from tests.support import RATE, si_sdr

ANALYSIS = Analysis(RATE, 256, 64)
BANDS = len(ANALYSIS.widths)


@given(st.integers(2, 5), st.integers(1, 2), st.sampled_from([0, 1e-12, 1, 1e6]))
def test_masks_share_out_every_cell(sources, views, level):
    rng = np.random.default_rng(0)
    w, h = (rng.random(shape, np.float32) for shape in [(views * BANDS, 6), (6, 9)])
    masks = power_masks(Factors(level * w, h), rng.dirichlet(np.ones(sources), 6).T, ANALYSIS)
    assert masks.min() >= 0
    np.testing.assert_allclose(masks.sum(axis=0), 1, rtol=1e-5)


def test_the_spatial_filter_separates_what_a_mask_alone_cannot():
    rng = np.random.default_rng(0)
    loudness = np.repeat(rng.random((2, 40)) ** 2, RATE // 10, axis=1)
    sources = rng.standard_normal(loudness.shape) * loudness
    left, right = np.outer(sources[0], [1, 0.4]), np.outer(sources[1], [0.4, 1])
    powers = np.pad(loudness, [(0, 0), (0, 1)], "edge")[:, ::64] ** 2
    mask = np.tile(np.float32(powers[0] / powers.sum(axis=0)), (BANDS, 1))
    spectrum = ANALYSIS.stft(left + right)
    spatial, plain = (
        ANALYSIS.istft(x, len(left))
        for x in (filtered(spectrum, mask, ANALYSIS), spectrum * mask[0])
    )
    assert si_sdr(left, spatial) > si_sdr(left, plain) + 3
