"""Handle a constant (DC) offset, which is inaudible but would dominate any spectrum.

No separator analyses the offset. It ends up in the residual, unless it seems to belong to one
source.
"""

from collections.abc import Iterable

import numpy as np

from neurosep.arrays import Floats

# Both limits are shares of the mean amplitude. An offset below the first is left alone. Real
# sources have offsets of their own up to the second, so a mask may divide those among the sources.
_NONE, SOURCES_OWN = 0.01, 0.3
# A source has a channel to itself if more than this share of its power is in that channel.
_ALONE = 0.99


def without_offset(audio: Floats, least: float = _NONE, stems: Iterable[Floats] = ()) -> Floats:
    """Remove each channel's mean from (samples, channels) audio.

    The audio is returned unchanged if its offset is at most `least` times its mean amplitude, or if
    one of the `stems` has an offset too.
    """
    if not _has_offset(audio, least) or any(_has_offset(stem, least) for stem in stems):
        return audio
    return audio - _offsets(audio)


def own_offsets(offset: Floats, shares: Floats) -> Floats:
    """Give each source the offset of any channel that holds nearly all of that source's power.

    `shares` is (sources, channels), and says how each source's power is divided among the channels.
    The result is (sources, 1, channels).
    """
    return (shares > _ALONE)[:, None] * offset


def _has_offset(audio: Floats, least: float) -> bool:
    return bool(np.abs(_offsets(audio)).max() > least * np.abs(audio[::16]).mean())


def _offsets(audio: Floats) -> Floats:
    # This is far faster than mean(axis=0).
    return np.array([channel.mean() for channel in audio.T])
