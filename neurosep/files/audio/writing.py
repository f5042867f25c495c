"""Write stems as WAV files, or as RF64 files if they are too large for WAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile as sf

from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK, AudioStream
from neurosep.errors import InputError

_WAV_BYTES = 2**32 - 2**16  # A WAV header cannot declare a larger size.


def fits_in_wav(sound: AudioStream, subtype: str = "FLOAT") -> bool:
    """Return whether the sound, in this sample format, fits within WAV's limit of 4 GB."""
    width = {"PCM_16": 2, "PCM_24": 3}.get(subtype, 4)
    return sound.samples * sound.channels * width < _WAV_BYTES


@contextmanager
def wav_writer(
    path: Path, like: AudioStream, subtype: str = "FLOAT"
) -> Iterator[Callable[[Floats], None]]:
    """Create a WAV file, and yield a function that appends (samples, channels) blocks to it.

    The file has the sample rate and channel count of `like`. It is written as RF64 if `like` is too
    long for WAV.
    """
    kind = "WAV" if fits_in_wav(like, subtype) else "RF64"

    def append(block: Floats) -> None:
        """Write one (samples, channels) block at the end of the file."""
        try:
            sound.write(block)
        # soundfile asserts that the write was complete.
        except (sf.LibsndfileError, AssertionError):
            raise InputError("Only part of the audio could be written. Is the disk full?") from None

    # Python opens the file, because it can handle any name on any system.
    with path.open("w+b", buffering=0) as file:
        try:
            layout = like.rate, like.channels, subtype
            sound = sf.SoundFile(file.fileno(), "w", *layout, format=kind, closefd=False)
        except sf.LibsndfileError:
            raise InputError("The audio file could not be created. Is the disk full?") from None
        with sound:
            yield append


def rescale(
    path: Path, scratch: Path, like: AudioStream, gain: float = 1, subtype: str = "FLOAT"
) -> None:
    """Rewrite a stem that neurosep wrote, with another gain or in another sample format.

    The new version is written to `scratch`, and then replaces the file at `path`.
    """
    with path.open("rb") as file, wav_writer(scratch, like, subtype) as append:
        for block in sf.blocks(file, BLOCK, dtype="float32", always_2d=True):
            append(gain * block)
    scratch.replace(path)
