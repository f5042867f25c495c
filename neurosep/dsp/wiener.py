"""Apply the multichannel Wiener filter, which uses direction as well as level to separate.

A mask can only turn a time-frequency cell down. This filter estimates source s as vₛRₛ(Σ vR)⁻¹x.
Here v is a source's share of each cell's power, and R is its spatial covariance in each band
(Duong, Vincent and Gribonval, 2010).
"""

from collections.abc import Iterator

import numpy as np

from neurosep.arrays import Complexes, Floats, Ints, divided

# This share of each source's power is diffuse, so that the source's covariance is invertible.
_DIFFUSE_SHARE = 0.002


def wiener_filter(
    spectrum: Complexes, shares: Floats, covariances: Complexes, edges: Ints
) -> Iterator[Complexes]:
    """Yield each source's part of a (bins, channels, frames) spectrum, in the same shape.

    `shares` is (sources, bands, frames), and sums to 1 over the sources. `covariances` is (sources,
    bands, channels, channels), at any scale. `edges` holds the first bin of each band, followed by
    the total number of bins.
    """
    traces = np.trace(covariances, axis1=-2, axis2=-1).real[..., None, None]
    diffuse = _DIFFUSE_SHARE * np.eye(spectrum.shape[1])
    covariances = covariances * divided(traces > 0, traces) + diffuse
    if len(shares) == 2:
        first = _first_of_two(spectrum, shares[0], covariances, edges)
        yield first
        yield spectrum - first
        return
    shares = np.repeat(shares, np.diff(edges), axis=1)
    covariances = np.repeat(covariances, np.diff(edges), axis=1).astype(np.complex64)
    bins, channels, frames = spectrum.shape
    flat = covariances.transpose(1, 0, 2, 3).reshape(bins, len(shares), -1)
    model = (shares.transpose(1, 2, 0) @ flat).reshape(bins, frames, channels, channels)
    whitened = np.linalg.solve(model, spectrum.mT[..., None])[..., 0].mT
    for share, covariance in zip(shares, covariances, strict=True):
        yield share[:, None] * (covariance @ whitened)


def _first_of_two(
    spectrum: Complexes, share: Floats, covariances: Complexes, edges: Ints
) -> Complexes:
    """Return the first of two sources, without inverting a matrix in every cell.

    One basis B makes both covariances diagonal. In that basis, the filter is a gain for each axis.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(covariances[1]))
    ratios, axes = np.linalg.eigh(whiten @ covariances[0] @ whiten.conj().mT)
    basis = axes.conj().mT @ whiten  # B R₁ Bᴴ = diag(ratios), and B R₂ Bᴴ = I
    wanted = share[:, None] * ratios[..., None].astype(np.float32)
    gains = wanted / (wanted + np.maximum(1 - share[:, None], 0))
    into = basis.astype(np.complex64)
    back = np.linalg.inv(basis).astype(np.complex64)
    bands = np.split(spectrum, edges[1:-1])
    return np.concatenate([back[b] @ (gains[b] * (into[b] @ x)) for b, x in enumerate(bands)])
