"""The multichannel Wiener filter, which uses direction where a mask can only turn a cell down."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.stft import istft, stft
from neurosep.spatial.products import covariances

_DIFFUSE_SHARE = 1e-3  # of each source's power, so that its covariance has an inverse
_BINS_AT_ONCE = 32


def refiltered(images: Floats, audio: Floats, n_fft: int) -> Floats:
    """Better (sources, samples, channels) from rough ones and their (samples, channels) mixture.

    Source s is vₛRₛ(Σ vR)⁻¹x, with its power v in each cell and its spatial covariance R in each
    bin taken from the rough estimate (Duong, Vincent and Gribonval, 2010).
    """
    hop, channels = n_fft // 2, audio.shape[1]
    mixture = stft(audio, n_fft, hop)
    spectra = [stft(image, n_fft, hop) for image in images]
    for start in range(0, len(mixture), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        rough = [spectrum[bins] for spectrum in spectra]
        powers = np.stack([np.sum(np.abs(part) ** 2, axis=1) for part in rough], axis=2) + 1e-20
        powers /= powers.sum(axis=2, keepdims=True)  # (bins, frames, sources); scale cancels
        shapes = np.stack([covariances(part) for part in rough], axis=1)
        shapes /= np.trace(shapes, axis1=2, axis2=3).real[..., None, None] + 1e-30
        shapes = (shapes + _DIFFUSE_SHARE * np.eye(channels)).astype(np.complex64)
        model = powers @ shapes.reshape(*shapes.shape[:2], -1)
        model = model.reshape(*powers.shape[:2], channels, channels)
        whitened = np.linalg.solve(model, mixture[bins].mT[..., None])[..., 0].mT
        for source, part in enumerate(rough):
            part[:] = powers[:, None, :, source] * (shapes[:, source] @ whitened)
    return np.array([istft(spectrum, n_fft, hop, len(audio)) for spectrum in spectra])
