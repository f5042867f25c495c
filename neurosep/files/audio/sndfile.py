"""Decode WAV, FLAC, AIFF, Ogg and similar files with libsndfile, which loads faster than FFmpeg."""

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
        """Return False, so that soundfile does not seek after every read.

        Seeking is slow and inexact in compressed audio.
        """
        return False


def start_decoding(path: Path) -> AudioDecoding | None:
    """Prepare to decode a file, or return None if libsndfile cannot read it or would misread it."""
    # libsndfile reads an MP3 only up to a guessed length, and may hang on a truncated file that
    # starts with a tag.
    if measure_leading_tag(path) or read_kind(path).startswith((b"\xff", b"\0\0\0\0")):
        return None
    links = find_ogg_links(path)
    if any(len(streams) > 1 for streams in links):
        return None
    try:
        sound = next(_open_links(path, []))
    # TypeError means a .raw file, whose format soundfile must be told.
    except (sf.LibsndfileError, TypeError):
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
    """Open the file, or each link of an Ogg chain in turn, as libsndfile reads only the first."""
    if len(starts) < 2:
        # soundfile cannot encode a name that is not UTF-8, so the name is passed as bytes, except
        # on Windows, where bytes would be read as ANSI.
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
                    raise InputError(
                        "The sample rate or the number of channels changes partway through the "
                        "file. Convert the file to WAV."
                    )
                left = sound.frames if sound.frames < ENDLESS else 0
                limits.check("hours of audio", left / sound.samplerate / 3600)
                while len(piece := sound.read(BLOCK, dtype="float32", always_2d=True)):
                    left -= len(piece)
                    yield piece
            if left > 0:
                raise InputError(CUT_SHORT)
    except sf.LibsndfileError:
        raise InputError(CUT_SHORT) from None
