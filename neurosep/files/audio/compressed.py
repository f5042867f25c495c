"""MP3, M4A and the sound of video files, through PyAV. It decodes to the last packet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.audio.containers import CUT_SHORT

_COUNTED = {"mov", "matroska", "avi", "asf", "wv"}  # their headers give the true length
# Not playlists, which would have FFmpeg open other files and addresses.
_FORMATS = ",".join([*sorted(_COUNTED), "mp3", "aac", "ac3", "ogg", "mpeg", "mpegts"])
_SLACK_SECONDS = 0.15  # an encoder's delay and padding


def describe(path: Path) -> tuple[int, int]:
    """The rate, and the number of channels."""
    with _opened(path) as (_, stream):
        return stream.rate, stream.layout.nb_channels


def decode(path: Path) -> Iterator[Floats]:
    """(samples, channels) pieces of any length."""
    with _opened(path) as (container, stream):
        form = stream.rate, stream.layout.nb_channels
        stated = _stated_seconds(path, container, stream)
        # MP4 pads its last packet, and says in its header where the sound ends.
        left = round(stated * stream.rate) if stated and "mov" in container.format.name else 2**62
        converter = av.AudioResampler("flt")
        samples = 0
        for frame in _frames(container, stream):
            if (frame.rate, frame.layout.nb_channels) != form:
                raise InputError("its rate or channels change on the way; convert it to WAV")
            for converted in converter.resample(frame):
                piece = converted.to_ndarray().reshape(-1, form[1])[: left - samples]
                samples += len(piece)
                yield np.asarray(piece)
        if samples / form[0] < 0.99 * stated - _SLACK_SECONDS:
            raise InputError(CUT_SHORT)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    with path.open("rb") as file:
        try:
            container = av.open(
                file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="replace"
            )
        except (av.FFmpegError, OSError):
            raise InputError(
                "not audio that can be read, or cut short; convert it to WAV or FLAC"
            ) from None
        with container:
            stream: Any = container.streams.best("audio")
            if stream is None or not (stream.codec_context and stream.rate):
                raise InputError("holds no audio that can be read; convert it to WAV or FLAC")
            try:
                yield container, stream
            except av.FFmpegError:
                raise InputError("the audio is damaged or cut short; copy it again") from None


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # Files that were joined have tags between their frames, and those hold no sound.
            if not bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX", b"\0\0\0\0")):
                raise


def _stated_seconds(path: Path, container: Any, stream: Any) -> float:
    """0 if the length is only guessed from the first frames' bit rate."""
    kind = container.format.name.split(",")[0]
    if kind == "mp3":
        with path.open("rb") as file:
            head = file.read(10)
            tag_bytes = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
            file.seek(10 + tag_bytes if head.startswith(b"ID3") else 0)
            first_frame = file.read(200)
        if not any(mark in first_frame for mark in (b"Xing", b"Info", b"VBRI")):
            return 0.0
    elif kind not in _COUNTED:
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return 0.0 if container.streams.video else (container.duration or 0) / av.time_base
