"""The mel scale's bands, and cepstra from them."""

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, divided


def mel_bank(hz: Floats, bands: int) -> Floats:
    """(bands, len(hz)): triangles, with peaks evenly spaced in mels from 0 to the last of `hz`."""
    # Slaney's scale, as in librosa: linear up to 1 kHz, and then 27 steps to a factor of 6.4.
    mels = 15 * np.minimum(hz / 1000, 1) + 27 * np.log(np.maximum(hz / 1000, 1)) / np.log(6.4)
    centres, spacing = np.linspace(0, mels[-1], bands, retstep=True)
    return np.maximum(1 - np.abs(mels - centres[:, None]) / spacing, 0)


def mfccs(spectra: Floats, hz: Floats) -> Floats:
    """Coefficients 1 to 12 of each column of (len(hz), columns), as (columns, 12)."""
    energy = mel_bank(hz, 40) @ spectra
    logs = np.log(divided(energy, energy.sum(axis=0)) + 1e-3)
    return fft.dct(logs.T)[:, 1:13] / 2
