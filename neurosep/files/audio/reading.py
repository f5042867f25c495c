"""Decode an audio file once, check it, and keep the samples for all later passes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK, AudioStream
from neurosep.errors import InputError
from neurosep.files.audio import containers, sndfile
from neurosep.files.audio.decoding import AudioDecoding
from neurosep.files.inputs import about, require_file
from neurosep.files.spool import Spool
from neurosep.files.unpacking import unpacked


def open_audio(path: Path, *, may_be_silent: bool = False) -> AudioStream:
    """Decode and check a whole audio file, and return it as a stream that can be read many times.

    Decoding everything first means that a fault at the end of the file shows before any work is
    done.
    """
    require_file(path)
    with about(path):
        plain = unpacked(path)  # This reference keeps a temporary copy alive during decoding.
    rate, channels, pieces = start_decoding(path)
    samples = 0
    is_audible = False

    def check_blocks() -> Iterator[Floats]:
        """Yield the decoded blocks, while counting their samples and checking their values."""
        nonlocal samples, is_audible
        for block in _join_into_blocks(pieces):
            if not np.isfinite(block).all():
                at = (samples + np.argwhere(~np.isfinite(block))[0, 0]) / rate
                raise InputError(
                    f"The audio has NaN or infinity at {at:.2f} s. Export the file again."
                )
            samples += len(block)
            is_audible = is_audible or bool(block.any())
            limits.check("hours of audio", samples / rate / 3600)
            yield block

    with about(path):
        blocks = Spool(check_blocks())
        containers.require_whole(plain.path, samples)
        if not samples:
            raise InputError("The file holds no samples. Export it again.")
        if not (is_audible or may_be_silent):
            raise InputError("The audio is silent. Check that this is the right file.")
    return AudioStream(lambda: iter(blocks), rate, samples, channels)


def start_decoding(path: Path) -> AudioDecoding:
    """Read an audio file's header, and prepare to decode it with libsndfile or FFmpeg.

    No sample is decoded until the first piece is asked for.
    """
    require_file(path)
    with about(path):
        plain = unpacked(path)
        runs_on = containers.has_uncounted_samples(plain.path)
        decoding = None if runs_on else sndfile.start_decoding(plain.path)
        if decoding is None:
            from neurosep.files.audio import ffmpeg

            decoding = ffmpeg.start_decoding(plain.path, ignore_length=runs_on)
        limits.check("audio channels", decoding.channels)
        limits.check("Hz of sample rate", decoding.rate)
    return decoding


def _join_into_blocks(pieces: Iterable[Floats]) -> Iterator[Floats]:
    """Regroup pieces into blocks of `BLOCK` samples, so that the blocks of two files line up.

    Only the last block may be shorter.
    """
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
