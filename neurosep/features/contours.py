"""Features that follow from a sound's envelope alone, so that any candidate can be given them."""

from collections.abc import Callable

import numpy as np

from neurosep.arrays import Floats, standardised


def _rises(envelope: Floats) -> Floats:
    return np.maximum(np.diff(envelope, prepend=envelope[..., :1]), 0)


CONTOURS: dict[str, Callable[[Floats], Floats]] = {"envelope": np.asarray, "onsets": _rises}


def contours(envelope: Floats, names: tuple[str, ...]) -> Floats:
    """Return the standardised (..., names, frames) features of (..., frames) envelopes."""
    return standardised(np.stack([CONTOURS[name](envelope) for name in names], axis=-2))
