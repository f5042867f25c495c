"""Compute the outer product xxᴴ of every cell of a spectrum once, and store it as real numbers.

A Hermitian M × M matrix is packed into M² real numbers. The diagonal and the real parts below it
stay in place, and the imaginary parts from below the diagonal go above it. A weighted covariance,
Σₜ weightₜ xxᴴ, and a quadratic form, xᴴAx, are then plain sums over these products, which the CPU
can vectorise.
"""

import numpy as np

from neurosep.arrays import Complexes, Floats, divided
from neurosep.compiling import vectorised

_FLOOR = 1e-6  # Below this share of a bin's strongest direction, float32 has little precision left.
_KNEE_HZ = 500  # Above this frequency, each octave has about the same weight.
_AUDIBLE = 1e-4  # as a share of the mean power per bin


def covariances(spectrum: Complexes) -> Complexes:
    """Return the mean xxᴴ of a (bins, channels, frames) spectrum, as (bins, channels, channels)."""
    sums = np.vecdot(spectrum[:, None], spectrum[:, :, None])
    return sums.astype(np.complex128) / spectrum.shape[2]


def whitening(covariance: Complexes, dimensions: int) -> tuple[Complexes, Complexes]:
    """Return matrices that whiten each bin's strongest directions, and matrices that map back.

    They are (bins, dimensions, channels) and (bins, channels, dimensions). Of all the whitening
    bases, this one lies nearest to the first channels, so that a dimension has much the same
    meaning in every bin.
    """
    powers, axes = np.linalg.eigh(covariance)
    floor = _FLOOR * (powers[:, -1:] + _FLOOR * powers.mean()) + 1e-30
    scales = np.sqrt(np.maximum(powers[:, -dimensions:], floor))[:, None]
    axes = axes[..., -dimensions:]
    turn = axes
    if dimensions < covariance.shape[1]:
        left, _, right = np.linalg.svd(axes[:, :dimensions])
        turn = left @ right
    return turn @ (axes / scales).conj().mT, (axes * scales) @ turn.conj().mT


def bin_weights(covariance: Complexes, frequencies: Floats) -> Floats:
    """Return (bins,) weights that sum to 1, and say how much a bin counts in a source's activity.

    Whitening makes all bins equally loud. Without these weights, the empty bins of a recording with
    a high sampling rate would outweigh the speech. Above 500 Hz, each octave counts about equally.
    """
    power = np.trace(covariance, axis1=1, axis2=2).real
    weights = divided(power, power + _AUDIBLE * power.mean()) / (1 + frequencies / _KNEE_HZ)
    return divided(weights, weights.sum()).astype(np.float32)


def outer_products(spectrum: Complexes, basis: Complexes) -> Floats:
    """Return zzᴴ for z = basis · x in every cell, packed as float32 (bins, dimensions², frames)."""
    bins, dimensions, _ = basis.shape
    products = np.empty((bins, dimensions**2, spectrum.shape[2]), np.float32)
    _fill_products(spectrum, basis.astype(np.complex64), products)
    return products


def directions(products: Floats) -> Floats:
    """Scale each cell's products to |z| = 1, in place. A silent cell stays zero."""
    dimensions = round(products.shape[1] ** 0.5)
    products /= products[:, :: dimensions + 1].sum(axis=1, keepdims=True) + np.float32(1e-12)
    return products


def unpacked(packed: Floats) -> Complexes:
    """Unpack (…, M²) sums of products into Hermitian (…, M, M) matrices."""
    size = round(packed.shape[-1] ** 0.5)
    square = packed.reshape(*packed.shape[:-1], size, size).astype(np.float64)
    below = np.tril(square, -1) + 1j * np.triu(square, 1).mT
    return below + below.conj().mT + square * np.eye(size)


def quadratic_form(matrices: Complexes) -> Floats:
    """Turn Hermitian (…, M, M) matrices A into (…, M²) coefficients that give zᴴAz.

    The value of zᴴAz is the inner product of these coefficients with the packed products.
    """
    size = matrices.shape[-1]
    square = matrices.real * (2 * np.tri(size) - np.eye(size)) + 2 * np.tril(matrices.imag, -1).mT
    return square.reshape(*matrices.shape[:-2], -1).astype(np.float32)


@vectorised
def _fill_products(spectrum: Complexes, basis: Complexes, products: Floats) -> None:
    bins, channels, frames = spectrum.shape
    size = basis.shape[1]
    real = np.empty((size, frames), np.float32)
    imag = np.empty((size, frames), np.float32)
    # Vector instructions need the real and imaginary parts in separate rows.
    x = np.empty((2, frames), np.float32)
    for f in range(bins):
        real[:] = 0
        imag[:] = 0
        for channel in range(channels):
            for t in range(frames):
                x[0, t] = spectrum[f, channel, t].real
                x[1, t] = spectrum[f, channel, t].imag
            for i in range(size):
                gain = basis[f, i, channel]
                for t in range(frames):
                    real[i, t] += gain.real * x[0, t] - gain.imag * x[1, t]
                for t in range(frames):
                    imag[i, t] += gain.real * x[1, t] + gain.imag * x[0, t]
        for i in range(size):
            for j in range(i + 1):
                for t in range(frames):
                    products[f, j * size + i, t] = imag[i, t] * real[j, t] - real[i, t] * imag[j, t]
                for t in range(frames):
                    products[f, i * size + j, t] = real[i, t] * real[j, t] + imag[i, t] * imag[j, t]
