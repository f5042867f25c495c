"""What `Decoder.decode` returns: an array of estimates, which keeps the rest of the evidence.

Users index, plot and correlate a decoder's output, and expect a row for each thing estimated. The
matched rows would only be in their way, but `separate` needs them.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosep.arrays import Floats
from neurosep.decoding.response import Response


class Estimates(np.ndarray):
    """It is (rows, frames), or (epochs, rows, frames). An array made from it has no evidence."""

    # For each epoch: the decoder's whole (rows, frames) output, and its response.
    evidence: Sequence[tuple[Floats, Response | None]] = ()

    @classmethod
    def of(cls, evidence: Sequence[tuple[Floats, Response | None]], rows: int) -> Self:
        """Return the first rows of each output, as (epochs, rows, frames)."""
        estimates = np.array([whole[:rows] for whole, _ in evidence]).view(cls)
        estimates.evidence = evidence
        return estimates

    def __getitem__(self, index: Any) -> Any:
        part: Any = super().__getitem__(index)
        if self.ndim == 3 and self.evidence and isinstance(index, int | np.integer):
            part.evidence = [self.evidence[int(index)]]
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return array[()] if return_scalar else array


def with_evidence(
    side: ArrayLike, response: Response | None = None
) -> tuple[Floats, Response | None]:
    """Return a decoder's whole output and response, if this is its estimate and is unchanged."""
    if isinstance(side, Estimates) and side.evidence:
        whole, own = side.evidence[0]
        if own and own.matched and np.array_equal(side, whole[: -len(own.matched)]):
            return whole, own
    return np.asarray(side), response
