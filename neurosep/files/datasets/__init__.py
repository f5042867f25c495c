"""List the trials of a whole data set from the data set's own metadata."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neurosep.files.inputs import InputFile


class ListedTrial(NamedTuple):
    """A ListedTrial holds one row of the table that `neurosep trials` writes."""

    listener: str
    eeg: InputFile
    onset: float | None  # in seconds, known gaps included; None if the array is only this trial
    duration: float | None  # in seconds; None if the trial lasts as long as its sound
    sounds: dict[str, list[InputFile]]  # by column: "stimulus", and perhaps "ignored" and "mix"
    audio_onset: float | None
    others: dict[str, str]  # the data set's own columns
    flags: Mapping[str, str] = {}  # the flags that the recording needs, such as its channels


class Tally(NamedTuple):
    """A Tally counts the events of one kind that had the same outcome."""

    kind: str  # such as trial_type=story
    outcome: str
    events: int


class Listing(NamedTuple):
    """A Listing holds a data set's trials. Its `kind` is "BIDS", "CND" or "live"."""

    kind: str
    trials: list[ListedTrial]
    warnings: list[str]
    events: Sequence[Tally] = ()
