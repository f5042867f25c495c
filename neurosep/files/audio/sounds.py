"""Read audio from either kind of input: an audio file, or an array inside a data set."""

import numpy as np

from neurosep import limits
from neurosep.arrays import as_rows, require_finite
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.arrays.archives import is_archive, read_array
from neurosep.files.audio.reading import open_audio, start_decoding
from neurosep.files.inputs import InputFile, about
from neurosep.files.tables.sheets import PARQUET, WORKBOOKS
from neurosep.files.unpacking import plain_name

_ARRAY_SUFFIXES = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".csv", ".tsv", ".txt", ".dat"}
_ARRAY_SUFFIXES |= {*WORKBOOKS, *PARQUET}
_LEAST_RATE = 2000  # A lower rate beside the array belongs to the EEG or to an envelope.


def open_sound(source: InputFile, rate: int | None, *, may_be_silent: bool = False) -> AudioStream:
    """Read and check the sound in an audio file or an array.

    `rate` is the sample rate in Hz to use for an array whose file gives none.
    """
    if not _is_array(source):
        return open_audio(source.path, may_be_silent=may_be_silent)
    sound = _read_samples(source, rate)
    with about(source):
        if sound is None:
            raise InputError(
                "The file does not give the sample rate of this audio, so add --audio-rate."
            )
        if not (may_be_silent or any(block.any() for block in sound.blocks())):
            raise InputError("The audio is silent. Check that this is the right array.")
    return sound


def sound_rate(source: InputFile, rate: int | None) -> int:
    """Return a sound's sample rate in Hz, reading only the header if it is an audio file."""
    if _is_array(source):
        return open_sound(source, rate, may_be_silent=True).rate
    return start_decoding(source.path).rate


def stimulus_sound(source: InputFile, rate: int | None) -> AudioStream | None:
    """Return a stimulus as sound, or None if it holds features rather than audio.

    An array is taken as features if it has no audio sample rate, or does not oscillate about zero.
    """
    if is_audio(source):
        return open_audio(source.path)
    sound = _read_samples(source, rate, "side rows") if is_archive(source) else None
    if sound is None:
        return None
    summaries = [(block.min(), block.max(), block.sum()) for block in sound.blocks()]
    lows, highs, sums = np.transpose(summaries)
    # Unsigned flags and levels, once scaled as PCM, lie mostly below zero.
    is_sunken = sums.sum() / (sound.samples * sound.channels) < 0.25 * lows.min()
    return sound if lows.min() < -0.1 * highs.max() and not is_sunken else None


def is_audio(source: InputFile) -> bool:
    """Return whether the source's name suggests an audio file rather than an array or a table.

    Only the name is used, so that damaged audio is reported as audio and not as a bad table.
    """
    return not source.member and plain_name(source.path).suffix.lower() not in _ARRAY_SUFFIXES


def _is_array(source: InputFile) -> bool:
    return bool(source.member) or (not is_audio(source) and is_archive(source))


def _read_samples(
    source: InputFile, rate: int | None, most_rows: str = "audio channels"
) -> AudioStream | None:
    """Read an array as audio, or return None if its sample rate is unknown.

    A path that ends in `#2` selects the second channel alone.
    """
    member, _, channel = source.member.partition("#")
    stored = read_array(source._replace(member=member), most_rows)
    with about(source):
        if stored.rate and _LEAST_RATE <= stored.rate < np.inf:
            rate = round(stored.rate)
        if rate is None:
            return None
        rows = as_rows(stored.values, "the audio")
        if channel:
            if not (channel.isdecimal() and 1 <= int(channel) <= len(rows)):
                raise InputError(
                    f"The array has channels 1 to {len(rows)}, and no #{channel}. Give a channel "
                    "in that range after the #."
                )
            rows = rows[[int(channel) - 1]]
        limits.check("audio channels", len(rows))
        limits.check("Hz of sample rate", rate)
        limits.check("hours of audio", rows.shape[1] / rate / 3600)
        samples = np.array(rows.T, np.float32, order="C")
        require_finite(samples.T, "the audio")
        if stored.values.dtype.kind in "iu":  # Integers are PCM, and are scaled as in a sound file.
            half = 2 ** (8 * stored.values.dtype.itemsize - 1)
            samples = samples / half - (stored.values.dtype.kind == "u")
    return AudioStream.from_array(samples, rate)
