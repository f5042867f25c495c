"""Where an audio file's header and its bytes disagree. libsndfile believes whichever is less."""

import io
import re
import struct
from pathlib import Path
from typing import Any

import soundfile as sf

from neurosep.errors import InputError

CUT_SHORT = "the file is cut short; copy or export it again"
_STREAMED_BYTES = range(0x7F000000, 2**32)  # what a program that writes to a pipe gives as a size
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_PADDING_BYTES = 4096


class Slice(io.RawIOBase):
    """Some of a file's bytes, as a file of their own."""

    def __init__(self, path: Path, span: range) -> None:
        self._file = path.open("rb")
        self._span = span
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = (self._span.start, self._file.tell(), self._span.stop)[whence]
        return self._file.seek(origin + offset) - self._span.start

    def readinto(self, buffer: Any) -> int:
        left = max(0, self._span.stop - self._file.tell())
        return self._file.readinto(memoryview(buffer)[:left])

    def close(self) -> None:
        self._file.close()
        super().close()


def require_whole(path: Path, file: sf.SoundFile) -> None:
    """By libsndfile's log, which is the only place where it says what the header promised."""
    log = file.extra_info
    sizes = re.findall(r"(?:data|SSND|Data Size|riff) *: (\d+) \(should be (\d+)", log)
    is_cut = any(int(there) < int(due) and int(due) not in _STREAMED_BYTES for due, there in sizes)
    counts = re.findall(r"Frames *: (\d+)", log)
    if file.format == "NIST":
        with path.open("rb") as head:
            counts = re.findall(r"sample_count -i (\d+)", head.read(1024).decode("latin-1"))
    if file.format in ("RF64", "AVR", "MPC2K", "NIST"):
        is_cut = any(file.frames < int(count) < 2**40 for count in counts)
    if is_cut or re.search(r"lacks an end-of-stream|seems to be (a )?truncated", log, re.I):
        raise InputError(CUT_SHORT)


def uncounted_samples(path: Path) -> range | None:
    """The bytes of a WAV file's samples, if they run on past the size in its header.

    A recorder that writes to a pipe, or is stopped, leaves a size of 0 or an old one.
    """
    end = path.stat().st_size
    with path.open("rb") as file:
        if not re.match(rb"RIFF....WAVE", file.read(12), re.S):
            return None
        name, size = b"", 0
        while name != b"data":
            file.seek(size + size % 2, io.SEEK_CUR)
            if len(head := file.read(8)) < 8:
                return None
            name, size = struct.unpack("<4sI", head)
        start = file.tell()
        left = end - file.seek(start + size)
        after = file.read(_PADDING_BYTES)
    if after.lstrip(b"\0").startswith(b"RIFF"):
        raise InputError("this is several WAV files, end to end; join them with an audio tool")
    is_padding = size > 0 and (left < _PADDING_BYTES or not any(after))
    if left < 8 or is_padding or any(_is_metadata(after[odd:], left) for odd in (0, size % 2)):
        return None
    return range(start, end)


def ogg_links(path: Path) -> list[range]:
    """The bytes of each stream in a chain, as stream recorders and `cat` make one."""
    starts = []
    was_opening = False
    with path.open("rb") as file:
        while len(head := file.read(27)) == 27 and head.startswith(b"OggS"):
            is_opening = bool(head[5] & 2)
            if is_opening and not was_opening:
                starts.append(file.tell() - 27)
            was_opening = is_opening
            file.seek(sum(file.read(head[26])), io.SEEK_CUR)
    return list(map(range, starts, [*starts[1:], path.stat().st_size]))


def _is_metadata(start: bytes, left: int) -> bool:
    is_chunk = re.match(rb"[\w ]{4}", start) and int.from_bytes(start[4:8], "little") <= left
    return bool(is_chunk) or start.startswith(_TAGS)
