"""How much of a mask to keep, so that the target is no worse than the mixture.

NMF always cuts a sound up, even one source alone. That pays in music, where notes return, and
hardly in speech. A strong side overrules either, as it can tell which of the two it follows better.
"""

import numpy as np

from neurosep.arrays import Floats, correlations

_STRONG = (0.5, 0.7)  # correlations; a mask that was fitted to a weak side reaches the first
_CLEARLY_BETTER = 0.2  # the logarithm of the ratio of what the two leave of the side


def tempered(mask: Floats, levels: Floats, side: Floats, is_music: bool) -> tuple[Floats, float]:
    """The mask, moved towards a constant, and how much of it is kept.

    `mask` and the mixture's `levels` are (bands, frames), and `side` is (rows, frames).
    """
    envelopes = np.array([np.sum(mask * levels, axis=0), levels.sum(axis=0)])
    (fits,) = np.maximum(correlations(side.sum(axis=0, keepdims=True), envelopes), 0)
    left_by_target, left_by_mixture = np.log(1.001 - fits**2)
    by_side = np.interp(
        left_by_mixture - left_by_target, (-_CLEARLY_BETTER, _CLEARLY_BETTER), (0, 1)
    )
    strength = np.interp(fits.max(), _STRONG, (0, 1))
    kept = float(strength * by_side + (1 - strength) * is_music)
    whole = float(1 + strength) / 2  # in doubt the target has half, as any candidate would
    return kept * mask + (1 - kept) * whole, kept
