"""Define the array that `Decoder.decode` returns, which carries further evidence out of sight.

Users index, plot and correlate a decoder's output, and they expect one row for each feature that is
estimated. A CCA decoder also gives matched rows (see `attention.matched`). Those rows would be in
the user's way, but `separate` needs them, so they travel as an attribute of the array.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosep.arrays import Floats
from neurosep.decoding.response import Response


class Estimates(np.ndarray):
    """Estimates is an array of (rows, frames), or of (epochs, rows, frames), with its evidence.

    Indexing one epoch keeps that epoch's evidence. Any other array made from this one has none.
    """

    # Each epoch has a pair: the decoder's whole (rows, frames) output, and the decoder's response.
    evidence: Sequence[tuple[Floats, Response | None]] = ()

    @classmethod
    def of(cls, evidence: Sequence[tuple[Floats, Response | None]], rows: int) -> Self:
        """Stack the first `rows` rows of each output as (epochs, rows, frames), with evidence."""
        estimates = np.array([whole[:rows] for whole, _ in evidence]).view(cls)
        estimates.evidence = evidence
        return estimates

    def __getitem__(self, index: Any) -> Any:
        part: Any = super().__getitem__(index)
        if self.ndim == 3 and self.evidence and isinstance(index, int | np.integer):
            part.evidence = [self.evidence[int(index)]]
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return plain arrays and numbers from arithmetic, without the evidence."""
        return array[()] if return_scalar else array


def with_evidence(
    side: ArrayLike, response: Response | None = None
) -> tuple[Floats, Response | None]:
    """Return the decoder's whole output and its response, if `side` is an unchanged `Estimates`.

    If `side` carries no matched rows or was changed, return it as a plain array, with the given
    `response`.
    """
    if isinstance(side, Estimates) and side.evidence:
        whole, own = side.evidence[0]
        if own and own.matched and np.array_equal(side, whole[: -len(own.matched)]):
            return whole, own
    return np.asarray(side), response
