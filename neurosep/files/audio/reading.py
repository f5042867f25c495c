"""Reading audio in blocks, and writing stems."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile as sf

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.audio.segments import BLOCK, AudioStream
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about, require_file

_ARRAY_SUFFIXES = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".csv", ".tsv", ".txt", ".dat"}
_WAV_BYTES = 2**32 - 2**16  # past this, a WAV header cannot count
_STREAMED_BYTES = 0x7F000000  # a program that writes to a pipe gives a size near 2 or 4 GiB
_UNKNOWN_FRAMES = 2**62


class Header(NamedTuple):
    rate: int
    channels: int
    samples: int


class _Sequential(sf.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks after every read, and MP3 does not resume exactly where it was."""
        return False


def is_audio(source: InputFile) -> bool:
    """By the name, so that damaged audio is reported as such and not as a bad table."""
    return not source.member and source.path.suffix.lower() not in _ARRAY_SUFFIXES


def read_header(path: Path) -> Header:
    require_file(path)
    with about(path), _open(path) as file:
        limits.check("audio channels", file.channels)
        limits.check("Hz of sample rate", file.samplerate)
        if file.frames < _UNKNOWN_FRAMES:
            limits.check("hours of audio", file.frames / file.samplerate / 3600)
        sizes = re.findall(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)", file.extra_info)
        short = any(int(present) < int(stated) < _STREAMED_BYTES for stated, present in sizes)
        if short or re.search("lacks an end-of-stream|file seems to be truncated", file.extra_info):
            raise InputError("the file is cut short; copy or export it again")
        return Header(file.samplerate, file.channels, file.frames)


def open_audio(path: Path, *, may_be_silent: bool = False) -> AudioStream:
    """Read the file through once, so that a fault at its end shows before any work is done."""
    header, samples, audible = read_header(path), 0, False
    with about(path):
        for block in _blocks(path):
            if not np.isfinite(block).all():
                at = (samples + np.argwhere(~np.isfinite(block))[0, 0]) / header.rate
                raise InputError(f"the audio has NaN or infinity at {at:.2f} s; export it again")
            samples, audible = samples + len(block), audible or bool(block.any())
        limits.check("hours of audio", samples / header.rate / 3600)
        if samples < 0.99 * header.samples < _UNKNOWN_FRAMES:  # MP3 headers only estimate
            raise InputError("the file is cut short; copy or export it again")
        if not samples or not (audible or may_be_silent):
            raise InputError("the audio is silent" if samples else "the file holds no samples")
    return AudioStream(partial(_blocks, path), header.rate, samples, header.channels)


def write_stems(
    blocks: Iterable[Floats], paths: Sequence[Path], header: Header, subtype: str = "FLOAT"
) -> None:
    """Write (stems, samples, channels) blocks, a file for each stem."""
    width = {"PCM_16": 2, "PCM_24": 3}.get(subtype, 4)
    kind = "WAV" if header.samples * header.channels * width < _WAV_BYTES else "RF64"
    with ExitStack() as stack:
        try:
            files = [
                stack.enter_context(sf.SoundFile(path, "w", *header[:2], subtype, format=kind))
                for path in paths
            ]
        except sf.LibsndfileError:
            raise InputError("cannot write audio there; is the disk full?") from None
        for block in blocks:
            for file, stem in zip(files, block, strict=True):
                try:
                    file.write(stem)
                except (sf.LibsndfileError, AssertionError):  # soundfile asserts a full write
                    raise InputError("cannot write all of the audio; is the disk full?") from None


def rescale(path: Path, scratch: Path, gain: float, subtype: str) -> None:
    """Rewrite a stem of ours at another level or in another sample format."""
    with _open(path) as file:
        header = Header(file.samplerate, file.channels, file.frames)
    write_stems((gain * block[None] for block in _blocks(path)), [scratch], header, subtype)
    scratch.replace(path)


def _open(path: Path) -> sf.SoundFile:
    path.open("rb").close()  # libsndfile would not say that permission is what is missing
    try:
        return _Sequential(path)
    except (sf.LibsndfileError, TypeError):
        raise InputError("not audio that can be read; convert it to WAV or FLAC") from None


def _blocks(path: Path) -> Iterator[Floats]:
    with about(path), _open(path) as file:
        try:
            while len(block := file.read(BLOCK, dtype="float32", always_2d=True)):
                yield block
        except sf.LibsndfileError:
            raise InputError("the audio is damaged or cut short; copy or export it again") from None
