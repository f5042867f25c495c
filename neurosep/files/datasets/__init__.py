"""The trials of a whole data set, from its own description of itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neurosep.files.inputs import InputFile


class ListedTrial(NamedTuple):
    listener: str
    eeg: InputFile
    onset: float | None  # in seconds of true time, unless the array is just the trial
    duration: float | None  # if the sound does not give it
    sounds: dict[str, list[InputFile]]  # by column: stimulus, and any of ignored and mix
    audio_onset: float | None
    others: dict[str, str]  # the data set's own columns
    flags: Mapping[str, str] = {}  # that the recording needs, such as its channels


class Tally(NamedTuple):
    """What became of the events of one kind."""

    kind: str  # such as trial_type=story
    outcome: str
    events: int


class Listing(NamedTuple):
    kind: str
    trials: list[ListedTrial]
    warnings: list[str]
    events: Sequence[Tally] = ()
