"""Writing stems."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import soundfile as sf

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.audio.reading import Header, open_audio

_WAV_BYTES = 2**32 - 2**16  # past this, a WAV header cannot count


def write_stems(
    blocks: Iterable[Floats], paths: Sequence[Path], header: Header, subtype: str = "FLOAT"
) -> None:
    """Write (stems, samples, channels) blocks, a file for each stem."""
    width = {"PCM_16": 2, "PCM_24": 3}.get(subtype, 4)
    kind = "WAV" if header.samples * header.channels * width < _WAV_BYTES else "RF64"
    with ExitStack() as stack:
        try:
            files = [
                stack.enter_context(
                    sf.SoundFile(os.fsencode(path), "w", *header[:2], subtype, format=kind)
                )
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
    stem = open_audio(path, may_be_silent=True)
    header = Header(stem.rate, stem.channels, stem.samples)
    write_stems((gain * block[None] for block in stem.blocks()), [scratch], header, subtype)
    scratch.replace(path)
