"""Simulate side information, as a decoder might produce it from the EEG of a scene's listener."""

import warnings
import zlib
from pathlib import Path

import librosa
import numpy as np
import soxr
from scipy.signal import fftconvolve, firwin2
from sklearn.decomposition import NMF

from benchmarks.mixtures import Scene
from neurosep.arrays import Floats, standardised

RATE = 64
ACTIVATIONS = 16
TYPICAL = 0.11  # the real ridge decoders' mean correlation with the attended envelope
CONDITIONS = {  # the number of rows, and each row's correlation with the truth
    "clean": (ACTIVATIONS, 1.0),
    "noisy": (ACTIVATIONS, TYPICAL),
    "envelope": (1, TYPICAL),
    "null": (ACTIVATIONS, 0.0),
}
_IGNORED_SHARE = 1 / 3
# Each frequency in Hz maps to the real ridge decoders' gain on the envelope, and to their output's
# power. Both were measured over 17 listeners.
_DECODER = {
    0: (0, 0.3),
    0.1: (0.02, 0.5),
    0.3: (0.27, 0.88),
    0.6: (0.46, 0.72),
    0.9: (0.24, 0.37),
    1.3: (0.04, 0.2),
    2: (0, 0.09),
    3.5: (0.02, 0.044),
    6: (0.025, 0.018),
    9: (0.014, 0.008),
    12: (0, 0.001),
    RATE / 2: (0, 0),
}
_TAPS = 8 * RATE + 1


def simulated(scene: Scene, target: int, rows: int, correlation: float, draw: int) -> Floats:
    """Return (rows, frames) of side information at RATE for one source of a scene.

    A single row imitates the decoded envelope, and several rows imitate decoded NMF activations.
    `correlation` is each row's correlation with the truth, and `draw` seeds the noise.
    """
    truth = _truth(scene, target, rows)
    if correlation == 1:
        return truth
    gains, powers = np.transpose(list(_DECODER.values()))
    attended = _filtered(truth, gains)
    ignored = _filtered(envelope(scene.mix - scene.images[target], scene.rate), gains)

    rng = np.random.default_rng([zlib.crc32(scene.name.encode()), target, draw])
    white = rng.standard_normal(truth.shape) + rng.standard_normal(truth.shape[1])
    noise = _filtered(white, np.sqrt(powers))

    # The filter alone already costs some of the correlation.
    weight = correlation / np.mean(attended * standardised(truth))
    return weight * (attended + _IGNORED_SHARE * ignored) + np.sqrt(1 - weight**2) * noise


def envelope(audio: Floats, rate: int) -> Floats:
    """Return the (1, frames) amplitude envelope at RATE of (samples, channels) audio."""
    return _magnitudes(audio, rate).sum(axis=0)[None]


def _truth(scene: Scene, target: int, rows: int) -> Floats:
    image = scene.images[target]
    if rows == 1:
        return envelope(image, scene.rate)
    # NMF is slow, so its result is cached in the working folder.
    kept = Path(f"activations_{rows}_{zlib.crc32(image.tobytes())}.npy")
    if not kept.exists():
        nmf = NMF(
            rows, init="random", solver="mu", beta_loss=1, max_iter=100, tol=0, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # NMF warns that it stops at max_iter.
            activations = nmf.fit_transform(_magnitudes(image, scene.rate).T.copy()).T
        np.save(kept, activations + 1e-12)
    return np.load(kept)


def _magnitudes(audio: Floats, rate: int) -> Floats:
    mono = soxr.resample(audio.mean(axis=1).astype(np.float32), rate, 16_000)
    return np.abs(librosa.stft(mono, n_fft=1024, hop_length=16_000 // RATE))


def _filtered(rows: Floats, gains: Floats) -> Floats:
    taps = firwin2(_TAPS, list(_DECODER), gains, fs=RATE)
    return standardised(fftconvolve(standardised(rows), taps[None], "same"))
