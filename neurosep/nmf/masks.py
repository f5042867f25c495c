"""Make masks from groups of NMF components, and apply masks to make stems."""

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.wiener import wiener_filter
from neurosep.nmf.updates import Factors


def power_masks(factors: Factors, groups: Floats, analysis: Analysis) -> Floats:
    """Return each source's (sources, bands, frames) share of the power.

    `groups` is (sources, K), and gives each component's membership of each source.
    """
    w, h = factors
    models = (analysis.by_view((w * group) @ h) for group in groups.astype(np.float32))
    powers = np.array([np.sum(model**2, axis=0) for model in models]) + np.float32(1e-30)
    return powers / powers.sum(axis=0)


def with_complement(share: Floats) -> Floats:
    """Stack a share and one minus that share along a new first axis."""
    return np.stack([share, 1 - share])


def masked_audio(
    spectrum: Complexes, peak: float, masks: Floats, analysis: Analysis, samples: int
) -> list[Floats]:
    """Return (samples, channels) audio for each of the (masks, bands, frames) masks.

    `spectrum` and `peak` come from `Analysis.levelled_stft`.
    """
    return [peak * analysis.istft(filtered(spectrum, mask, analysis), samples) for mask in masks]


def filtered(spectrum: Complexes, mask: Floats, analysis: Analysis) -> Complexes:
    """Return the part of a (bins, channels, frames) spectrum that a (bands, frames) mask keeps.

    With several channels and a banded analysis, the mask drives a multichannel Wiener filter.
    """
    if spectrum.shape[1] == 1 or not analysis.banded:
        return spectrum * np.repeat(mask, analysis.widths, axis=0)[:, None]
    shares = with_complement(mask)
    bands = np.split(spectrum, analysis.edges[1:-1])
    by_band = [_covariances(band, shares[:, b] ** 2) for b, band in enumerate(bands)]
    return next(wiener_filter(spectrum, shares, np.stack(by_band, axis=1), analysis.edges))


def _covariances(band: Complexes, weights: Floats) -> Complexes:
    """Return Σ weight · xxᴴ over a band's time-frequency cells, for each row of weights."""
    adjoint = band.conj().transpose(0, 2, 1)
    return np.array([((band * row) @ adjoint).sum(axis=0) for row in weights], np.complex128)
