"""Prepare the audio that a batch needs in order to run a table of trials.

Mixtures are summed from their sources, and sounds are cut to each row's stretch. New files are kept
in the batch's folder, under a hash of what they were made from.
"""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.streaming import resampled
from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound
from neurosep.files.audio.writing import wav_writer
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
from neurosep.files.results.folders import result_file
from neurosep.jobs.common import short_name


class RowSounds(NamedTuple):
    """RowSounds names the audio files of one row of a table."""

    mix: InputFile | None
    reference: InputFile | None
    interferers: tuple[InputFile, ...]
    stems: tuple[InputFile, ...]


class _Cut(NamedTuple):
    rate: int
    start: int
    samples: int


class TrialSounds:
    """TrialSounds makes the mixtures and the excerpts for a table's rows, each only once."""

    def __init__(self, folder: Path, audio_rate: int | None) -> None:
        self._folder = folder / "sounds"
        self._open = lru_cache(8)(lambda file: open_sound(file, audio_rate, may_be_silent=True))
        self._format = cache(lambda file: self._open(file)._replace(blocks=lambda: iter([])))
        self._sha256 = cache(lambda file: describe(file)["sha256"])

    def prepared(self, sounds: RowSounds, onset: float, duration: float | None) -> RowSounds:
        """Return the row's sounds, cut to the stretch that `onset` and `duration` give in seconds.

        If the row has no mixture, the sum of its sources is used. If those sources are mono and the
        row has no stems, the sources also become the stems.
        """
        sources = (sounds.reference, *sounds.interferers) if sounds.reference else ()
        if not sounds.mix and len(sources) < 2:
            raise InputError(
                "The row has no mix. Give one, or give audio in both the stimulus and the "
                "ignored column."
            )
        parts = [sounds.mix] if sounds.mix else sorted(sources)
        stretch = self._stretch(parts, onset, duration)
        stems = sounds.stems
        if not (sounds.mix or stems) and all(self._format(each).channels == 1 for each in parts):
            stems = tuple(parts)
        return RowSounds(
            self._made(parts, stretch),
            sounds.reference and self._made([sounds.reference], stretch),
            tuple(self._made([each], stretch) for each in sounds.interferers),
            tuple(self._made([each], stretch) for each in stems),
        )

    def _stretch(self, parts: Sequence[InputFile], onset: float, duration: float | None) -> _Cut:
        rate = max(self._format(part).rate for part in parts)
        shortest = min(parts, key=lambda part: self._format(part).duration)
        left = self._format(shortest).duration - onset
        if left < max(1, (duration or 0) - TOLERANCE_SECONDS):
            with about(shortest):
                raise InputError(
                    f"The file has only {max(left, 0):.2f} s after {onset:g} s. Check the row's "
                    "audio_onset and duration."
                )
        seconds = duration if duration and duration < left - TOLERANCE_SECONDS else left
        return _Cut(rate, round(onset * rate), round(seconds * rate))

    def _made(self, parts: Sequence[InputFile], stretch: _Cut) -> InputFile:
        """Return a file with the sum of the parts over the stretch, and write it if necessary.

        A single part that already covers exactly the stretch is returned as it is.
        """
        first = self._format(parts[0])
        if len(parts) == 1 and stretch == (first.rate, 0, first.samples):
            return parts[0]
        origin = repr([[(self._sha256(part), part.member) for part in parts], tuple(stretch)])
        name = short_name(parts[0]) if len(parts) == 1 else "mix"
        path = self._folder / hashlib.sha256(origin.encode()).hexdigest()[:16] / f"{name}.wav"
        if not path.exists():
            sound = _summed([self._open(part) for part in parts], stretch)
            with result_file(path, overwrite=True) as result:
                if path.exists():  # Another shard wrote the file first, and may be reading it.
                    shutil.copyfile(path, result.staged)
                else:
                    _write(result.staged, sound)
        return InputFile(path)


def _write(path: Path, sound: AudioStream) -> None:
    with wav_writer(path, sound) as append:
        for block in sound.blocks():
            append(block)


def _summed(sounds: Sequence[AudioStream], stretch: _Cut) -> AudioStream:
    channels = {sound.channels for sound in sounds} - {1} or {1}
    if len(channels) > 1:
        raise InputError(
            "The row's sounds have different numbers of channels, so they cannot be summed. Give "
            "their mixture in the column mix."
        )
    stop = stretch.start + stretch.samples
    spans = [range(at, min(at + BLOCK, stop)) for at in range(stretch.start, stop, BLOCK)]

    def blocks() -> Iterator[Floats]:
        for parts in zip(*(cut(resampled(x, stretch.rate), spans) for x in sounds), strict=True):
            yield np.sum(np.broadcast_arrays(*parts), axis=0)

    return AudioStream(blocks, stretch.rate, stretch.samples, *channels)
