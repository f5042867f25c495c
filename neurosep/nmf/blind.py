"""Group NMF components without side information, and order the groups alike in every fit."""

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

# A picture is (sources, bands, frames). It shows where each source dominates, weighted by loudness.
Picture = Floats
_SHARPNESS = 3.0  # A component near the middle of the axis is shared between the sources.


def split(coupling: Floats, sources: int, rng: np.random.Generator) -> Floats:
    """Return (sources, K) memberships, from the leading eigenvectors of the (K, K) coupling."""
    axes = np.linalg.eigh(coupling)[1][:, 1 - sources :] * np.sqrt(len(coupling))
    if sources > 2:
        return _clustered(axes, sources, rng)
    axis = axes[:, 0] * np.sign(axes[np.abs(axes).argmax(), 0])  # LAPACK may return either sign.
    return expit(_SHARPNESS * np.array([axis, -axis]))


def split_by_timbre(
    factors: Factors, analysis: Analysis, sources: int, rng: np.random.Generator
) -> Floats:
    """Return (sources, K) memberships by clustering the MFCCs of W's columns.

    This is the paper's blind baseline.
    """
    levels = factors.w.sum(axis=0)
    # The sparsity penalty empties some components, which would form a cluster of their own.
    alive = levels > 1e-4 * levels.max()
    groups = np.full((sources, len(levels)), 1 / sources)
    groups[:, alive] = _clustered(mfccs(factors.w[:, alive], analysis.frequencies), sources, rng)
    return groups


def numbered_alike(
    fits: Sequence[Factors], groups: Sequence[Floats], v: Floats, analysis: Analysis
) -> tuple[list[Floats], Picture]:
    """Put each fit's (sources, K) groups in the order of the first fit's groups.

    Also return the fits' mean picture, which shows where each source dominates the spectrogram.
    """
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
    """Return the order of the sources in `new` that best matches the sources in `known`.

    The two pictures are compared from their first frames, for the length of the shorter one.
    """
    frames = min(new.shape[2], known.shape[2])
    a, b = (x[..., :frames].reshape(len(x), -1) for x in (known, new))
    return linear_sum_assignment(a @ b.T, maximize=True)[1]


def _clustered(points: Floats, sources: int, rng: np.random.Generator) -> Floats:
    if len(em.distinct_rows(points, sources)) < sources:  # This happens in silence.
        return np.full((sources, len(points)), 1 / sources)
    model = em.fit(points, sources, em.Options("spherical", tol=1e-3), rng).model
    return np.ascontiguousarray(em.responsibilities(points, model).T)
