"""Reading the trials that a decoder is trained on, one at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, Ints, require_finite
from neurosep.audio.spectrogram import Dictionary
from neurosep.decoding import stimulus
from neurosep.decoding.fingerprints import fingerprints
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.training import Trial
from neurosep.errors import InputError
from neurosep.files.excerpt import Excerpt
from neurosep.files.inputs import InputFile, about
from neurosep.files.prepared_eeg import cleaned
from neurosep.files.recordings import TOLERANCE_SECONDS, read_recording, recording_rate
from neurosep.files.signals import read_signal
from neurosep.files.sounds import stimulus_sound

_IF_AUDIO = "if it is audio, add --audio-rate"


class TrialRow(NamedTuple):
    eeg: InputFile
    stimulus: InputFile
    ignored: InputFile | None
    excerpt: Excerpt
    name: str  # of its held-out file
    carried: dict[str, str]
    audio_rate: int | None = None


def learn_dictionary(rows: Sequence[TrialRow], components: int, seed: int) -> Dictionary:
    def spectrogram(solo: tuple[InputFile, int | None]) -> Floats:
        sound = stimulus_sound(*solo)
        if sound is None:
            with about(solo[0]):
                raise InputError(f"--feature activations needs audio, not features; {_IF_AUDIO}")
        return stimulus.spectrogram(sound.blocks(), sound.rate)

    solos = dict.fromkeys((row.stimulus, row.audio_rate) for row in rows)
    rng = np.random.default_rng(seed)
    return stimulus.learn_dictionary(map(spectrogram, solos), len(solos), components, rng)


class TrialReader:
    """Holds the trials to the first one's channels, and gathers what the decoder file records."""

    def __init__(self, dictionary: Dictionary | None) -> None:
        self.dictionary = dictionary
        self.channels: list[str] | None = None
        self.fingerprints: list[Ints] = []
        self.warnings: list[str] = []
        self._shape: tuple[int, int] | None = None  # channels, and rows of the target

    def read(self, rows: Iterable[TrialRow]) -> Iterator[Trial]:
        return map(self._trial, rows)

    def _trial(self, row: TrialRow) -> Trial:
        target = self._heard(row.stimulus, row)
        recording = read_recording(row.eeg, row.excerpt, target.shape[1] / RATE, self.channels)
        shape = len(recording.data), len(target)
        if self._shape is None:
            self._shape, self.channels = shape, recording.names
        with about(row.eeg):
            if shape[0] != self._shape[0]:
                raise InputError(
                    f"has {shape[0]} channels, but the first trial has {self._shape[0]}"
                )
            eeg, warnings = cleaned(recording)
        self.warnings += [f"{row.eeg}: {warning}" for warning in warnings]
        self.fingerprints.append(fingerprints(recording.data))
        frames = eeg.data.shape[1]
        ignored = None
        if row.ignored:
            ignored = self._target(self._heard(row.ignored, row), frames, row.ignored, row)
        return Trial(eeg, self._target(target, frames, row.stimulus, row), ignored)

    def _heard(self, source: InputFile, row: TrialRow) -> Floats:
        if sound := stimulus_sound(source, row.audio_rate):
            if self.dictionary is None:
                return stimulus.envelope(sound.blocks(), sound.rate, sound.samples)
            v = stimulus.spectrogram(sound.blocks(), sound.rate)
            return stimulus.activations(v, self.dictionary)
        signal = read_signal(source, "the stimulus")
        with about(source):
            require_finite(signal.rows, "the stimulus")
            limits.check("side rows", len(signal.rows))
        return stimulus.given(signal.rows, signal.rate or recording_rate(row.eeg, row.excerpt))

    def _target(self, heard: Floats, frames: int, source: InputFile, row: TrialRow) -> Floats:
        spare = (heard.shape[1] - frames) / RATE
        with about(source):
            if spare < -TOLERANCE_SECONDS or (
                spare > 2 * TOLERANCE_SECONDS and not row.excerpt.duration
            ):
                raise InputError(
                    f"lasts {heard.shape[1] / RATE:.2f} s, but its EEG lasts {frames / RATE:.2f} s"
                    + f"; {_IF_AUDIO}" * (heard.shape[1] > 10 * frames)
                )
            if self._shape and len(heard) != self._shape[1]:
                raise InputError(
                    f"has {len(heard)} rows, but the first stimulus has {self._shape[1]}"
                )
            if not np.ptp(heard[:, :frames], axis=1).any():
                raise InputError("is constant, so there is nothing to decode")
        return stimulus.as_target(heard, frames)
