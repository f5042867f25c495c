import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurosep.dsp import wiener


@given(st.integers(2, 4), st.integers(2, 5))
def test_it_is_the_textbook_filter_in_every_cell(sources, channels):
    rng, edges, frames = np.random.default_rng(0), np.array([0, 1, 3, 6]), 4

    def noise(*shape):
        return rng.standard_normal((*shape, 2)) @ [1, 1j]

    spectrum = noise(6, channels, frames).astype(np.complex64)
    shares = rng.dirichlet(np.ones(sources), (3, frames)).transpose(2, 0, 1).astype(np.float32)
    paths = noise(sources, 3, channels, 2)
    covariances = paths @ paths.conj().mT
    found = np.array(list(wiener.wiener_filter(spectrum, shares, covariances, edges)))
    for bin_, band in enumerate([0, 1, 1, 2, 2, 2]):
        shapes = [
            r / np.trace(r) + wiener._DIFFUSE_SHARE * np.eye(channels) for r in covariances[:, band]
        ]
        for frame in range(frames):
            models = shares[:, band, frame, None, None] * shapes
            expected = models @ np.linalg.inv(models.sum(axis=0)) @ spectrum[bin_, :, frame]
            np.testing.assert_allclose(found[:, bin_, :, frame], expected, atol=2e-3)
