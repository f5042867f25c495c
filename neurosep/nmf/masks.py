"""From components and their groups to masks, and from masks to stems."""

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.wiener import wiener_filter
from neurosep.nmf.updates import Factors


def power_masks(factors: Factors, groups: Floats, analysis: Analysis) -> Floats:
    """(sources, bands, frames): each one's share of the power, from (sources, K) memberships."""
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
    """The part of a (bins, channels, frames) spectrum that a (bands, frames) mask selects."""
    if spectrum.shape[1] == 1 or not analysis.banded:
        return spectrum * np.repeat(mask, analysis.widths, axis=0)[:, None]
    shares = with_complement(mask)
    bands = np.split(spectrum, analysis.edges[1:-1])
    by_band = [_covariances(band, shares[:, b] ** 2) for b, band in enumerate(bands)]
    return next(wiener_filter(spectrum, shares, np.stack(by_band, axis=1), analysis.edges))


def _covariances(band: Complexes, weights: Floats) -> Complexes:
    """Σ weight · xxᴴ over a band's cells, for each row of weights."""
    adjoint = band.conj().transpose(0, 2, 1)
    return np.array([((band * row) @ adjoint).sum(axis=0) for row in weights], np.complex128)
