"""Separate sources by online AuxIVA (Taniguchi, Ono, Kawamura and Sagayama, 2014).

The method's latency equals the length of its window.
"""

import numpy as np
from scipy.signal import ShortTimeFFT, windows

from neurosep.arrays import Floats


def separate(mix: Floats, rate: int, latency_ms: float, memory_seconds: float) -> Floats:
    """Split a (samples, channels) mixture into as many sources as it has channels.

    The result has shape (sources, samples, channels). `memory_seconds` is the time constant with
    which the covariances forget the past.
    """
    hop = int(latency_ms * rate / 1000) // 2
    transform = ShortTimeFFT(windows.hann(2 * hop, sym=False) ** 0.5, hop, rate)
    frames = transform.stft(mix.T / mix.std()).transpose(2, 1, 0)  # (frames, bins, channels)
    _, bins, channels = frames.shape
    kept = np.exp(-hop / rate / memory_seconds)
    identity = np.eye(channels, dtype=complex)
    demixing = np.tile(identity, (bins, 1, 1))
    covariances = np.tile(1e-3 * identity, (channels, bins, 1, 1))
    images = np.empty((len(frames), bins, channels, channels), complex)
    for t, x in enumerate(frames):
        outer = x[:, :, None] * x[:, None].conj() + 1e-9 * identity
        for k in range(channels):
            level = np.linalg.norm(np.sum(demixing[:, k] * x, axis=1)) + 1e-6
            covariances[k] = kept * covariances[k] + (1 - kept) * outer / level
            w = np.linalg.inv(demixing @ covariances[k])[..., k]
            power = np.einsum("fi,fij,fj->f", w.conj(), covariances[k], w).real
            demixing[:, k] = w.conj() / np.sqrt(power)[:, None]
        images[t] = np.linalg.inv(demixing) * (demixing @ x[..., None]).mT
    return transform.istft(images.transpose(3, 2, 1, 0), k1=len(mix)).mT * mix.std()
