"""Compute mel filter banks and mel-frequency cepstral coefficients (MFCCs)."""

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, divided


def mel_bank(hz: Floats, bands: int, top_hz: float | None = None) -> Floats:
    """Return (bands, len(hz)) triangular filters, whose peaks are evenly spaced in mels.

    The peaks run from 0 to `top_hz`, which is by default the last frequency in `hz`.
    """
    centres, spacing = np.linspace(0, _mels(np.array(top_hz or hz[-1])), bands, retstep=True)
    return np.maximum(1 - np.abs(_mels(hz) - centres[:, None]) / spacing, 0)


def _mels(hz: Floats) -> Floats:
    """Use Slaney's scale, as librosa does: linear to 1 kHz, then 27 steps to a factor of 6.4."""
    return 15 * np.minimum(hz / 1000, 1) + 27 * np.log(np.maximum(hz / 1000, 1)) / np.log(6.4)


def mfccs(spectra: Floats, hz: Floats) -> Floats:
    """Return MFCCs 1 to 12 of each column of (len(hz), columns) spectra, as (columns, 12)."""
    energy = mel_bank(hz, 40) @ spectra
    logs = np.log(divided(energy, energy.sum(axis=0)) + 1e-3)
    return fft.dct(logs.T)[:, 1:13] / 2
