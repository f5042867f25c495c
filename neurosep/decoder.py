"""The EEG decoder, for use from Python."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from neurosep.arrays import Flags, Floats, as_rows, require_finite
from neurosep.decoding import scores, stimulus, training
from neurosep.decoding.fingerprints import fingerprints
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import BANDS, RATE, Eeg, Preprocessing, check_band, resampled
from neurosep.decoding.response import Response, measure
from neurosep.decoding.sketches import Sketches, sketch
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.audio.reading import open_audio
from neurosep.files.recordings.objects import as_recordings, is_epochs, is_mne
from neurosep.files.recordings.prepared import cleaned, decode_recording
from neurosep.files.recordings.reading import Recording
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
from neurosep.files.results.decoders import SavedDecoder, load_decoder, save_decoder
from neurosep.files.results.folders import result_file


class Decoder:
    """A ridge backward model from EEG to what was heard. Make one with `train` or `load`.

    EEG is MNE's Raw or Epochs, whose channels are matched by name, or else an array: (samples,
    channels) or the transpose, as the longer axis is time. Bad channels, BAD_ annotations and NaN
    count in no fit and no score.
    """

    def __init__(self, saved: SavedDecoder) -> None:
        self.saved = saved

    @classmethod
    def train(
        cls,
        eeg: Any,
        stimuli: Any,
        rate: float | None = None,
        *,
        audio_rate: int | None = None,
        lags: tuple[float, float] = training.LAGS_MS,
        ridge: float | Sequence[float] = training.RIDGES,
        band: tuple[float, float] | None = None,
        preprocess: bool = True,
    ) -> Self:
        """Train on trials that each start with their sound, and last as long.

        Parameters
        ----------
        eeg : a list of arrays, Raw or Epochs, or one of the last two; an epoch starts at its time 0
        stimuli : for each trial, an audio file's path, an array of audio, or features at `rate`
        rate : of the EEG, in Hz; MNE's objects have their own
        audio_rate : in Hz, if the arrays in `stimuli` are audio
        lags : the first and the last, in milliseconds of EEG after the sound
        ridge : one value, or several to choose among by cross-validation, as multiples of the
            lagged EEG's mean sum of squares; by default the search goes as far as it takes
        band : in Hz, with 0 for no high-pass; by default it is chosen likewise
        preprocess : if False, this is plain ridge regression at `rate`, on features
        """
        recordings: list[Recording] = []
        for each in [eeg] if is_mne(eeg) else eeg:
            recordings += as_recordings(each, rate, recordings[0].names if recordings else None)
        if is_mne(eeg) and not is_epochs(eeg) and not isinstance(stimuli, list | tuple):
            stimuli = [stimuli]
        if not 0 < len(recordings) == len(stimuli):
            dropped = "; if epochs were dropped, go by their `selection`" if is_epochs(eeg) else ""
            raise InputError(
                f"give as many stimuli as trials of EEG, and at least one, not {len(stimuli)} "
                f"for {len(recordings)}{dropped}"
            )
        heard = [_stimulus(each, audio_rate) for each in stimuli]
        arrays = [each for each in heard if not isinstance(each, AudioStream)]
        compress = preprocess and all(map(stimulus.is_amplitude, arrays))
        trials = [
            _trial(recording, own, compress) if preprocess else _plain_trial(recording, own)
            for recording, own in zip(recordings, heard, strict=True)
        ]
        if len({(len(trial.eeg.data), len(trial.target)) for trial in trials}) > 1:
            raise InputError("the trials differ in their number of channels or stimulus features")

        check_band(band or BANDS[0])
        choices = [Preprocessing(edges) for edges in ([band] if band else BANDS)]
        ridges = [float(value) for value in np.atleast_1d(ridge)]
        own_rate = RATE if preprocess else float(recordings[0].rate)
        sketches = [_sketch(trial.eeg, own_rate) for trial in trials]
        found = Sketches(sketches).among_themselves()
        overlaps = [match._replace(shift=round(match.shift * own_rate / RATE)) for match in found]
        tried = choices if preprocess else [None]
        trained = training.train(trials, own_rate, lags, tried, ridges, overlaps=overlaps)

        held_out = list(map(training.unmarked, trained.cross_validated(trials), trials))
        shifted = [scores.shifted_correlations(side, target) for side, target, _ in held_out]
        correlation, chance = scores.against_chance(np.array(shifted), cross_validated=True)
        report = {"correlation": correlation, "chance": chance}
        return cls(
            SavedDecoder(
                model=trained.model,
                channels=recordings[0].names,
                fingerprints=np.unique(np.concatenate([fingerprints(r.data) for r in recordings])),
                dictionary=None,
                report=report | {"stimulus_compressed": compress if arrays else None},
                pattern=trained.pattern,
                response=measure(held_out, own_rate),
                memory=trained.memory(sketches) if preprocess else None,
            )
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From the `path` of a file that `save` or `neurosep train` wrote."""
        return cls(load_decoder(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """To this `path`, replacing any file there."""
        with result_file(Path(path), overwrite=True) as result:
            save_decoder(result.staged, self.saved)

    def decode(self, eeg: Any, rate: float | None = None) -> Floats:
        """The side, (rows, frames) at `self.rate`, or (epochs, rows, frames) from Epochs.

        It is 0 where the EEG is marked bad. EEG that it was trained on is decoded by the weights of
        its cross-validation, with a warning.

        Parameters
        ----------
        eeg : Raw, Epochs, or an array whose channels are in the order of `channels`
        rate : of an array, in Hz
        """
        recordings = as_recordings(eeg, rate, self.channels)
        decoded = [decode_recording(recording, self.saved) for recording in recordings]
        notes = [note for each in decoded for note in each.warnings]
        notes += [each.seen.value for each in decoded if each.seen is not Seen.NEVER]
        if is_mne(eeg) and not self.channels:
            notes.append("the decoder has no names for its channels, so they are taken in order")
        for note in dict.fromkeys(notes):
            warnings.warn(note, stacklevel=2)
        sides = np.array([each.side for each in decoded])
        return sides if is_epochs(eeg) else sides[0]

    @property
    def channels(self) -> list[str] | None:
        """Their names, unless it was trained on bare arrays."""
        return self.saved.channels

    @property
    def rate(self) -> float:
        """Of what it decodes, in Hz."""
        return self.saved.model.rate

    @property
    def weights(self) -> Floats:
        """(lags, channels, rows)"""
        return self.saved.model.weights

    @property
    def lags(self) -> Floats:
        """In milliseconds of EEG after the sound."""
        return self.saved.model.lags_ms

    @property
    def correlation(self) -> float:
        """Between decoded and true features, on held-out data."""
        return float(self.saved.report["correlation"])

    @property
    def chance(self) -> float:
        """The correlation that 95% of shifts in time stay under."""
        return float(self.saved.report["chance"])

    @property
    def response(self) -> Response | None:
        """How its output follows the sound at each rate, for `separate`. Old files have none."""
        return self.saved.response


def _stimulus(given: Any, audio_rate: int | None) -> AudioStream | Floats:
    if isinstance(given, str | PathLike):
        return open_audio(Path(given))
    heard = as_rows(np.asarray(given), "the stimulus").astype(float)
    require_finite(heard, "the stimulus")
    return AudioStream.from_array(heard.T, audio_rate) if audio_rate else heard


def _trial(recording: Recording, heard: AudioStream | Floats, compress: bool) -> training.Trial:
    if isinstance(heard, AudioStream):
        features = stimulus.envelope(heard)
    else:
        features = stimulus.given(heard, recording.rate, compress)
    eeg = cleaned(recording)[0]
    lasts, eeg_lasts = features.shape[1] / RATE, eeg.data.shape[1] / RATE
    if abs(lasts - eeg_lasts) > TOLERANCE_SECONDS:
        raise InputError(
            f"a stimulus lasts {lasts:.2f} s, but its EEG {eeg_lasts:.2f} s; features need as many "
            "samples as the EEG, and an array of audio needs audio_rate"
        )
    return training.Trial(eeg, stimulus.as_target(features, eeg.data.shape[1]))


def _plain_trial(recording: Recording, heard: AudioStream | Floats) -> training.Trial:
    if isinstance(heard, AudioStream) or heard.shape[1] != recording.data.shape[1]:
        raise InputError("each stimulus must be features with as many samples as its EEG")
    return training.Trial(
        Eeg(recording.data.astype(float), ~recording.marked_bad, recording.marked), heard
    )


def _sketch(eeg: Eeg, rate: float) -> Flags:
    return sketch(eeg if rate == RATE else Eeg(resampled(eeg.data, rate), eeg.usable))
