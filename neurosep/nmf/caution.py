"""How much of a mask to keep, so that the target is no worse than the mixture.

NMF always cuts a sound up, even one source alone. That pays in music, where notes return. In speech
it pays little, and only with a strong side. In either, a side that the whole mixture follows
closely says that there is hardly anything to take out.
"""

import numpy as np

from neurosep.arrays import Floats, correlations

# The side's correlation with the mixture. One of two equal sources has about 0.6 to 0.9.
_STRONG = (0.3, 0.5)
_ALL_THERE_IS = (0.93, 0.97)  # a side that fits so well leaves no room for another source


def tempered(mask: Floats, levels: Floats, side: Floats, is_music: bool) -> tuple[Floats, float]:
    """The mask, moved towards a constant, and how much of it is kept.

    `mask` and the mixture's `levels` are (bands, frames), and `side` is (rows, frames).
    """
    envelopes = np.array([levels.sum(axis=0), np.linalg.norm(levels, axis=0)])
    envelopes = np.concatenate([envelopes, envelopes**0.6])  # the side may be of any usual kind
    fit = correlations(side.sum(axis=0, keepdims=True), envelopes).max()
    pays = 1.0 if is_music else float(np.interp(fit, _STRONG, (0, 1)))
    is_all = float(np.interp(fit, _ALL_THERE_IS, (0, 1)))
    kept = pays * (1 - is_all)
    flat = (1 + is_all) / 2  # in doubt the target has half, as any candidate would
    return kept * mask + (1 - kept) * flat, kept
