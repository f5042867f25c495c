"""Unmix sources that were panned on a mixing desk or played one to each ear.

One real matrix undoes such a mix. Independent vector analysis could find that matrix too, but it
works bin by bin, and held notes mislead it.
"""

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.dsp.stft import magnitudes, stft

_N_FFT = 1024
_CELLS = 20_000
_ITERATIONS = 30
_LEAK_N_FFT = 2048


def unpanned(audio: Floats, count: int) -> Floats:
    """Undo the panning of (samples, channels) audio, and return (count, samples, channels).

    The audio must have at least `count` independent channels.
    """
    demixing = _sparsest(audio, count)
    outputs = demixing.astype(np.float32) @ audio.T
    gains = np.linalg.pinv(demixing).T.astype(np.float32)
    return outputs[:, :, None] * gains[:, None]


def leak(images: Floats) -> float:
    """Return the larger leakage between two (2, samples, channels) images, as an amplitude ratio.

    The leakage is a low quantile of one output's ratio to the other, in the other's loudest cells.
    Cells in which both sources sound therefore do not count. Reverberation and stereo width leave
    some leakage in every cell.
    """
    spectrograms = [magnitudes(image, _LEAK_N_FFT, _LEAK_N_FFT // 2).ravel() for image in images]
    leaks = []
    for own, other in (spectrograms, spectrograms[::-1]):
        loudest = np.argsort(own)[-len(own) // 100 :]
        leaks.append(np.quantile(divided(other[loudest], own[loudest]), 0.25))
    return float(max(leaks))


def shared(images: Floats) -> float:
    """Return the share of two outputs' power that is the same waveform in both at each moment.

    `images` is (2, samples, channels). Two panned sources have power in common only by chance,
    whereas a third source adds its own power to both outputs.
    """
    # Take each output's louder channel, and boost its treble so that each moment is more
    # informative.
    outputs = np.array([np.diff(x[:, np.abs(x).sum(axis=0).argmax()]) for x in images], float)
    starts = range(0, outputs.shape[1], _LEAK_N_FFT)
    products = np.add.reduceat(outputs[0] * outputs[1], starts)
    return float(divided(np.abs(products).sum(), np.prod(np.linalg.norm(outputs, axis=1))))


def _sparsest(audio: Floats, count: int) -> Floats:
    """Find the (count, channels) matrix W that makes the spectra of y = Wx sparsest, by AuxICA."""
    # Real and imaginary parts are treated alike.
    parts = stft(audio, _N_FFT, _N_FFT).view(np.float32)
    cells = parts.transpose(1, 0, 2).reshape(audio.shape[1], -1)
    loudest = np.argsort(np.sum(cells**2, axis=0))[-_CELLS:]
    x = cells[:, loudest].astype(np.float64)
    powers, axes = np.linalg.eigh(x @ x.T / x.shape[1])
    scales = np.sqrt(np.maximum(powers[-count:], 1e-9 * powers[-1]))
    whiten = (axes[:, -count:] / scales).T
    z = whiten @ x
    # The principal axes of two equal sources lie between the sources, where the gradient is zero.
    # So start from a rotation of those axes.
    filters = np.linalg.qr(np.eye(count) + 0.4 * np.tri(count, k=-1))[0]
    for _ in range(_ITERATIONS):
        for source, unit in enumerate(np.eye(count)):
            u = z / (np.abs(filters[source] @ z) + 1e-3) @ z.T / z.shape[1]  # U = mean zzᵀ / |y|
            u += 1e-9 * np.eye(count)
            w = np.linalg.solve(filters @ u, unit)
            filters[source] = w / np.sqrt(w @ u @ w)
    return filters @ whiten
