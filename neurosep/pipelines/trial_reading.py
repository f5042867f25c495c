"""Read trials one after another, and find the trials that share EEG."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from neurosep.arrays import Flags, Floats
from neurosep.decoding.preprocessing import RATE, Eeg
from neurosep.decoding.sign_hashes import Match, SignHashes, white_rows
from neurosep.decoding.signatures import signature
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError, each_about
from neurosep.features.contours import row_names
from neurosep.files.inputs import about
from neurosep.files.recordings.reading import Recording
from neurosep.files.recordings.stretch import is_all_marked
from neurosep.pipelines.decode import cleaned
from neurosep.pipelines.stimuli import Sounds, Stimuli
from neurosep.pipelines.trials import Trial
from neurosep.wording import counted


class Identity(NamedTuple):
    """An Identity says which stretch of EEG a trial is, by its position and by its content."""

    recording: Hashable
    start: int  # in frames at RATE
    sign_hash: Flags
    signature: str

    @classmethod
    def of(cls, recording: Hashable, start_seconds: float, white: Floats) -> "Identity":
        """Return the identity of a stretch, given its whitened (rows, frames) signal at RATE."""
        return cls(recording, round(start_seconds * RATE), white > 0, signature(white))

    @property
    def stop(self) -> int:
        """Return the frame of the recording, at RATE, just after the end of the stretch."""
        return self.start + self.sign_hash.shape[1]


class Heard(NamedTuple):
    """Heard holds everything that is needed to score a trial, except for the decoded signal."""

    row: Trial
    sounds: Sounds
    good: Flags  # (frames,): False where the EEG is marked bad or missing
    identity: Identity


def find_overlaps(identities: Sequence[Identity], rate: float = RATE) -> list[Match]:
    """Return the pairs of trials that share EEG, with their shifts in frames at this rate.

    The trials' positions reveal even the shortest overlap within one file. Their sign hashes reveal
    a copy of the EEG in another file.
    """
    found = {}
    for rows in {len(each.sign_hash) for each in identities}:
        numbers = [n for n, each in enumerate(identities) if len(each.sign_hash) == rows]
        for first, second, shift in SignHashes(
            [identities[n].sign_hash for n in numbers]
        ).among_themselves():
            found[numbers[first], numbers[second]] = shift
    earlier: dict[object, list[int]] = {}
    for second, later in enumerate(identities):
        for first in earlier.setdefault(later.recording, []):
            if identities[first].start < later.stop and later.start < identities[first].stop:
                found[first, second] = later.start - identities[first].start
        earlier[later.recording].append(second)
    return [Match(*pair, round(shift * rate / RATE)) for pair, shift in sorted(found.items())]


def all_marked_warning(row: Trial) -> str:
    """Return the warning that a trial is left out because none of its EEG is usable."""
    return f"The trial {row.name} is left out, because all of its EEG is marked bad or is NaN."


class TrialReader:
    """A TrialReader reads the trials of one fit, which must share their channels and features.

    The first trial sets the channels and the features. Each trial's sounds get a row for each of
    the `features`, and for each further column of a user's array. If `channels` names the channels,
    those are read, in that order.
    """

    def __init__(
        self,
        stimuli: Stimuli,
        features: Sequence[str] = (),
        dictionary: Dictionary | None = None,
        is_raw: bool = False,
        channels: list[str] | None = None,
    ) -> None:
        self.channels = channels
        self.row_names: tuple[str, ...] = ()  # the names of the rows of features
        self.column_names: list[str] | None = None  # from a user's array, if its file names them
        self.left_out: Sequence[str] = ()
        self.warnings: list[str] = []
        self.shape: tuple[int, int] | None = None  # the numbers of channels and of feature rows
        self._stimuli, self._dictionary, self._is_raw = stimuli, dictionary, is_raw
        self._features = features

    def read(self, row: Trial) -> tuple[Recording, Eeg, Heard] | None:
        """Return a trial's recording, cleaned EEG and sounds, or None if all its EEG is bad."""
        store, rate = self._stimuli.store, self._stimuli.rate
        analysed = self._stimuli.features(row, self._dictionary)
        columns, frames = analysed[0].rows.shape
        try:
            recording = store.recording(row, frames / rate, self.channels)
            with about(row.eeg):
                eeg, warnings = cleaned(recording, rate, self._is_raw)
        except InputError as error:
            if not is_all_marked(error):
                raise
            self.warnings.append(all_marked_warning(row))
            return None
        if not self.shape:
            self.channels, self.left_out = recording.names, recording.left_out
            self.shape = len(eeg.data), columns
            self.row_names = row_names(self._features, columns) if self._features else ()
            self.column_names = analysed[0].names
        with about(row.eeg):
            if len(eeg.data) != self.shape[0]:
                raise InputError(
                    f"The EEG has {counted(len(eeg.data), 'channel')}, but the first trial has "
                    f"{self.shape[0]}. Use the same channels in every trial."
                )
        self.warnings += each_about(row.eeg, warnings)
        shape = self.shape[1], eeg.data.shape[1]
        sounds = self._stimuli.fitted(row, analysed, shape, self.row_names)
        identity = Identity.of(store.place(row), recording.start, white_rows(eeg.slowed(rate)))
        return recording, eeg, Heard(row, sounds, eeg.good, identity)


def require_some(trials: Sequence[object]) -> None:
    """Raise InputError if no trial is left once those with no usable EEG have been dropped."""
    if not trials:
        raise InputError(
            "No trial is usable, because all the EEG is marked bad or is NaN. Check the recordings "
            "and their annotations."
        )
