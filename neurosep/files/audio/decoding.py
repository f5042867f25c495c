"""Define what the two audio decoders, libsndfile and FFmpeg, have in common.

A file is complete if it decodes to the length that its header declares. Both libraries hide that
length, because they trim it to the file's size or guess it from the size. The header is therefore
read once through `FalseSize`, which reports a different size.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from neurosep.arrays import Floats

CUT_SHORT = "The audio is damaged or cut short. Copy or export the file again."
ENDLESS = 2**50  # bytes, far more than any header declares


class AudioDecoding(NamedTuple):
    """An AudioDecoding holds a file's sample rate and channel count, and yields its samples.

    Iterating over `pieces` raises InputError if the file turns out to be incomplete.
    """

    rate: int
    channels: int
    pieces: Iterator[Floats]  # (samples, channels), of any lengths


class FalseSize(io.FileIO):
    """A FalseSize file claims to be `size` bytes long, though only its real bytes can be read."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self._size = size
        self._real_size = path.stat().st_size
        # The distance past the real end is kept here, as a file system may refuse to seek there.
        self._beyond = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to a position, taking the claimed size as the end of the file."""
        place = offset + (0, self.tell(), self._size)[whence]
        self._beyond = place - super().seek(min(max(0, place), self._real_size))
        return place

    def tell(self) -> int:
        """Return the current position, which may lie beyond the real end of the file."""
        return super().tell() + self._beyond

    def readinto(self, buffer: Any) -> int:
        """Read into the buffer, and jump to the claimed end once the real bytes run out."""
        count = super().readinto(buffer)
        # Without the jump, libsndfile would look for the next chunk for ever.
        if len(buffer) and not count:
            self.seek(0, io.SEEK_END)
        return count
