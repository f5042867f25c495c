"""Refine grouped components by contrastive NMF, as far as the side information is reliable."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from neurosep.arrays import Floats, correlations, divided, standardised
from neurosep.nmf import kernel
from neurosep.nmf.contrastive import rectified
from neurosep.nmf.updates import EPSILON, Factors, Penalty, energies, rescaled

# Side information that explains less than the first share of the attended activations is too noisy
# to stand in for them. From the second share upwards, it is trusted fully.
_COVERAGE = (0.45, 0.7)


class ContrastSettings(NamedTuple):
    """ContrastSettings holds the number of iterations and the weights of contrastive NMF."""

    iterations: int
    delta: float  # relative to the divergence's gradient
    mu: float
    beta: float


def trust(side: Floats, factors: Factors, attended: Floats) -> float:
    """Return how well the side's rows can stand in for the attended activations, from 0 to 1.

    `side` is (rows, frames), and `attended` is the (K,) probability that each component is
    attended.
    """
    if len(side) == 1:
        return 0.0  # One row gives one spectrum, which cannot describe an instrument.
    basis, h = orth(standardised(side).T).T, standardised(factors.h.astype(np.float64))

    def explained(shift: int) -> Floats:
        return np.sum((np.roll(h, shift, axis=1) @ basis.T) ** 2, axis=1) / h.shape[1]

    chance = np.mean([explained(h.shape[1] * eighth // 8) for eighth in range(1, 8)], axis=0)
    weights = attended * energies(factors).sum(axis=1)
    beyond_chance = (explained(0) - chance) / np.maximum(1 - chance, 0.1)
    coverage = divided(weights @ beyond_chance, weights.sum())
    return float(np.interp(coverage, _COVERAGE, (0, 1)))


def refined(
    v: kernel.Tiles,
    factors: Factors,
    attended: Floats,
    side: Floats,
    contrast: ContrastSettings,
    threads: int,
) -> tuple[Factors, Floats]:
    """Refit NMF with the side's rows as the attended activations.

    The rows stay fixed while W learns their spectra and the contrastive term pushes the other
    components away from them. One free iteration then fits the rows to the mixture's own frames.
    Return the new factors, and a (K,) array that is 1 for the attended components.
    """
    guide = rectified(side)
    others = attended < max(0.5, float(attended.min()) + EPSILON)
    kinship = np.maximum(correlations(guide, factors.h), 0) ** 2 * attended
    spectra = factors.w @ divided(kinship.T, kinship.sum(axis=1))
    spectra += 0.02 * factors.w.mean(axis=1, keepdims=True)
    start = rescaled(
        np.hstack([spectra, factors.w[:, others]]),
        np.vstack([np.maximum(guide, EPSILON), factors.h[others]]),
    )
    is_guide = np.arange(len(start.h)) < len(guide)
    pull = np.mean(start.h @ guide.T @ guide)
    delta = contrast.delta * float(divided(start.w.sum(axis=0).mean(), pull))
    penalty = Penalty(guide, is_guide, delta, contrast.mu, contrast.beta)
    held = penalty._replace(held=len(guide))
    learnt = kernel.iterate(v, start, held, contrast.iterations, threads)
    return kernel.iterate(v, learnt, penalty, 1, threads), is_guide.astype(float)
