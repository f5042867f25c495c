"""From components and their groups to stems."""

import numpy as np

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf.updates import Factors

_DIFFUSE_SHARE = 0.003  # of each source's power, so that its spatial covariance has an inverse


def wiener_masks(factors: Factors, groups: Floats, analysis: Analysis) -> Floats:
    """(sources, bands, frames), summing to 1, from (sources, K) memberships."""
    w, h = factors
    models = (analysis.by_view((w * group) @ h) for group in groups.astype(np.float32))
    powers = np.array([np.sum(model**2, axis=0) for model in models]) + np.float32(1e-30)
    return powers / powers.sum(axis=0)


def with_complement(share: Floats) -> Floats:
    return np.stack([share, 1 - share])


def masked_audio(
    spectrum: Complexes, peak: float, masks: Floats, analysis: Analysis, samples: int
) -> list[Floats]:
    """(samples, channels) for each of (masks, bands, frames), from `Analysis.levelled_stft`."""
    return [peak * analysis.istft(filtered(spectrum, mask, analysis), samples) for mask in masks]


def filtered(spectrum: Complexes, mask: Floats, analysis: Analysis) -> Complexes:
    """The part of a (bins, channels, frames) spectrum that a (bands, frames) mask selects.

    With several channels this is the multichannel Wiener filter mRₜ(mRₜ + (1 − m)Rᵤ)⁻¹, where Rₜ
    and Rᵤ are the two sides' spatial covariances in each band. In the basis that makes both
    diagonal it is a gain for each channel.
    """
    if spectrum.shape[1] == 1 or not analysis.banded:
        return spectrum * np.repeat(mask, analysis.widths, axis=0)[:, None]
    bands = np.split(spectrum, analysis.edges[1:-1])
    weights = with_complement(mask).transpose(1, 0, 2) ** 2
    covariances = np.array(list(map(_covariances, bands, weights)))
    ratios, into = _diagonalised(*_conditioned(covariances).transpose(1, 0, 2, 3))
    wanted = mask[:, None] * ratios[..., None].astype(np.float32)
    gains = wanted / (wanted + np.maximum(1 - mask[:, None], 0))
    back, into = np.linalg.inv(into).astype(np.complex64), into.astype(np.complex64)
    return np.concatenate([back[b] @ (gains[b] * (into[b] @ x)) for b, x in enumerate(bands)])


def _covariances(band: Complexes, weights: Floats) -> Complexes:
    """Σ weight · xxᴴ over a band's cells, for each row of weights."""
    adjoint = band.conj().transpose(0, 2, 1)
    return np.array([((band * row) @ adjoint).sum(axis=0) for row in weights], np.complex128)


def _conditioned(covariances: Complexes) -> Complexes:
    traces = np.trace(covariances, axis1=-2, axis2=-1).real[..., None, None]
    diffuse = _DIFFUSE_SHARE * np.eye(covariances.shape[-1])
    return covariances * divided(traces > 0, traces) + diffuse


def _diagonalised(target: Complexes, other: Complexes) -> tuple[Floats, Complexes]:
    """λ and B with B Rₜ Bᴴ = diag(λ) and B Rᵤ Bᴴ = I."""
    whiten = np.linalg.inv(np.linalg.cholesky(other))
    ratios, axes = np.linalg.eigh(whiten @ target @ whiten.conj().mT)
    return ratios, axes.conj().mT @ whiten
