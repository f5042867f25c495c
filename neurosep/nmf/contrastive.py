"""Provide contrastive NMF as published (Cantisani, Essid and Richard, ICASSP 2021)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurosep.arrays import Floats, unit_rows
from neurosep.errors import InputError
from neurosep.nmf import kernel, updates
from neurosep.nmf.updates import EPSILON, Penalty
from neurosep.threads import default_threads


def contrastive_nmf(
    v: ArrayLike,
    w_init: ArrayLike,
    h_init: ArrayLike,
    side: ArrayLike,
    *,
    delta: float = 0,
    mu: float = 0,
    beta: float = 0,
    n_iter: int = 100,
    n_sources: int = 2,
    cost_interval: int = 10,
) -> tuple[Floats, Floats, Floats]:
    """Factorise a magnitude spectrogram by contrastive NMF, steered by side information.

    The spectrogram V is modelled as the product of spectra W and activations H. The first rows of
    H, called Hₐ, belong to the attended source, and the other rows are called Hᵤ. The contrastive
    term draws Hₐ towards the side information S, and pushes Hᵤ away from it. Multiplicative updates
    minimise this cost::

        KL(V ‖ WH) + μ‖H‖₁ + β‖W‖₁ − (δ/2)(‖HₐSᵀ‖² − ‖HᵤSᵀ‖²)

    Parameters
    ----------
    v : array_like of shape (n_bins, n_frames)
        The magnitude spectrogram V, which must not be negative. If it is float32, the fit runs on
        several threads and the results are float32. Otherwise the results are float64.
    w_init : array_like of shape (n_bins, n_components)
        The spectra W from which to start, which must not be negative.
    h_init : array_like of shape (n_components, n_frames)
        The activations H from which to start, which must not be negative.
    side : array_like of shape (n_rows, n_frames) or (n_frames,)
        The side information S, whose rows rise and fall with the attended source. Negative values
        are set to 0, rows that are then all 0 are dropped, and the other rows are scaled to unit
        length.
    delta : float, default=0
        The weight δ of the contrastive term. With 0, the side information has no effect.
    mu : float, default=0
        The weight μ of the L1 penalty that makes the activations sparse.
    beta : float, default=0
        The weight β of the L1 penalty that makes the spectra sparse.
    n_iter : int, default=100
        The number of iterations. Each updates H and then W.
    n_sources : int, default=2
        The number of sources. The first ``n_components // n_sources`` rows of H are Hₐ.
    cost_interval : int, default=10
        The number of iterations from one evaluation of the cost to the next.

    Returns
    -------
    w : numpy.ndarray of shape (n_bins, n_components)
        The fitted spectra W.
    h : numpy.ndarray of shape (n_components, n_frames)
        The fitted activations H. Each row has unit length.
    costs : numpy.ndarray of shape (n_costs,)
        The cost after every ``cost_interval`` iterations, and after the last iteration.

    Raises
    ------
    ValueError
        If the shapes do not match, if an array holds NaN or infinity, if ``v``, ``w_init`` or
        ``h_init`` is empty or holds a negative value, or if a number is out of its range.

    Notes
    -----
    The inputs are not changed. The cost need not fall at every iteration, because the rows of H
    are rescaled after each update. The weights δ, μ and β are absolute, so their effect depends on
    the level of V.

    References
    ----------
    G. Cantisani, S. Essid and G. Richard, "Neuro-steered music source separation with EEG-based
    auditory attention decoding and contrastive-NMF", ICASSP 2021.
    """
    dtype = np.float32 if np.asarray(v).dtype == np.float32 else np.float64
    v, w, h, side = (np.atleast_2d(np.asarray(x, dtype)) for x in (v, w_init, h_init, side))
    _check_arrays(v, w, h, side)
    if min(delta, mu, beta, n_iter) < 0 or min(n_sources, cost_interval) < 1:
        raise InputError(
            "The values of delta, mu, beta and n_iter must be at least 0, and those of n_sources "
            "and cost_interval must be at least 1."
        )
    v, w, h = (np.maximum(x, EPSILON) for x in (v, w, h))
    attended = np.arange(len(h)) < len(h) // n_sources
    penalty = Penalty(rectified(side), attended, float(delta), float(mu), float(beta))
    if dtype == np.float32:
        iterate = partial(kernel.iterate, kernel.tile(v), threads=default_threads())
    else:
        iterate = partial(updates.iterate, v)
    factors, costs = updates.rescaled(w, h), []
    # After the cost's products, idle BLAS threads would spin on the cores that the kernel needs.
    with threadpool_limits(1 if dtype == np.float32 else None):
        for done in range(0, max(n_iter, 1), cost_interval):
            factors = iterate(factors, penalty, min(cost_interval, n_iter - done))
            costs.append(updates.cost(v, factors, penalty))
    return factors.w, factors.h, np.array(costs, dtype)


def rectified(side: Floats) -> Floats:
    """Return the side information with negative values set to 0 and rows of unit length.

    The update needs S in this form. Rows that have no positive value are dropped.
    """
    positive = np.maximum(side, 0)
    positive = positive[positive.any(axis=1)]
    return unit_rows(positive / positive.max(axis=1, keepdims=True))


def _check_arrays(v: Floats, w: Floats, h: Floats, side: Floats) -> None:
    shapes = [v.shape, w.shape, h.shape, side.shape]
    (bins, frames), components = v.shape[:2], len(h)
    if shapes != [(bins, frames), (bins, components), (components, frames), (len(side), frames)]:
        raise InputError(
            "The shapes of v, w_init, h_init and side must be (bins, frames), (bins, K), (K, "
            f"frames) and (rows, frames), but they are {', '.join(map(str, shapes))}."
        )
    if not all(np.isfinite(x).all() for x in (v, w, h, side)):
        raise InputError("The arrays v, w_init, h_init and side must not hold NaN or infinity.")
    if not all(x.size and x.min() >= 0 for x in (v, w, h)):
        raise InputError(
            "The arrays v, w_init and h_init must not be empty or hold negative values."
        )
