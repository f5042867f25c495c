"""Define the updates of contrastive NMF in plain NumPy.

This code handles float64, and is the reference against which the fast kernel is tested.

The model is V (bins, frames) ≈ W (bins, components) H (components, frames). S (rows, frames) is the
side information. Hₐ holds the attended rows of H, and Hᵤ holds the other rows.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats

EPSILON = 1e-9


class Factors(NamedTuple):
    """Factors holds the spectra W and the activations H, whose product models a spectrogram."""

    w: Floats  # (bins, components)
    h: Floats  # (components, frames)


class Penalty(NamedTuple):
    """A Penalty holds the terms that are added to the divergence, and says what stays fixed.

    The terms are μ‖H‖₁ + β‖W‖₁ − (δ/2)(‖HₐSᵀ‖² − ‖HᵤSᵀ‖²).
    """

    side: Floats  # (rows, frames), not negative
    attended: Flags  # (components,)
    delta: float = 0.0
    mu: float = 0.0
    beta: float = 0.0
    held: int = 0  # the number of H's first rows that are known, and are not updated
    held_spectra: int = 0  # the number of W's first columns that are only rescaled


def plain_penalty(factors: Factors, mu: float = 0.0, beta: float = 0.0) -> Penalty:
    """Return a penalty for plain NMF, which has no contrastive term."""
    components, frames = factors.h.shape
    no_side = np.empty((0, frames), factors.h.dtype)
    return Penalty(no_side, np.zeros(components, bool), mu=mu, beta=beta)


def energies(factors: Factors) -> Floats:
    """Return each component's (K, frames) contribution to the mixture's envelope."""
    return factors.h * factors.w.sum(axis=0, dtype=np.float64)[:, None]


def rescaled(w: Floats, h: Floats) -> Factors:
    """Return factors with the same product, in which each row of H has unit length."""
    norms = np.linalg.norm(h, axis=1)
    return Factors(w * norms, h / norms[:, None])


def iterate(v: Floats, factors: Factors, penalty: Penalty, n_iter: int) -> Factors:
    """Return the factors after `n_iter` multiplicative updates of H and then W."""
    w, h = factors
    for _ in range(n_iter):
        w, h = rescaled(w, _updated_h(v, w, h, penalty))
        held = penalty.held_spectra
        w = np.hstack([w[:, :held], _updated_w(v, w, h, penalty.beta)[:, held:]])
    return Factors(w, h)


def cost(v: Floats, factors: Factors, penalty: Penalty) -> float:
    """Return the divergence KL(V ‖ WH) plus the penalty."""
    w, h = factors
    model = np.maximum(w @ h, EPSILON)
    divergence = np.sum(v * np.log(v / model) - v + model, dtype=np.float64)
    likeness = np.square(h @ penalty.side.T, dtype=np.float64).sum(axis=1)
    contrast = likeness[penalty.attended].sum() - likeness[~penalty.attended].sum()
    sparsity = penalty.mu * h.sum(dtype=np.float64) + penalty.beta * w.sum(dtype=np.float64)
    return float(divergence + sparsity - penalty.delta / 2 * contrast)


def _updated_h(v: Floats, w: Floats, h: Floats, penalty: Penalty) -> Floats:
    """Return H · (WᵀR + δP₋) / (Wᵀ1 + μ + δP₊), where R is V / WH.

    P₋ is HSᵀS on the attended rows and 0 elsewhere. P₊ is HSᵀS on the other rows.
    """
    pull = penalty.delta * (h @ penalty.side.T) @ penalty.side
    attended = penalty.attended[:, None]
    rise = w.T @ _ratio(v, w, h) + pull * attended
    fall = w.sum(axis=0)[:, None] + penalty.mu + pull * ~attended
    updated = np.maximum(h * rise / np.maximum(fall, EPSILON), EPSILON)
    return np.vstack([h[: penalty.held], updated[penalty.held :]])


def _updated_w(v: Floats, w: Floats, h: Floats, beta: float) -> Floats:
    """Return W · RHᵀ / (1Hᵀ + β), where R is V / WH."""
    w = w * (_ratio(v, w, h) @ h.T) / np.maximum(h.sum(axis=1) + beta, EPSILON)
    return np.where(w > 0, w, EPSILON)


def _ratio(v: Floats, w: Floats, h: Floats) -> Floats:
    """Return the ratio R = V / WH."""
    return v / np.maximum(w @ h, EPSILON)
