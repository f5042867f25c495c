"""Estimate the echoes of some signals in another, with a short filter across STFT frames.

Each bin and channel has its own filter. A few steps of conjugate gradients find the strong echoes,
at a small fraction of the cost of exact least squares. Internally, a signal is a (2, frames) array
of real and imaginary parts, which suits the CPU's vector instructions.
"""

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.compiling import vectorised

_STEPS = 3


@vectorised
def fitted_echoes(
    spectra: Complexes, source: int, weights: Floats, back: int, ahead: int
) -> tuple[Complexes, Floats]:
    """Fit the echoes h ∗ x of the other sources that minimise Σₜ weight · |y − Σ h ∗ x|².

    `spectra` is (sources, bins, channels, frames). The signal y is the one with index `source`, and
    the signals x are the others. `weights` is (bins, frames). Each filter h reaches `back` frames
    into the past and `ahead` frames into the future.

    The results are the (others, bins, channels, frames) echoes, and the (bins, channels) amounts by
    which they lower the weighted sum.
    """
    sources, bins, channels, frames = spectra.shape
    echoes = np.empty((sources - 1, bins, channels, frames), np.complex64)
    explained = np.empty((bins, channels), np.float32)
    x = np.zeros((sources - 1, 2, back + frames + ahead), np.float32)
    y = np.empty((2, frames), np.float32)
    for f in range(bins):
        for channel in range(channels):
            _split(spectra[source, f, channel], y[0], y[1])
            for n in range(sources - 1):
                _split(spectra[n + (n >= source), f, channel], x[n, 0, back:], x[n, 1, back:])
            fitted, explained[f, channel] = _descend(y, x, weights[f])
            for n in range(sources - 1):
                for t in range(frames):
                    echoes[n, f, channel, t] = complex(fitted[n, 0, t], fitted[n, 1, t])
    return echoes, explained


@vectorised
def _descend(error: Floats, x: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return the (others, 2, frames) echoes, and the weighted power that they explain.

    `error` must hold y at the start, and is overwritten.
    """
    others, frames = len(x), len(weights)
    taps = x.shape[2] - frames + 1
    fitted = np.zeros((others, 2, frames), np.float32)
    echoes = np.empty((others, 2, frames), np.float32)
    work = np.empty((2, frames), np.float32)
    gradient = np.empty((others, taps), np.complex64)
    direction = np.zeros((others, taps), np.complex64)
    explained = 0.0
    earlier_norm = 1.0
    for _ in range(_STEPS):
        for part in range(2):
            for t in range(frames):
                work[part, t] = weights[t] * error[part, t]
        norm = 0.0
        for n in range(others):
            norm += _correlate(work, x[n], gradient[n])
        if norm < 1e-20:
            break
        work[:] = 0
        for n in range(others):
            for tap in range(taps):
                direction[n, tap] = gradient[n, tap] + norm / earlier_norm * direction[n, tap]
            _convolve(direction[n], x[n], echoes[n])
            _add(echoes[n], np.float32(1), work)
        curvature = np.float32(0)
        for t in range(frames):
            curvature += weights[t] * (work[0, t] * work[0, t] + work[1, t] * work[1, t])
        step = np.float32(norm / (curvature + 1e-30))
        _add(work, -step, error)
        for n in range(others):
            _add(echoes[n], step, fitted[n])
        explained += float(step) * norm
        earlier_norm = norm
    return fitted, explained


@vectorised
def _correlate(y: Floats, x: Floats, out: Complexes) -> float:
    """Set out[tap] = Σₜ y(t) x(t + tap)*, and return |out|²."""
    norm = 0.0
    for tap in range(len(out)):
        real = imag = np.float32(0)
        for t in range(y.shape[1]):
            at = np.uint64(t + tap)  # Numba would check a signed index for being negative.
            real += y[0, t] * x[0, at] + y[1, t] * x[1, at]
            imag += y[1, t] * x[0, at] - y[0, t] * x[1, at]
        out[tap] = complex(real, imag)
        norm += float(real) ** 2 + float(imag) ** 2
    return norm


@vectorised
def _convolve(h: Complexes, x: Floats, out: Floats) -> None:
    """Set out(t) = Σ h[tap] x(t + tap)."""
    out[:] = 0
    for tap in range(len(h)):
        gain = h[tap]
        for t in range(out.shape[1]):
            real = x[0, np.uint64(t + tap)]
            imag = x[1, np.uint64(t + tap)]
            out[0, t] += gain.real * real - gain.imag * imag
            out[1, t] += gain.real * imag + gain.imag * real


@vectorised
def _add(signal: Floats, gain: float, out: Floats) -> None:
    for part in range(2):
        for t in range(out.shape[1]):
            out[part, t] += gain * signal[part, t]


@vectorised
def _split(signal: Complexes, real: Floats, imag: Floats) -> None:
    for t in range(len(signal)):
        real[t] = signal[t].real
        imag[t] = signal[t].imag
