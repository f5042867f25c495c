"""The compiled steps against their equations, and against pyroomacoustics."""

import numpy as np
import pyroomacoustics as pra
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh

from neurosep.dsp.stft import istft, stft
from neurosep.spatial import angular, iva, leakage, products
from neurosep.spatial.echoes import fitted_echoes
from tests.support import placed, si_sdr, talkers


def complex_noise(*shape):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1]).astype(np.complex64)


def packed(spectrum):
    bins, channels, _ = spectrum.shape
    return products.outer_products(spectrum, np.tile(np.eye(channels), (bins, 1, 1)))


@given(st.integers(2, 8), st.integers(9, 40))
def test_packed_products_give_covariances_and_quadratic_forms(channels, frames):
    x = complex_noise(3, channels, frames)
    covariance = x @ x.conj().mT
    np.testing.assert_allclose(products.unpacked(packed(x).sum(axis=2)), covariance, atol=1e-3)
    forms = np.einsum("fk,fkt->ft", products.quadratic_form(covariance), packed(x))
    np.testing.assert_allclose(forms, np.vecdot(x, covariance @ x, axis=1).real, rtol=1e-3)


@pytest.mark.parametrize("sources", [2, 3, 5])
def test_an_iteration_is_the_textbooks(sources):
    x, weights = complex_noise(8, sources, 101), np.full(8, 1 / 8, np.float32)
    powers = np.random.default_rng(1).uniform(0.2, 2, (sources, 101))
    expected = np.tile(np.eye(sources, dtype=complex), (8, 1, 1))
    for cells, w in zip(x, expected, strict=True):
        u = [cells / r @ cells.conj().T / 101 for r in powers]
        for s in range(sources):
            if sources == 2:
                row = eigh(*u)[1][:, s]
            else:
                row = np.linalg.solve(w @ u[s], np.eye(sources)[s])
            w[s] = row.conj() / np.sqrt(row.conj() @ u[s] @ row)
    filters, new_powers = iva.demixing(packed(x), weights, powers, iterations=1)
    np.testing.assert_allclose(np.abs(filters @ x), np.abs(expected @ x), atol=0.01)
    np.testing.assert_allclose(new_powers, np.mean(np.abs(expected @ x) ** 2, axis=0), rtol=0.01)


def test_iva_separates_at_least_as_well_as_pyroomacoustics():
    images = [placed(voice, place) for voice, place in zip(talkers(15), (1, 6), strict=True)]
    x = stft(sum(images), 2048, 512)
    cells, weights = packed(x), np.full(len(x), 1 / len(x), np.float32)
    filters, _ = iva.demixing(cells, weights, np.mean(np.abs(x) ** 2, axis=0), iterations=40)
    ours = np.linalg.inv(filters)[:, 0, :, None] * (filters @ x)
    theirs = pra.bss.auxiva(x.transpose(2, 0, 1), n_iter=40, model="gauss").transpose(1, 2, 0)

    def score(spectra):
        outputs = istft(spectra, 2048, 512, len(images[0])).T
        return np.mean([max(si_sdr(image[:, 0], y) for y in outputs) for image in images])

    assert score(ours) > max(10, score(theirs) - 0.5)


def test_the_angular_mixtures_posterior_is_the_equations():
    x, weights = complex_noise(2, 2, 60), np.full(2, 0.5, np.float32)
    z = x / np.linalg.norm(x, axis=1, keepdims=True)
    prior = np.random.default_rng(0).dirichlet(np.ones(3), 60).T
    shapes = np.einsum("st,fit,fjt->fsij", prior, z, z.conj())  # the first step, from B = I
    forms = np.einsum("fit,fsij,fjt->fst", z.conj(), np.linalg.inv(shapes), z).real
    expected = (prior + 1e-3) / (np.linalg.det(shapes).real[..., None] * forms**2)
    found = angular.fit(products.directions(packed(x)), weights, prior, iterations=2).masks
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-3)


def test_echoes_before_and_after_are_found_and_given_to_their_sources():
    spectra = complex_noise(3, 2, 2, 400)
    late, early = np.zeros_like(spectra[:2])
    late[..., 3:] = 0.5j * spectra[0, ..., :-3]
    early[..., :-1] = -0.3 * spectra[2, ..., 1:]
    spectra[1] = late + early
    echoes, explained = fitted_echoes(spectra, 1, np.ones((2, 400), np.float32), 4, 2)
    np.testing.assert_allclose(echoes, [late, early], atol=0.03)
    np.testing.assert_allclose(explained, np.sum(np.abs(spectra[1]) ** 2, axis=2), rtol=1e-3)


def test_a_leak_is_handed_back_to_its_source():
    sources = complex_noise(2, 12, 2, 400)
    sources[0, ..., :150] = sources[1, ..., 250:] = 0
    leak = 0.3 * sources[0]
    band = sources + np.array([-leak, leak])
    errors = leakage._cancelled(band, taps=2) - sources
    for error in errors:
        assert np.linalg.norm(error) < 0.2 * np.linalg.norm(leak)
