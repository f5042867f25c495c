"""What the two libraries that decode audio have in common.

A file is whole if it decodes to the length that its header declares. Both libraries fit that
length to the file's size, or guess one from it. So they read the header once with a false size.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from neurosep.arrays import Floats

CUT_SHORT = "the audio is damaged or cut short; copy or export it again"
ENDLESS = 2**50  # bytes, far more than any header declares


class AudioDecoding(NamedTuple):
    rate: int
    channels: int
    pieces: Iterator[Floats]  # (samples, channels), of any lengths; raises if the file is not whole


class FalseSize(io.FileIO):
    """A file that claims to end at `size`. Only its real bytes can be read."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self._size = size
        self._real_size = path.stat().st_size
        self._beyond = 0  # a file system may refuse to seek that far

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + (0, self.tell(), self._size)[whence]
        self._beyond = place - super().seek(min(max(0, place), self._real_size))
        return place

    def tell(self) -> int:
        return super().tell() + self._beyond

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        if len(buffer) and not count:  # or libsndfile would look for the next chunk for ever
            self.seek(0, io.SEEK_END)
        return count
