"""Sources that were panned on a desk, or played one to each ear: one real matrix undoes that.

Independent vector analysis could find it too, but held notes mislead it, bin by bin.
"""

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.dsp.stft import magnitudes, stft

_N_FFT = 1024
_CELLS = 20_000
_ITERATIONS = 30
_LEAK_N_FFT = 2048


def unpanned(audio: Floats, count: int) -> Floats:
    """(samples, channels), of rank `count` or more, to (count, samples, channels)."""
    demixing = _sparsest(audio, count)
    outputs = demixing.astype(np.float32) @ audio.T
    gains = np.linalg.pinv(demixing).T.astype(np.float32)
    return outputs[:, :, None] * gains[:, None]


def leak(images: Floats) -> float:
    """How much of one output is in the other, as an amplitude, of (2, samples, channels).

    It is a low quantile of their ratio in the first one's loudest cells, so that the cells where
    both sources sound do not count. Reverberation and stereo width leave a floor in all of them.
    """
    spectrograms = [magnitudes(image, _LEAK_N_FFT, _LEAK_N_FFT // 2).ravel() for image in images]
    leaks = []
    for own, other in (spectrograms, spectrograms[::-1]):
        loudest = np.argsort(own)[-len(own) // 100 :]
        leaks.append(np.quantile(divided(other[loudest], own[loudest]), 0.25))
    return float(max(leaks))


def shared(images: Floats) -> float:
    """The share of two outputs' power that is the same waveform in both, moment by moment.

    Of (2, samples, channels). Two panned sources share only by chance, and a third adds its own.
    """
    # The louder channel of each, with its treble raised so that a moment has more to tell.
    outputs = np.array([np.diff(x[:, np.abs(x).sum(axis=0).argmax()]) for x in images], float)
    starts = range(0, outputs.shape[1], _LEAK_N_FFT)
    products = np.add.reduceat(outputs[0] * outputs[1], starts)
    return float(divided(np.abs(products).sum(), np.prod(np.linalg.norm(outputs, axis=1))))


def _sparsest(audio: Floats, count: int) -> Floats:
    """W, (count, channels), that makes the spectra of y = Wx sparsest, by AuxICA."""
    parts = stft(audio, _N_FFT, _N_FFT).view(np.float32)  # real and imaginary parts count alike
    cells = parts.transpose(1, 0, 2).reshape(audio.shape[1], -1)
    loudest = np.argsort(np.sum(cells**2, axis=0))[-_CELLS:]
    x = cells[:, loudest].astype(np.float64)
    powers, axes = np.linalg.eigh(x @ x.T / x.shape[1])
    scales = np.sqrt(np.maximum(powers[-count:], 1e-9 * powers[-1]))
    whiten = (axes[:, -count:] / scales).T
    z = whiten @ x
    # The principal axes of two equal sources lie between them, where there is no gradient.
    filters = np.linalg.qr(np.eye(count) + 0.4 * np.tri(count, k=-1))[0]
    for _ in range(_ITERATIONS):
        for source, unit in enumerate(np.eye(count)):
            u = z / (np.abs(filters[source] @ z) + 1e-3) @ z.T / z.shape[1]  # U = mean zzᵀ / |y|
            u += 1e-9 * np.eye(count)
            w = np.linalg.solve(filters @ u, unit)
            filters[source] = w / np.sqrt(w @ u @ w)
    return filters @ whiten
