"""Contrastive NMF in plain NumPy: its definition, the kernel's oracle and the float64 path.

V (bins, frames) ≈ W (bins, components) H (components, frames). S (rows, frames) is the side
information, and Hₐ and Hᵤ are the attended and the other rows of H.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats

EPSILON = 1e-9


class Factors(NamedTuple):
    w: Floats  # (bins, components)
    h: Floats  # (components, frames)


class Penalty(NamedTuple):
    """μ‖H‖₁ + β‖W‖₁ − (δ/2)(‖HₐSᵀ‖² − ‖HᵤSᵀ‖²)"""

    side: Floats  # (rows, frames), not negative
    attended: Flags  # (components,)
    delta: float = 0.0
    mu: float = 0.0
    beta: float = 0.0
    held: int = 0  # H's first rows that are known, and are not updated
    held_spectra: int = 0  # likewise W's first columns, which are only rescaled


def plain_penalty(factors: Factors, mu: float = 0.0, beta: float = 0.0) -> Penalty:
    """No contrastive term."""
    components, frames = factors.h.shape
    no_side = np.empty((0, frames), factors.h.dtype)
    return Penalty(no_side, np.zeros(components, bool), mu=mu, beta=beta)


def energies(factors: Factors) -> Floats:
    """(K, frames): each component's share of the mixture's envelope."""
    return factors.h * factors.w.sum(axis=0, dtype=np.float64)[:, None]


def rescaled(w: Floats, h: Floats) -> Factors:
    """The same product, with H's rows at unit length."""
    norms = np.linalg.norm(h, axis=1)
    return Factors(w * norms, h / norms[:, None])


def iterate(v: Floats, factors: Factors, penalty: Penalty, n_iter: int) -> Factors:
    w, h = factors
    for _ in range(n_iter):
        w, h = rescaled(w, _updated_h(v, w, h, penalty))
        held = penalty.held_spectra
        w = np.hstack([w[:, :held], _updated_w(v, w, h, penalty.beta)[:, held:]])
    return Factors(w, h)


def cost(v: Floats, factors: Factors, penalty: Penalty) -> float:
    """KL(V ‖ WH) plus the penalty."""
    w, h = factors
    model = np.maximum(w @ h, EPSILON)
    divergence = np.sum(v * np.log(v / model) - v + model, dtype=np.float64)
    likeness = np.square(h @ penalty.side.T, dtype=np.float64).sum(axis=1)
    contrast = likeness[penalty.attended].sum() - likeness[~penalty.attended].sum()
    sparsity = penalty.mu * h.sum(dtype=np.float64) + penalty.beta * w.sum(dtype=np.float64)
    return float(divergence + sparsity - penalty.delta / 2 * contrast)


def _updated_h(v: Floats, w: Floats, h: Floats, penalty: Penalty) -> Floats:
    """H · (WᵀR + δP₋) / (Wᵀ1 + μ + δP₊), where P₋ and P₊ are HSᵀS on Hₐ's and on Hᵤ's rows."""
    pull = penalty.delta * (h @ penalty.side.T) @ penalty.side
    attended = penalty.attended[:, None]
    rise = w.T @ _ratio(v, w, h) + pull * attended
    fall = w.sum(axis=0)[:, None] + penalty.mu + pull * ~attended
    updated = np.maximum(h * rise / np.maximum(fall, EPSILON), EPSILON)
    return np.vstack([h[: penalty.held], updated[penalty.held :]])


def _updated_w(v: Floats, w: Floats, h: Floats, beta: float) -> Floats:
    """W · RHᵀ / (1Hᵀ + β)"""
    w = w * (_ratio(v, w, h) @ h.T) / np.maximum(h.sum(axis=1) + beta, EPSILON)
    return np.where(w > 0, w, EPSILON)


def _ratio(v: Floats, w: Floats, h: Floats) -> Floats:
    """R = V / WH"""
    return v / np.maximum(w @ h, EPSILON)
