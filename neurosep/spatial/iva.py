"""Find a linear unmixing filter in each bin, by independent vector analysis (IVA).

There must be as many sources as dimensions. The method is AuxIVA (Ono, WASPAA 2011), in which a
source's power varies in time and is shared by all its bins. That shared power keeps a source on the
same output from one bin to the next.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.compiling import vectorised
from neurosep.spatial.products import quadratic_form, unpacked

# A source's power is floored at this share of its mean, or the hiss in a pause would count as much
# as speech.
_POWER_FLOOR = 1e-4
_LOADING = 1e-6  # This share of a covariance's trace is added to make the covariance invertible.
# The bins are split into a fixed number of parts, so that the order of a sum does not depend on the
# number of threads.
_PARTS = 8

Hermitian = tuple[float, float, complex]  # a 2 × 2 matrix's diagonal, and then its lower left entry


def demixing(
    products: Floats, weights: Floats, powers: Floats, iterations: int, threads: int = 1
) -> tuple[Complexes, Floats]:
    """Return the unmixing matrices W, for which y = Wz, and the sources' powers r.

    W is (bins, sources, sources), and r is (sources, frames). `products` holds the packed zzᴴ, as
    (bins, sources², frames). `weights` is (bins,), and says how much each bin counts in r. `powers`
    is the starting value of r.
    """
    bins, sources = len(products), len(powers)
    filters = np.tile(np.eye(sources, dtype=np.complex128), (bins, 1, 1))
    update = _update_pair if sources == 2 else _update_in_turn
    parts = [slice(n * bins // _PARTS, (n + 1) * bins // _PARTS) for n in range(_PARTS)]

    def update_part(part: slice) -> Floats:
        return update(products[part], weights[part], inverse, filters[part])

    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        for _ in range(iterations):
            floor = _POWER_FLOOR * powers.mean(axis=1, keepdims=True) + 1e-12
            inverse = np.ascontiguousarray(1 / (powers + floor) / powers.shape[1], np.float32)
            powers = np.maximum(np.sum(list(each(update_part, parts)), axis=0), 0)
    return filters, powers


@vectorised
def project(spectrum: Complexes, demixing: Complexes, mixing: Complexes, image: Complexes) -> None:
    """Fill in one source's image, from its row of W and its column of W⁻¹.

    The row, `demixing`, and the column, `mixing`, are (bins, channels). `spectrum` and `image` are
    (bins, channels, frames).
    """
    bins, channels, frames = spectrum.shape
    output = np.empty(frames, np.complex64)
    for f in range(bins):
        output[:] = 0
        for channel in range(channels):
            gain = demixing[f, channel]
            for t in range(frames):
                output[t] += gain * spectrum[f, channel, t]
        for channel in range(channels):
            gain = mixing[f, channel]
            for t in range(frames):
                image[f, channel, t] = gain * output[t]


@vectorised
def pair_filter(u: Hermitian, v: Hermitian, source: int) -> tuple[complex, complex]:
    """Return the unscaled filter w for which y = wᴴz is one of two sources (Ono, IWAENC 2012).

    The best two filters are the eigenvectors of V⁻¹U, where U and V are the two sources' weighted
    covariances. The first source takes the eigenvector with the smaller eigenvalue.
    """
    (u00, u11, u10), (v00, v11, v10) = u, v
    a = v11 * u00 - v10.conjugate() * u10  # [[a, b], [c, d]] = det(V) V⁻¹U
    b = v11 * u10.conjugate() - v10.conjugate() * u11
    c = v00 * u10 - v10 * u00
    d = v00 * u11 - v10 * u10.conjugate()
    half_gap = np.sqrt(max(((a - d) * (a - d) * 0.25 + b * c).real, 0.0))
    eigenvalue = (a + d).real / 2 + (2 * source - 1) * half_gap
    if half_gap <= 1e-9 * abs(eigenvalue):  # Nothing tells the sources apart in this bin.
        return complex(1 - source), complex(source)
    if _squared(c) + _squared(eigenvalue - d) > _squared(b) + _squared(eigenvalue - a):
        return eigenvalue - d, c  # This form has the same direction, with less rounding error.
    return b, eigenvalue - a


def _update_in_turn(
    products: Floats, weights: Floats, inverse: Floats, filters: Complexes
) -> Floats:
    """Update the filters in place by iterative projection, and return these bins' part of r."""
    bins, sources, _ = filters.shape
    cells = products.reshape(-1, products.shape[2])
    identity = np.eye(sources)
    for source, sums in enumerate(inverse @ cells.T):
        u = unpacked(sums.reshape(bins, sources**2))  # U = meanₜ zzᴴ / r
        u += (_LOADING * np.trace(u, axis1=1, axis2=2).real[:, None, None] + 1e-12) * identity
        w = np.linalg.solve(filters @ u, identity[source])  # w = (WU)⁻¹e
        power = np.vecdot(w, (u @ w[..., None])[..., 0]).real
        filters[:, source] = w.conj() / np.sqrt(power)[:, None]  # so that wᴴUw = 1
    forms = quadratic_form(filters.conj()[..., None] * filters[..., None, :])  # |y|² = zᴴwwᴴz
    return (weights[:, None, None] * forms).transpose(1, 0, 2).reshape(sources, -1) @ cells


@vectorised
def _update_pair(products: Floats, weights: Floats, inverse: Floats, filters: Complexes) -> Floats:
    """Do the work of `_update_in_turn` for two sources at once, reading each bin only once."""
    frames = products.shape[2]
    powers = np.zeros((2, frames), np.float32)
    for f in range(len(products)):
        u = _weighted_covariance(products, f, inverse, 0)
        v = _weighted_covariance(products, f, inverse, 1)
        for source in range(2):
            w0, w1 = pair_filter(u, v, source)
            own00, own11, own10 = v if source else u
            cross = 2 * w1 * w0.conjugate()
            power = own00 * _squared(w0) + own11 * _squared(w1) + (cross.conjugate() * own10).real
            scale = 1 / np.sqrt(power)
            filters[f, source, 0] = scale * w0.conjugate()
            filters[f, source, 1] = scale * w1.conjugate()
            share = weights[f] / power
            k0 = np.float32(share * _squared(w0))
            k1 = np.float32(share * cross.imag)
            k2 = np.float32(share * cross.real)
            k3 = np.float32(share * _squared(w1))
            for t in range(frames):
                powers[source, t] += (
                    k0 * products[f, 0, t]
                    + k1 * products[f, 1, t]
                    + k2 * products[f, 2, t]
                    + k3 * products[f, 3, t]
                )
    return powers


@vectorised
def _weighted_covariance(products: Floats, f: int, inverse: Floats, source: int) -> Hermitian:
    """Return a source's weighted covariance U in bin f."""
    first = imag = real = second = np.float32(0)
    for t in range(products.shape[2]):
        weight = inverse[source, t]
        first += weight * products[f, 0, t]
        imag += weight * products[f, 1, t]
        real += weight * products[f, 2, t]
        second += weight * products[f, 3, t]
    loading = _LOADING * float(first + second) + 1e-12
    return float(first) + loading, float(second) + loading, complex(float(real), float(imag))


@vectorised
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
