"""A constant offset, which cannot be heard but would be the loudest thing in any spectrum.

No separator analyses it. It ends up in the residual, unless it seems to be a source's own.
"""

from collections.abc import Iterable

import numpy as np

from neurosep.arrays import Floats

# Both are shares of the mean amplitude. Under the first, the samples stay as they are. Real sources
# have offsets of their own that reach the second, so a mask may share those out.
_NONE, SOURCES_OWN = 0.01, 0.3
_ALONE = 0.99  # the share of a source's power that is in one channel, if it has that to itself


def without_offset(audio: Floats, least: float = _NONE, stems: Iterable[Floats] = ()) -> Floats:
    """Centre (samples, channels), unless the offset is small or one of the `stems` has one too."""
    if not _has_offset(audio, least) or any(_has_offset(stem, least) for stem in stems):
        return audio
    return audio - _offsets(audio)


def own_offsets(offset: Floats, shares: Floats) -> Floats:
    """Give each source the offset of any channel that holds nearly all of its power.

    The `shares` of that power are (sources, channels), and the result is (sources, 1, channels).
    """
    return (shares > _ALONE)[:, None] * offset


def _has_offset(audio: Floats, least: float) -> bool:
    return bool(np.abs(_offsets(audio)).max() > least * np.abs(audio[::16]).mean())


def _offsets(audio: Floats) -> Floats:
    return np.array([channel.mean() for channel in audio.T])  # far quicker than by an axis
