"""WAV, FLAC, AIFF, Ogg and the like, through libsndfile, which loads faster than FFmpeg."""

import io
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import soundfile as sf

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK
from neurosep.errors import InputError
from neurosep.files.audio.containers import (
    ends_in_tag,
    find_ogg_links,
    measure_leading_tag,
    read_kind,
)
from neurosep.files.audio.decoding import CUT_SHORT, ENDLESS, AudioDecoding


class _Sequential(sf.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks after every read, which is slow and inexact in compressed audio."""
        return False


def start_decoding(path: Path) -> AudioDecoding | None:
    """None for a file that it cannot read, or would misread."""
    # It reads an MP3 only as far as a guessed length, and may hang on a cut file behind a tag.
    if measure_leading_tag(path) or read_kind(path).startswith((b"\xff", b"\0\0\0\0")):
        return None
    links = find_ogg_links(path)
    if any(len(streams) > 1 for streams in links):
        return None
    try:
        sound = next(_open_links(path, []))
    except (sf.LibsndfileError, TypeError):  # soundfile wants to be told a .raw file's form
        return None
    with sound:
        ignores_length = sound.format == "NIST" or sound.subtype.startswith("MPEG")
        ignores_order = sound.format in ("OGG", "AIFF", "CAF") and 2 < sound.channels <= 8
        fails_at_tag = sound.format == "FLAC" and ends_in_tag(path)
        if ignores_length or ignores_order or fails_at_tag or not sound.frames:
            return None
        form = sound.samplerate, sound.channels
    return AudioDecoding(*form, _decode(path, [streams[0] for streams in links], form))


def _open_links(path: Path, starts: list[int]) -> Iterator[sf.SoundFile]:
    """The file or, as libsndfile stops after the first, each link of an Ogg chain."""
    if len(starts) < 2:
        # soundfile cannot encode a name that is not UTF-8, and on Windows takes bytes for ANSI.
        yield _Sequential(path if os.name == "nt" else os.fsencode(path))
        return
    with path.open("rb") as file:
        for start, stop in pairwise([*starts, path.stat().st_size]):
            yield _Sequential(io.BytesIO(file.read(stop - start)))


def _decode(path: Path, starts: list[int], form: tuple[int, int]) -> Iterator[Floats]:
    try:
        for sound in _open_links(path, starts):
            with sound:
                if (sound.samplerate, sound.channels) != form:
                    raise InputError("its rate or channels change on the way; convert it to WAV")
                left = sound.frames if sound.frames < ENDLESS else 0
                limits.check("hours of audio", left / sound.samplerate / 3600)
                while len(piece := sound.read(BLOCK, dtype="float32", always_2d=True)):
                    left -= len(piece)
                    yield piece
            if left > 0:
                raise InputError(CUT_SHORT)
    except sf.LibsndfileError:
        raise InputError(CUT_SHORT) from None
