"""Reading audio in blocks. All that is whole is decoded, and what is cut is refused."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile as sf

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK, AudioStream
from neurosep.errors import InputError
from neurosep.files.audio import containers
from neurosep.files.inputs import InputFile, about, require_file
from neurosep.files.tables.sheets import PARQUET, WORKBOOKS

_ARRAY_SUFFIXES = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".csv", ".tsv", ".txt", ".dat"}
_ARRAY_SUFFIXES |= {*WORKBOOKS, *PARQUET}
_UNKNOWN_FRAMES = 2**62


class Header(NamedTuple):
    rate: int
    channels: int
    samples: int


class _Source(NamedTuple):
    rate: int
    channels: int
    pieces: Callable[[], Iterator[Floats]]  # (samples, channels), of any lengths


class _Sequential(sf.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks after every read, which is slow and inexact in compressed audio."""
        return False


def is_audio(source: InputFile) -> bool:
    """By the name, so that damaged audio is reported as such and not as a bad table."""
    return not source.member and source.path.suffix.lower() not in _ARRAY_SUFFIXES


def read_rate(path: Path) -> int:
    """From the header alone."""
    return _source(path).rate


def open_audio(path: Path, *, may_be_silent: bool = False) -> AudioStream:
    """Read the file through once, so that a fault at its end shows before any work is done."""
    rate, channels, pieces = _source(path)

    def blocks() -> Iterator[Floats]:
        with about(path):
            yield from _in_blocks(pieces())

    samples = 0
    audible = False
    with about(path):
        for block in blocks():
            if not np.isfinite(block).all():
                at = (samples + np.argwhere(~np.isfinite(block))[0, 0]) / rate
                raise InputError(f"the audio has NaN or infinity at {at:.2f} s; export it again")
            samples += len(block)
            audible = audible or bool(block.any())
            limits.check("hours of audio", samples / rate / 3600)
        if not samples or not (audible or may_be_silent):
            raise InputError("the audio is silent" if samples else "the file holds no samples")
    return AudioStream(blocks, rate, samples, channels)


def _source(path: Path) -> _Source:
    require_file(path)
    with about(path):
        source = _by_libsndfile(path)
        if source is None:
            from neurosep.files.audio import compressed

            source = _Source(*compressed.describe(path), partial(compressed.decode, path))
        limits.check("audio channels", source.channels)
        limits.check("Hz of sample rate", source.rate)
    return source


def _by_libsndfile(path: Path) -> _Source | None:
    """None for what it cannot read, and for MP3, which it reads only as far as a guessed length."""
    with path.open("rb") as file:  # libsndfile would not say that permission is what is missing
        start = file.read(3)
    if start.startswith(b"\xff") or (start == b"ID3" and path.suffix.lower() != ".flac"):
        return None
    links = containers.ogg_links(path)
    parts = (
        [partial(_opened, path, link) for link in links] if links[1:] else [partial(_opened, path)]
    )
    forms = set()
    try:
        for part in parts:
            with part() as sound:
                if sound.format == "MP3":
                    return None
                containers.require_whole(path, sound)
                if sound.frames < _UNKNOWN_FRAMES:
                    limits.check("hours of audio", sound.frames / sound.samplerate / 3600)
                forms.add((sound.samplerate, sound.channels))
                subtype = sound.subtype
    except (sf.LibsndfileError, TypeError):
        return None
    if len(forms) > 1:
        raise InputError("its chained streams differ in rate or channels; convert it to WAV")
    rate, channels = forms.pop()
    if span := containers.uncounted_samples(path):
        if not sf.check_format("RAW", subtype, "LITTLE"):
            raise InputError("its header gives the wrong length; export it again")
        raw = {"samplerate": rate, "channels": channels, "subtype": subtype}
        parts = [partial(_opened, path, span, **raw, endian="LITTLE", format="RAW")]
    return _Source(rate, channels, lambda: (piece for part in parts for piece in _read(part)))


@contextmanager
def _opened(path: Path, span: range | None = None, **form: Any) -> Iterator[sf.SoundFile]:
    with ExitStack() as stack:
        file = stack.enter_context(containers.Slice(path, span)) if span else os.fsencode(path)
        yield stack.enter_context(_Sequential(file, **form))


def _read(opener: Callable[[], Any]) -> Iterator[Floats]:
    samples = 0
    try:
        with opener() as sound:
            while len(piece := sound.read(BLOCK, dtype="float32", always_2d=True)):
                samples += len(piece)
                yield piece
            if samples < sound.frames < _UNKNOWN_FRAMES:
                raise InputError(containers.CUT_SHORT)
    except sf.LibsndfileError:
        raise InputError("the audio is damaged or cut short; copy or export it again") from None


def _in_blocks(pieces: Iterable[Floats]) -> Iterator[Floats]:
    """Of BLOCK samples but for the last, so that the blocks of two files line up."""
    held: list[Floats] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= BLOCK:
            joined = np.concatenate(held) if held[1:] else piece
            yield joined[:BLOCK]
            count -= BLOCK
            held = [joined[BLOCK:]] if count else []
    if count:
        yield np.concatenate(held)
