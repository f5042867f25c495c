"""Describe the trials that a decoder is trained or tested on, and supply their arrays.

A study is too large to hold in memory at once, so a trial only names its EEG and its sounds. A
store supplies the arrays when they are needed. The commands' store reads files, and the Python
API's store holds the caller's arrays.
"""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from neurosep.arrays import as_rows, require_finite
from neurosep.attention.side import Side, place_side
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.arrays.signals import Signal
from neurosep.files.audio.reading import open_audio
from neurosep.files.inputs import about
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.objects import as_recording, is_epochs, is_mne, rate_of, split_trials
from neurosep.files.recordings.reading import Recording
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
from neurosep.pipelines.estimates import with_evidence
from neurosep.wording import counted

Source = Any  # the key of an array in a store, which is also the array's name in messages


class Trial(NamedTuple):
    """A Trial names a stretch of EEG, and the sounds that were attended and ignored during it."""

    name: str
    eeg: Source
    stimulus: Source
    ignored: tuple[Source, ...] = ()
    excerpt: Excerpt = Excerpt()
    audio_rate: int | None = None
    carried: Mapping[str, str] = {}  # the other cells of its row in the table of trials
    labels: Mapping[str, str] = {}  # its cells in the columns that flags have named
    decoder: Path | None = None  # the decoder to test, or to start training from
    audio_onset: float = 0.0  # the time in its sounds at which the trial starts, in seconds
    mix: Source | None = None  # the mixture that was played
    is_side: bool = False  # If True, `eeg` names side information that is already decoded.


class Store(Protocol):
    """A Store supplies the EEG and the sounds that the trials name."""

    def recording(self, trial: Trial, seconds: float, wanted: Sequence[str] | None) -> Recording:
        """Return the trial's EEG in the `wanted` channels, for a sound that lasts `seconds`."""

    def eeg_rate(self, trial: Trial) -> float:
        """Return the sampling rate of the trial's EEG, in Hz."""

    def place(self, trial: Trial) -> Hashable:
        """Return a value that is equal for trials that are cut from one recording."""

    def sound(self, source: Source, audio_rate: int | None) -> AudioStream | None:
        """Return a stimulus as audio, or None if it is an array of features."""

    def features(self, source: Source) -> Signal:
        """Return a stimulus that is an array of features."""

    def side(self, trial: Trial, seconds: float) -> tuple[Side, list[str]]:
        """Return the trial's side information for `seconds` of sound, and any warnings."""

    def matched(self, trial: Trial) -> tuple[str, ...]:
        """Return the names of the features for which the trial's side has matched rows, if any."""


class HeldTrials:
    """HeldTrials is the Store for a Python caller's arrays and MNE objects.

    The arguments are those of `Decoder.train`, and the attribute `trials` lists the trials.
    """

    def __init__(
        self, eeg: Any, stimuli: Any, ignored: Any, rate: float | None, audio_rate: int | None
    ) -> None:
        if is_mne(eeg) and not is_epochs(eeg) and not isinstance(stimuli, list | tuple):
            stimuli, ignored = [stimuli], None if ignored is None else [ignored]
        each = [part for one in ([eeg] if is_mne(eeg) else eeg) for part in split_trials(one)]
        ignored = [None] * len(stimuli) if ignored is None else ignored
        if not 0 < len(each) == len(stimuli) == len(ignored):
            dropped = (
                " If epochs were dropped, pick the stimuli by the epochs' `selection`."
                if is_epochs(eeg)
                else ""
            )
            given = len(ignored) if len(stimuli) == len(each) else len(stimuli)
            raise InputError(
                f"The call has {counted(given, 'sound')} for {counted(len(each), 'trial')} of EEG. "
                "Give at least one trial, and as many stimuli and entries of ignored as there are "
                f"trials.{dropped}"
            )
        self._rate, self._audio_rate = rate, audio_rate
        self._eeg = {f"the EEG of trial {n}": one for n, one in enumerate(each, 1)}
        # Arrays are named by their content, as the same story may be played in many trials.
        self._names: dict[object, str] = {}
        self._stimuli: dict[str, AudioStream | Signal] = {}
        self.trials = []
        for n, (name, heard, others) in enumerate(zip(self._eeg, stimuli, ignored, strict=True), 1):
            others = [] if others is None else others if isinstance(others, tuple) else [others]
            attended = self._hold(heard, f"the stimulus of trial {n}")
            rivals = [
                self._hold(x, f"ignored sound {m} of trial {n}") for m, x in enumerate(others, 1)
            ]
            self.trials.append(Trial(str(n), name, attended, tuple(rivals)))

    def recording(self, trial: Trial, seconds: float, wanted: Sequence[str] | None) -> Recording:
        """Return the trial's EEG, or raise InputError unless it lasts about `seconds`."""
        with about(trial.eeg):
            whole = as_recording(self._eeg[trial.eeg], self._rate, wanted)
            lasts = whole.data.shape[1] / whole.rate
            if abs(lasts - seconds) > TOLERANCE_SECONDS:
                raise InputError(
                    f"The EEG lasts {lasts:.2f} s, but its stimulus lasts {seconds:.2f} s. An "
                    "array of features needs as many samples as the EEG, and an array of audio "
                    "needs audio_rate."
                )
        heard = slice(round(seconds * whole.rate))
        marked = None if whole.marked is None else whole.marked[heard]
        return whole._replace(data=whole.data[:, heard], marked=marked)

    def eeg_rate(self, trial: Trial) -> float:
        """Return the sampling rate of the trial's EEG, in Hz."""
        return rate_of(self._eeg[trial.eeg], self._rate)

    def place(self, trial: Trial) -> Hashable:
        """Return the trial's name, as each trial in memory counts as a recording of its own."""
        return trial.name

    def sound(self, source: Source, audio_rate: int | None) -> AudioStream | None:
        """Return a stimulus as audio, or None if it is an array of features."""
        held = self._stimuli[source]
        return held if isinstance(held, AudioStream) else None

    def features(self, source: Source) -> Signal:
        """Return a stimulus that is an array of features."""
        held = self._stimuli[source]
        assert isinstance(held, Signal)
        return held

    def side(self, trial: Trial, seconds: float) -> tuple[Side, list[str]]:
        """Return the side information that the caller gave in place of EEG, with no warnings."""
        rows, response = with_evidence(self._eeg[trial.eeg])
        with about(trial.eeg):
            return place_side(rows, seconds, self._rate, response=response), []

    def matched(self, trial: Trial) -> tuple[str, ...]:
        """Return the names of the features for which the trial's side has matched rows, if any."""
        _, response = with_evidence(self._eeg[trial.eeg])
        return response.matched if response else ()

    def _hold(self, given: Any, name: str) -> str:
        if isinstance(given, str | PathLike):
            if (name := str(given)) not in self._stimuli:
                self._stimuli[name] = open_audio(Path(given))
            return name
        rows = np.ascontiguousarray(as_rows(np.asarray(given), name), float)
        require_finite(rows, name)
        name = self._names.setdefault((rows.shape, hashlib.sha256(rows.data).digest()), name)
        rate = self._audio_rate
        held = AudioStream.from_array(rows.T, rate) if rate else Signal(rows, None)
        self._stimuli.setdefault(name, held)
        return name
