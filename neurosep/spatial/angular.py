"""Cluster a spectrum's cells by direction, to separate more sources than there are channels.

Each bin's directions z / |z| follow a mixture of complex angular Gaussians (Ito, Araki and
Nakatani, EUSIPCO 2016), with density ∝ 1 / (det B · (zᴴB⁻¹z)ᴹ). The mixing weights π vary in time
and are shared by all bins, which ties a source's bins together.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Complexes, Floats, standardised
from neurosep.compiling import vectorised
from neurosep.spatial.products import quadratic_form, unpacked

_STARTS, _START_BINS, _START_ITERATIONS = 6, 128, 40
_ALIGN_EVERY = 4
_LOADING = 1e-4  # as a share of B's trace
_LEAST_ACTIVITY = 1e-3


class Clustered(NamedTuple):
    """Clustered holds a fitted angular mixture, and the masks that it gives."""

    masks: Floats  # (bins, sources, frames): the probability that a cell belongs to each source
    activity: Floats  # π, (sources, frames)
    log_likelihood: float
    shapes: Complexes  # B, (bins, sources, M, M)


def best_start(
    directions: Floats, weights: Floats, sources: int, rng: np.random.Generator
) -> Floats:
    """Return (sources, frames) mixing weights π from which to start `fit`.

    EM has many poor local optima, so several random starts compete on a sample of the bins.
    """
    quantiles = (np.arange(_START_BINS) + 0.5) / _START_BINS
    sample = directions[np.searchsorted(np.cumsum(weights[:-1]), quantiles)]
    equal = np.full(_START_BINS, 1 / _START_BINS, np.float32)
    starts = rng.dirichlet(np.ones(sources), (_STARTS, directions.shape[2])).mT
    fits = (fit(sample, equal, start, _START_ITERATIONS) for start in starts)
    return max(fits, key=lambda each: each.log_likelihood).activity


def fit(directions: Floats, weights: Floats, activity: Floats, iterations: int = 14) -> Clustered:
    """Fit the angular mixture by EM, starting from the (sources, frames) weights π = `activity`.

    `directions` holds the packed zzᴴ / |z|², as (bins, M², frames). `weights` is (bins,), and says
    how much each bin counts in π. A cell of zeros has no influence.
    """
    bins, _, frames = directions.shape
    size, sources = round(directions.shape[1] ** 0.5), len(activity)
    shapes: Complexes = np.tile(np.eye(size, dtype=complex), (bins, sources, 1, 1))  # B
    posterior = np.empty((bins, sources, frames), np.float32)
    densities = np.empty((bins, frames), np.float32)
    for iteration in range(1, iterations + 1):
        prior = np.ascontiguousarray(activity, np.float32)
        sums = _expect(directions, _forms(shapes), prior, size, posterior, densities)
        shapes = unpacked(sums)
        shapes /= np.trace(shapes, axis1=2, axis2=3).real[..., None, None] + 1e-30
        shapes += _LOADING * np.eye(size)
        if iteration % _ALIGN_EVERY == 0:
            # A bin may have found the sources in a different order, which EM cannot repair.
            for f, likeness in enumerate(standardised(activity).astype(np.float32) @ posterior.mT):
                order = linear_sum_assignment(likeness, maximize=True)[1]
                shapes[f], posterior[f] = shapes[f, order], posterior[f, order]
        activity = np.tensordot(weights, posterior, 1) + _LEAST_ACTIVITY
    return Clustered(posterior, activity, float(weights @ np.log(densities).mean(axis=1)), shapes)


def classify(directions: Floats, model: Clustered) -> tuple[Floats, Floats]:
    """Apply a fitted model to other cells with the same bins and frames.

    The results are the (bins, sources, frames) masks and the (bins, frames) densities.
    """
    posterior = np.empty_like(model.masks)
    densities = np.empty_like(posterior[:, 0])
    prior = np.ascontiguousarray(model.activity / model.activity.sum(axis=0), np.float32)
    _expect(directions, _forms(model.shapes), prior, model.shapes.shape[2], posterior, densities)
    return posterior, densities


def with_neighbours(model: Clustered, bins: int) -> Floats:
    """Recompute the masks, with each cell's prior averaged over `bins` neighbouring bins.

    A partial covers several bins, so those bins say more about a cell than its whole frame does.
    """
    masks = uniform_filter1d(model.masks, bins, axis=0)
    masks += _LEAST_ACTIVITY
    masks *= model.masks
    masks /= model.activity
    masks /= masks.sum(axis=1, keepdims=True) + 1e-30
    return masks


def _forms(shapes: Complexes) -> Floats:
    """Return the packed coefficients of zᴴB⁻¹z, with B scaled to a determinant of 1."""
    volumes = np.linalg.det(shapes).real[..., None, None] ** (1 / shapes.shape[2])
    return quadratic_form(np.linalg.inv(shapes) * volumes)


@vectorised
def _expect(
    directions: Floats, forms: Floats, prior: Floats, size: int, posterior: Floats, density: Floats
) -> Floats:
    """Fill in each cell's posterior γ and density, and return the next B ∝ Σₜ γ zzᴴ / zᴴB⁻¹z."""
    bins, terms, frames = directions.shape
    sources = len(prior)
    sums = np.empty((bins, sources, terms), np.float32)
    closeness = np.empty((sources, frames), np.float32)  # 1 / zᴴB⁻¹z
    for f in range(bins):
        for t in range(frames):
            density[f, t] = 1e-30
        for s in range(sources):
            for t in range(frames):
                closeness[s, t] = 0
            for k in range(terms):
                coefficient = forms[f, s, k]
                for t in range(frames):
                    closeness[s, t] += coefficient * directions[f, k, t]
            for t in range(frames):
                closeness[s, t] = np.float32(1) / max(closeness[s, t], np.float32(_LOADING))
                posterior[f, s, t] = prior[s, t]
            for _ in range(size):
                for t in range(frames):
                    posterior[f, s, t] *= closeness[s, t]
            for t in range(frames):
                density[f, t] += posterior[f, s, t]
        for s in range(sources):
            for t in range(frames):
                posterior[f, s, t] /= density[f, t]
                closeness[s, t] *= posterior[f, s, t]
            for k in range(terms):
                total = np.float32(0)
                for t in range(frames):
                    total += closeness[s, t] * directions[f, k, t]
                sums[f, s, k] = total
    return sums
