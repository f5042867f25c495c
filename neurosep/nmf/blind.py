"""Grouping components without a side, and numbering the groups alike from fit to fit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from neurosep.arrays import Floats, Ints
from neurosep.clustering import em
from neurosep.dsp.mel import mfccs
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf.masks import power_masks
from neurosep.nmf.updates import Factors

Picture = Floats  # (sources, bands, frames): where each source stands out, weighted by loudness
_SHARPNESS = 3.0  # a component near the middle of the axis is shared between the sources


def split(coupling: Floats, sources: int, rng: np.random.Generator) -> Floats:
    """(sources, K) memberships, from the coupling's leading eigenvectors."""
    axes = np.linalg.eigh(coupling)[1][:, 1 - sources :] * np.sqrt(len(coupling))
    if sources > 2:
        return _clustered(axes, sources, rng)
    axis = axes[:, 0] * np.sign(axes[np.abs(axes).argmax(), 0])  # LAPACK may return either sign
    return expit(_SHARPNESS * np.array([axis, -axis]))


def split_by_timbre(
    factors: Factors, analysis: Analysis, sources: int, rng: np.random.Generator
) -> Floats:
    """The paper's baseline: cluster the MFCCs of W's columns."""
    levels = factors.w.sum(axis=0)
    alive = levels > 1e-4 * levels.max()  # sparsity empties some, and they would form a cluster
    groups = np.full((sources, len(levels)), 1 / sources)
    groups[:, alive] = _clustered(mfccs(factors.w[:, alive], analysis.frequencies), sources, rng)
    return groups


def numbered_alike(
    fits: Sequence[Factors], groups: Sequence[Floats], v: Floats, analysis: Analysis
) -> tuple[list[Floats], Picture]:
    """Each fit's (sources, K) groups in the first one's order, and their mean picture."""
    loudness = np.sqrt(analysis.by_view(v).sum(axis=0))
    ordered: list[Floats] = []
    total = np.zeros((), np.float32)
    for factors, own in zip(fits, groups, strict=True):
        picture = (power_masks(factors, own, analysis) - 1 / len(own)) * loudness
        order = match(picture, total) if ordered else slice(None)
        ordered.append(own[order])
        total = total + picture[order]
    return ordered, total / len(fits)


def match(new: Picture, known: Picture) -> Ints:
    """The order of `new`'s sources that best matches `known`, over the first frames of both."""
    frames = min(new.shape[2], known.shape[2])
    a, b = (x[..., :frames].reshape(len(x), -1) for x in (known, new))
    return linear_sum_assignment(a @ b.T, maximize=True)[1]


def _clustered(points: Floats, sources: int, rng: np.random.Generator) -> Floats:
    if len(em.distinct_rows(points, sources)) < sources:  # as in silence
        return np.full((sources, len(points)), 1 / sources)
    model = em.fit(points, sources, em.Options("spherical", tol=1e-3), rng).model
    return np.ascontiguousarray(em.responsibilities(points, model).T)
