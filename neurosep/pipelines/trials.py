"""The trials that a decoder is trained or tested on, and where their arrays come from.

A study is too large to hold at once, so a trial only names its EEG and its sounds. A store gives
the arrays when they are needed: from files for the commands, and from memory for Python.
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

Source = Any  # what a store knows an array by, and what a message calls it


class Trial(NamedTuple):
    name: str
    eeg: Source
    stimulus: Source
    ignored: tuple[Source, ...] = ()
    excerpt: Excerpt = Excerpt()
    audio_rate: int | None = None
    carried: Mapping[str, str] = {}  # the table's other cells
    labels: Mapping[str, str] = {}  # its cells in the columns that flags have named
    decoder: Path | None = None  # to test, or to start from
    audio_onset: float = 0.0  # seconds into its sounds at which it starts
    mix: Source | None = None  # what was played
    is_side: bool = False  # If so, `eeg` names what somebody's decoder has already made of the EEG.


class Store(Protocol):
    def recording(self, trial: Trial, seconds: float, wanted: Sequence[str] | None) -> Recording:
        """Return the EEG that goes with so many seconds of sound, in the `wanted` channels."""

    def eeg_rate(self, trial: Trial) -> float: ...

    def place(self, trial: Trial) -> Hashable:
        """Return a value that is equal for trials that are cut from one recording."""

    def sound(self, source: Source, audio_rate: int | None) -> AudioStream | None:
        """Return a stimulus as audio, or None if it is an array of features."""

    def features(self, source: Source) -> Signal: ...

    def side(self, trial: Trial, seconds: float) -> tuple[Side, list[str]]:
        """Return the side that goes with so many seconds of sound, and any warnings about it."""

    def matched(self, trial: Trial) -> tuple[str, ...]:
        """Return the features of the side's matched rows, if it has any."""


class HeldTrials:
    """The store of a Python caller's arrays and MNE objects. `trials` lists them."""

    def __init__(
        self, eeg: Any, stimuli: Any, ignored: Any, rate: float | None, audio_rate: int | None
    ) -> None:
        if is_mne(eeg) and not is_epochs(eeg) and not isinstance(stimuli, list | tuple):
            stimuli, ignored = [stimuli], None if ignored is None else [ignored]
        each = [part for one in ([eeg] if is_mne(eeg) else eeg) for part in split_trials(one)]
        ignored = [None] * len(stimuli) if ignored is None else ignored
        if not 0 < len(each) == len(stimuli) == len(ignored):
            dropped = "; if epochs were dropped, go by their `selection`" if is_epochs(eeg) else ""
            given = len(ignored) if len(stimuli) == len(each) else len(stimuli)
            raise InputError(
                f"give as many stimuli as trials of EEG, and at least one, not {given} "
                f"for {len(each)}{dropped}"
            )
        self._rate, self._audio_rate = rate, audio_rate
        self._eeg = {f"the EEG of trial {n}": one for n, one in enumerate(each, 1)}
        self._names: dict[object, str] = {}  # by content, as a story may be told in many trials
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
        with about(trial.eeg):
            whole = as_recording(self._eeg[trial.eeg], self._rate, wanted)
            lasts = whole.data.shape[1] / whole.rate
            if abs(lasts - seconds) > TOLERANCE_SECONDS:
                raise InputError(
                    f"its stimulus lasts {seconds:.2f} s, but it lasts {lasts:.2f} s; features "
                    "need as many samples as the EEG, and an array of audio needs audio_rate"
                )
        heard = slice(round(seconds * whole.rate))
        marked = None if whole.marked is None else whole.marked[heard]
        return whole._replace(data=whole.data[:, heard], marked=marked)

    def eeg_rate(self, trial: Trial) -> float:
        return rate_of(self._eeg[trial.eeg], self._rate)

    def place(self, trial: Trial) -> Hashable:
        return trial.name

    def sound(self, source: Source, audio_rate: int | None) -> AudioStream | None:
        held = self._stimuli[source]
        return held if isinstance(held, AudioStream) else None

    def features(self, source: Source) -> Signal:
        held = self._stimuli[source]
        assert isinstance(held, Signal)
        return held

    def side(self, trial: Trial, seconds: float) -> tuple[Side, list[str]]:
        rows, response = with_evidence(self._eeg[trial.eeg])
        with about(trial.eeg):
            return place_side(rows, seconds, self._rate, response=response), []

    def matched(self, trial: Trial) -> tuple[str, ...]:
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
