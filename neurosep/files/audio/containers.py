"""Check that an audio file is complete, as libsndfile reads a truncated file without warning."""

import io
import re
from pathlib import Path

import soundfile as sf

from neurosep.errors import InputError
from neurosep.files.audio.decoding import CUT_SHORT, ENDLESS, FalseSize

_DECLARE_LENGTH = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"caff", b".snd", b"dns.")
# Programs that write to a pipe cannot know the size, and declare one of these in bytes.
_PLACEHOLDERS = (0x7F000000, 2**31, 2**32, 2**63, 2**64)
_PADDING_BYTES = 4096  # Some recorders pad their last block.
_OGG_BEGINS, _OGG_ENDS = 2, 4  # flags on a stream's first and last page


def require_whole(path: Path, samples: int) -> None:
    """Raise InputError if the decoded `samples`, or the file's size, fall short of its header."""
    outer_size = _read_outer_size(path)
    if _is_placeholder(outer_size):
        return
    declared, end = _read_declared(path)
    # libsndfile does not give the declared samples of W64, or of MP3 in a WAV.
    lacks_bytes = not end and path.stat().st_size < outer_size - 8
    if samples < declared or lacks_bytes:
        raise InputError(CUT_SHORT)


def measure_leading_tag(path: Path) -> int:
    """Return the size in bytes of an ID3 tag at the start of the file, or 0 if there is none.

    Some programs put such a tag in front of any audio format.
    """
    head = _read_at(path, 0, 10)
    if not head.startswith(b"ID3"):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))


def read_kind(path: Path) -> bytes:
    """Return the four bytes that identify the file's format, skipping any leading ID3 tag."""
    return _read_at(path, measure_leading_tag(path), 4)


def ends_in_tag(path: Path) -> bool:
    """Return whether the file ends in an ID3v1 tag."""
    return _read_at(path, max(0, path.stat().st_size - 128), 3) == b"TAG"


def has_uncounted_samples(path: Path) -> bool:
    """Return whether a WAV or AIFF file has more samples than its header declares.

    This happens when a recorder is stopped before it can update the header. Raise InputError if
    what follows the samples is another file.
    """
    kind = _read_at(path, 0, 4)
    if kind not in (b"RIFF", b"RF64", b"FORM"):
        return False
    end = _read_declared(path)[1] or _read_outer_size(path)
    after = _read_at(path, end, _PADDING_BYTES).lstrip(b"\0")
    if after.startswith(kind) or _read_at(path, _read_outer_size(path) or 1, 4) == kind:
        raise InputError(
            "The file consists of several audio files joined end to end. Join the original files "
            "with an audio tool instead."
        )
    left = path.stat().st_size - end
    is_padding = left < _PADDING_BYTES or not after
    is_chunk = re.match(rb"[\w ]{4}", after) and int.from_bytes(after[4:8], "little") <= left
    is_tag = after.startswith((b"ID3", b"TAG", b"APETAGEX"))
    return not (is_padding or is_chunk or is_tag)


def find_ogg_links(path: Path) -> list[list[int]]:
    """Return the byte offsets at which the streams begin, for each link of an Ogg chain.

    Joining Ogg files with `cat` makes a chain. Raise InputError if a stream is unfinished. Ogg
    declares no length but flags each stream's last page, and neither libsndfile nor FFmpeg reports
    that flag.
    """
    links: list[list[int]] = []
    unfinished = 0
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(page := file.read(27)) == 27 and page.startswith(b"OggS"):
            if page[5] & _OGG_BEGINS:
                if not unfinished:
                    links.append([])
                links[-1].append(file.tell() - 27)
                unfinished += 1
            lengths = file.read(page[26])
            is_complete = file.seek(sum(lengths), io.SEEK_CUR) <= size and len(lengths) == page[26]
            if page[5] & _OGG_ENDS and is_complete:
                unfinished -= 1
    if unfinished:
        raise InputError(CUT_SHORT)
    return links


def _read_declared(path: Path) -> tuple[int, int]:
    """Return the declared number of samples and the byte at which they end, each 0 if unknown."""
    if read_kind(path) not in _DECLARE_LENGTH:
        return 0, 0
    try:
        with FalseSize(path, ENDLESS) as file, sf.SoundFile(file) as sound:
            if sound.subtype.startswith("MPEG"):
                return 0, 0
            if not sound.seekable():
                return sound.frames, 0
            first = file.tell()
            sound.seek(0, io.SEEK_END)
            end = file.tell()
            return 0 if _is_placeholder(end - first) else sound.frames, end
    except (sf.LibsndfileError, TypeError):
        return 0, 0


def _read_outer_size(path: Path) -> int:
    """Return the size in bytes that a WAV, AIFF or W64 header declares, or 0 for other formats."""
    head = _read_at(path, 0, 24)
    sizes = {
        b"RIFF": 8 + int.from_bytes(head[4:8], "little"),
        b"FORM": 8 + int.from_bytes(head[4:8], "big"),
        b"riff": int.from_bytes(head[16:24], "little"),
    }
    return sizes.get(head[:4], 0)


def _is_placeholder(size: int) -> bool:
    return any(abs(size - placeholder) <= 2**17 for placeholder in (*_PLACEHOLDERS, ENDLESS))


def _read_at(path: Path, place: int, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(min(place, path.stat().st_size))
        return file.read(count)
