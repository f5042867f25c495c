"""Decode MP3, M4A, the sound of videos, and files that libsndfile would misread, with PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK
from neurosep.errors import InputError
from neurosep.files.audio.containers import measure_leading_tag, read_kind
from neurosep.files.audio.decoding import CUT_SHORT, ENDLESS, AudioDecoding, FalseSize

# Playlists are left out, because they would make FFmpeg open other files and addresses.
_FORMATS = "mov,matroska,avi,asf,flv,mpeg,mpegts,mp3,aac,ac3,ogg,wv,flac,wav,aiff,caf,nistsphere"
# Each of these formats declares a length. Given the false file size listed here, FFmpeg neither
# trims that length nor guesses one.
_FALSE_SIZES = {"avi": ENDLESS, "asf": 0}
_FALSE_SIZES |= dict.fromkeys(["matroska", "flv", "mp3", "wv", "flac", "nistsphere"], 1)
_WAV_ORDER = ["FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR"]
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS", b"\0\0\0\0")
_PLACEHOLDER_SECONDS = 10**6  # A longer length is a placeholder from writing to a pipe.
_CODEC_SECONDS = 0.15  # A declared length may include an encoder's delay and padding.
_JITTER_SECONDS = 0.05  # Time stamps may jitter this much even if no sound is missing.
_RESTART_SECONDS = 0.5  # Stamps that go back further belong to another stream that was appended.
# PyAV 19 removed the `metadata_errors` option, and accepts tags that are not UTF-8.
_IS_STRICT = int(av.__version__.split(".")[0]) < 19
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if _IS_STRICT else {}


def start_decoding(path: Path, ignore_length: bool) -> AudioDecoding:
    """Read the header of a file that has one audio track, and prepare to decode the track.

    Set `ignore_length` for a WAV file that has more samples than its header declares.
    """
    with _open(path, path.stat().st_size) as container:
        tracks = container.streams.audio
        if len(tracks) > 1:
            raise InputError(
                f"The file has {len(tracks)} audio tracks. Export the track that you want to WAV, "
                "or export all the tracks as the channels of one WAV file."
            )
        codec = tracks[0].codec_context if tracks else None
        if not (codec and codec.sample_rate):
            raise InputError("The file holds no audio that can be read. Convert it to WAV or FLAC.")
        return AudioDecoding(
            codec.sample_rate, codec.layout.nb_channels, _decode(path, ignore_length)
        )


@contextmanager
def _open(path: Path, size: int, **options: str) -> Iterator[Any]:
    options["format_whitelist"] = _FORMATS
    if read_kind(path) in (b"RIFF", b"FORM"):  # FFmpeg does not expect a tag before WAV or AIFF.
        options["skip_initial_bytes"] = str(measure_leading_tag(path))
    with FalseSize(path, size) as file:
        try:
            with av.open(file, "r", options=options, **_LENIENT) as container:
                yield container
        except av.FFmpegError:
            raise InputError(
                "The file is not audio that can be read, or it is damaged or cut short. Export it "
                "again as WAV."
            ) from None


def _decode(path: Path, ignore_length: bool) -> Iterator[Floats]:
    with _open(path, path.stat().st_size, ignore_length=str(int(ignore_length))) as container:
        track = container.streams.audio[0]
        rate = track.codec_context.sample_rate
        own_seconds, file_end = _read_declared(path, container)
        # MP4 pads its last packet, and says in its header where the sound ends.
        most = round(own_seconds * rate) if "mp4" in container.format.name else 0
        samples = 0
        others_end = 0.0

        def read_packets() -> Iterator[Any]:
            """Yield the audio track's packets, and note the time at which the other streams end."""
            nonlocal others_end
            for packet in container.demux():
                if packet.stream.index == track.index:
                    yield packet
                elif packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    others_end = max(others_end, float(end))

        frames = _decode_packets(read_packets(), container.format.name)
        for piece in _keep_time(frames, track.codec_context):
            yield piece[: max(0, most - samples)] if most else piece
            samples += len(piece)
        seconds = samples / rate + _CODEC_SECONDS
        start = float((track.start_time or 0) * track.time_base)
        if seconds < own_seconds or max(start + seconds, others_end + _CODEC_SECONDS) < file_end:
            raise InputError(CUT_SHORT)


def _read_declared(path: Path, container: Any) -> tuple[float, float]:
    """Return the declared lengths of the sound and of the file in seconds, each 0 if unknown."""
    kind = container.format.name.split(",")[0]
    if kind not in (*_FALSE_SIZES, "mov"):
        return 0.0, 0.0
    with _open(path, _FALSE_SIZES.get(kind, path.stat().st_size)) as header:
        track = header.streams.audio[0]
        own = float((track.duration or 0) * track.time_base)
        if kind in ("matroska", "asf", "flv"):  # The video may last longer than the sound.
            return 0.0, (header.duration or 0) / av.time_base
        return (own if own < _PLACEHOLDER_SECONDS else 0.0), 0.0


def _decode_packets(packets: Iterable[Any], kind: str) -> Iterator[Any]:
    """Yield the packets' frames, and raise InputError if the stream is damaged.

    A stream without a container may have tags between files that were joined, and any bytes at all
    after its end. Neither counts as damage.
    """
    is_damaged = False
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            is_damaged = is_damaged or not bytes(packet).startswith(_TAGS)
            frames = []
        if is_damaged and (frames or kind not in ("mp3", "ac3", "wav")):
            raise InputError(CUT_SHORT)
        yield from frames


def _keep_time(frames: Iterable[Any], codec: Any) -> Iterator[Floats]:
    """Yield the frames as (samples, channels), with silence where time stamps show a dropout."""
    rate, channels = codec.sample_rate, codec.layout.nb_channels
    order = _find_wav_order(codec.layout)
    converter = av.AudioResampler("flt")
    origin = None
    samples = filled = 0
    for frame in frames:
        if (frame.rate, frame.layout.nb_channels) != (rate, channels):
            raise InputError(
                "The sample rate or the number of channels changes partway through the file. "
                "Convert the file to WAV."
            )
        if frame.time is not None:
            own_origin = frame.time - samples / rate
            if origin is None or own_origin < origin - _RESTART_SECONDS:
                origin = own_origin
            if own_origin - origin > _JITTER_SECONDS:
                missing = round((own_origin - origin) * rate)
                for first in range(0, missing, BLOCK):
                    yield np.zeros((min(BLOCK, missing - first), channels), np.float32)
                samples += missing
                filled += missing
        for converted in converter.resample(frame):
            samples += converted.samples
            yield np.asarray(converted.to_ndarray(), np.float32).reshape(-1, channels)[:, order]
    if 2 * filled > samples:
        raise InputError(
            "The time stamps show that most of the sound is missing. Export the file again."
        )


def _find_wav_order(layout: Any) -> list[int] | slice:
    names = [channel.name for channel in layout.channels]
    if len(names) > 2 and set(names) <= set(_WAV_ORDER):
        return sorted(range(len(names)), key=lambda channel: _WAV_ORDER.index(names[channel]))
    return slice(None)
