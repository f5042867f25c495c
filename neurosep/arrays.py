"""Names for the kinds of array that the layers pass around, and scalings that all of them use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to unit length. A row of zeros stays zero."""
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def centred(rows: Floats) -> Floats:
    return rows - rows.mean(axis=-1, keepdims=True)
