"""Fit the causal FIR filters that best produce given outputs, by least squares.

The normal equations (the Wiener–Hopf equations) are block Toeplitz. Conjugate gradients can
therefore multiply by their matrix with FFTs, and each bin's covariance makes a good preconditioner
(Chan, 1988). The filters have this layout:

    filters  (outputs, inputs, taps), with y[t] = Σ filters[lag] · x[t + look_ahead − lag]
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, signal

from neurosep.arrays import Complexes, Floats, Ints, divided

# This share of the inputs' power is added, so that a band with no sound gets no gain.
_LOADING = 1e-6
_SPATIAL_LOADING = 1e-4  # as a share of each frequency's power


class Correlations(NamedTuple):
    """Correlations holds the auto- and cross-correlations that make up the normal equations."""

    inputs: Floats  # (inputs, inputs, 2 × taps), with the negative lags last
    wanted: Floats  # (outputs, inputs, taps): each output's correlation with each input


def correlate(audio: Floats, wanted: Floats, taps: int, look_ahead: int) -> Correlations:
    """Correlate (samples, inputs) audio with itself and with the (outputs, samples) `wanted`.

    `look_ahead` is the number of future samples that the filters may use.
    """
    # Fade both ends, as the outputs' first and last moments hold sound from beyond the audio.
    fade = signal.windows.tukey(len(audio), min(1, 2 * taps / len(audio))).astype(np.float32)
    length = fft.next_fast_len(len(audio) + taps, real=True)
    spectra = fft.rfft(audio.T * fade, length)

    def with_inputs(row: Floats, lags: Ints) -> Floats:
        return fft.irfft(fft.rfft(row * fade, length) * spectra.conj(), length)[:, lags]

    both_ways = np.r_[:taps, -taps:0]
    return Correlations(
        np.array([with_inputs(row, both_ways) for row in audio.T]),
        np.array([with_inputs(row, np.arange(taps) - look_ahead) for row in wanted]),
    )


def of_spectra(covariances: Complexes, gains: Complexes, look_ahead: int) -> Correlations:
    """Return the correlations for filters that should approximate the given frequency responses.

    `covariances` holds the inputs' (bins, inputs, inputs) cross-spectra, and `gains` holds the
    wanted (bins, outputs, inputs) responses.
    """
    inputs = fft.irfft(np.moveaxis(covariances, 0, -1))
    wanted = np.sum(gains[..., None] * covariances[:, None], axis=2)
    return Correlations(inputs, truncated(wanted, look_ahead))


def truncated(gains: Complexes, look_ahead: int) -> Floats:
    """Turn (bins, outputs, inputs) gains into filters, dropping taps beyond the look-ahead."""
    taps = fft.irfft(np.moveaxis(gains, 0, -1))
    return np.roll(taps, look_ahead, axis=2)[..., : len(gains) - 1]


def fit(correlations: Correlations, iterations: int, start: Floats | None = None) -> Floats:
    """Solve for the (outputs, inputs, taps) filters by this many steps of conjugate gradients.

    The steps begin from the filters in `start`, or else from zeros.
    """
    inputs, wanted = correlations
    channels, taps = wanted.shape[1:]
    power = np.trace(inputs[..., 0])
    if not power > 0:
        return np.zeros(wanted.shape, np.float32)
    inputs = inputs / power
    taper = np.abs(np.linspace(-1, 1, 2 * taps, False, dtype=inputs.dtype))
    # Channels may be redundant, which single precision cannot handle without loading.
    if channels > 2:
        inputs += _SPATIAL_LOADING * np.eye(channels)[..., None] * np.trace(inputs) * taper
    inputs[..., 0] += _LOADING * np.eye(channels)
    system = fft.rfft(inputs)
    preconditioner = _inverse(fft.rfft(inputs * taper))

    filters = np.zeros_like(wanted) if start is None else start.astype(wanted.dtype)
    error = wanted / power - _times(filters, system)
    direction = np.zeros_like(wanted)
    size = np.ones((len(wanted), 1, 1), wanted.dtype)
    for _ in range(iterations):
        correction = _times(error, preconditioner)
        size, last_size = _dot(error, correction), size
        direction = correction + divided(size, last_size) * direction
        change = _times(direction, system)
        step = divided(size, _dot(direction, change))
        filters += step * direction
        error -= step * change
    return filters.astype(np.float32)


def _inverse(matrices: Complexes) -> Complexes:
    """Invert (inputs, inputs, bins) matrices.

    Two inputs use the closed form, because LAPACK would take as long as the whole fit.
    """
    if len(matrices) != 2:
        return np.linalg.inv(matrices.T.astype(complex)).T.astype(matrices.dtype, order="C")
    (a, b), (c, d) = matrices.astype(complex)
    return (np.array([[d, -b], [-c, a]]) / (a * d - b * c)).astype(matrices.dtype)


def _times(filters: Floats, matrices: Complexes) -> Floats:
    """Multiply the filters by a block Toeplitz matrix that is given as (inputs, inputs, bins)."""
    taps = filters.shape[2]
    spectra = fft.rfft(filters, 2 * taps)
    return fft.irfft(np.sum(spectra[:, :, None] * matrices, axis=1))[..., :taps]


def _dot(a: Floats, b: Floats) -> Floats:
    return np.sum(a * b, axis=(1, 2), keepdims=True)
