"""Solve (A + λI) w = b for many values of λ, at about the cost of solving for two.

The Krylov space of A and b is the same for every λ. So one Lanczos recursion, A Q = Q T + residual,
leaves only a small tridiagonal system for each λ: w = ‖b‖ Q (T + λI)⁻¹ e₁.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_banded

from neurosep.arrays import Floats

_TOLERANCE = 2e-5  # for the residual, relative to ‖b‖; single precision can do little better
_CHECK_INTERVAL = 10


def solve_shifted(a: Floats, b: Floats, shifts: Sequence[float], most_steps: int) -> Floats | None:
    """Return the (shifts, n) solutions for a symmetric, positive (n, n) matrix `a`.

    Return None if the recursion breaks down, or has not converged within `most_steps`.
    """
    size = np.linalg.norm(b)
    if not 0 < size < np.inf:
        return None
    basis = np.empty((most_steps + 1, len(b)), a.dtype)
    basis[0] = b / size
    diagonal = np.zeros(most_steps)
    beside = np.zeros(most_steps)
    for step in range(1, most_steps + 1):
        known = basis[:step]
        new = a @ known[-1]
        overlaps = known @ new
        new -= overlaps @ known
        # Orthogonalise a second time, or rounding lets earlier directions back in.
        new -= (known @ new) @ known
        diagonal[step - 1] = overlaps[-1]
        beside[step - 1] = np.linalg.norm(new)
        if not beside[step - 1] > 0:
            return None
        basis[step] = new / beside[step - 1]
        if step % _CHECK_INTERVAL == 0:
            slowest = _tridiagonal(diagonal[:step] + min(shifts), beside[:step])
            if beside[step - 1] * abs(slowest[-1]) < _TOLERANCE:
                small = [_tridiagonal(diagonal[:step] + shift, beside[:step]) for shift in shifts]
                return size * np.array(small, a.dtype) @ known
    return None


def _tridiagonal(diagonal: Floats, beside: Floats) -> Floats:
    """Return T⁻¹ e₁ for the tridiagonal matrix T with this diagonal and off-diagonal."""
    bands = [np.roll(beside, 1), diagonal, beside]
    return solve_banded((1, 1), bands, np.eye(len(diagonal), 1)[:, 0], check_finite=False)
