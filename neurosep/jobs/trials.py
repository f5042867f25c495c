"""Read the files of a table's trials, and describe those files in a report."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

from neurosep.arrays import in_single_range, require_finite
from neurosep.attention.side import Side
from neurosep.dsp.segments import AudioStream
from neurosep.files.arrays.sides import read_side
from neurosep.files.arrays.signals import Signal, read_continuous
from neurosep.files.audio.sounds import stimulus_sound
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.recordings.reading import Recording, read_recording, recording_rate
from neurosep.files.results.reports import Report, recipe
from neurosep.files.results.responses import response_beside
from neurosep.pipelines.trials import Trial


class TrialFiles:
    """TrialFiles reads each trial's EEG, sounds and side information from files."""

    def recording(self, trial: Trial, seconds: float, wanted: Sequence[str] | None) -> Recording:
        """Read the trial's EEG for a stimulus of this many seconds, with the `wanted` channels."""
        return read_recording(trial.eeg, trial.excerpt, seconds, wanted)

    def eeg_rate(self, trial: Trial) -> float:
        """Return the sampling rate of the trial's EEG or side information, in Hz."""
        if not trial.is_side:
            return recording_rate(trial.eeg, trial.excerpt)
        return read_side(trial.eeg, trial.excerpt.eeg_rate, None, None).side.rate

    def place(self, trial: Trial) -> Hashable:
        """Return a key that is equal for trials from the same channels of the same recording."""
        return trial.eeg.path.resolve(), trial.eeg.member, trial.excerpt.channels

    def sound(self, source: InputFile, audio_rate: int | None) -> AudioStream | None:
        """Open a stimulus as sound, or return None if the file holds features instead."""
        return stimulus_sound(source, audio_rate)

    def features(self, source: InputFile) -> Signal:
        """Read a stimulus that is given as features, and check that its values are finite."""
        signal = read_continuous(source, "the stimulus")
        with about(source):
            require_finite(signal.rows, "the stimulus")
        return signal._replace(rows=signal.rows * in_single_range(signal.rows))

    def side(self, trial: Trial, seconds: float) -> tuple[Side, list[str]]:
        """Read this many seconds of the trial's side information, and return it with warnings."""
        excerpt = trial.excerpt
        side, _, warnings = read_side(trial.eeg, excerpt.eeg_rate, excerpt.onset, seconds)
        return side, warnings

    def matched(self, trial: Trial) -> tuple[str, ...]:
        """Return the features for which the side information has rows from a matched filter."""
        response = response_beside(trial.eeg)
        return response.matched if response else ()


class Recipes:
    """Recipes lists the inputs and settings that decide a result, for any of a table's trials.

    Each file is hashed only once.
    """

    def __init__(self, command: str, manifest: Path, settings: Report) -> None:
        self._command = command
        self._settings = settings
        self._manifest = describe(InputFile(manifest))
        self._describe = cache(describe_recording)

    def of(self, rows: Sequence[Trial]) -> Report:
        """Return the recipe of a result that is made from these trials."""
        inputs = {"trials": self._manifest}
        for number, row in enumerate(rows, 1):
            # Whole files are described, as the manifest already names the arrays inside them.
            paths = {"eeg": row.eeg.path, "stimulus": row.stimulus.path}
            for rival, source in enumerate(row.ignored, 1):
                paths["ignored" if rival == 1 else f"ignored{rival}"] = source.path
            paths |= {"mix": row.mix.path} if row.mix else {}
            for role, path in paths.items():
                entries = self._describe(role, InputFile(path))
                inputs |= {f"{name}_{number}": entry for name, entry in entries.items()}
        settings = self._settings | {"excerpts": [asdict(row.excerpt) for row in rows]}
        if any(row.audio_rate for row in rows):
            settings["audio_rates"] = [row.audio_rate for row in rows]
        for number, decoder in enumerate(dict.fromkeys(row.decoder for row in rows), 1):
            if decoder:
                inputs[f"decoder_{number}"] = describe(InputFile(decoder))
        return recipe(self._command, inputs, settings)
