"""The EEG decoder, for use from Python."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep import decoders
from neurosep.arrays import Floats
from neurosep.decoders.model import Model
from neurosep.decoding.memory import Seen
from neurosep.decoding.response import Response
from neurosep.errors import InputError
from neurosep.files.recordings.objects import as_recording, is_epochs, is_mne, split_trials
from neurosep.files.results.decoders import SavedDecoder, load_decoder, save_decoder
from neurosep.files.results.folders import result_file
from neurosep.files.results.reports import Report
from neurosep.pipelines import WINDOWS, warn
from neurosep.pipelines.assessment import check_windows
from neurosep.pipelines.decode import decode
from neurosep.pipelines.estimates import Estimates
from neurosep.pipelines.train import read_stimuli, train
from neurosep.pipelines.train_settings import TrainSettings, method_and_feature
from neurosep.pipelines.trials import HeldTrials
from neurosep.threads import default_threads


class Decoder:
    """A model from EEG to what was heard. Make one with `train` or `load`.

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
        ignored: Any = None,
        audio_rate: int | None = None,
        method: str | None = None,
        feature: str | Sequence[str] | None = None,
        start_from: "Decoder | None" = None,
        curve: bool = False,
        components: int = TrainSettings.components,
        windows: Sequence[float] = WINDOWS,
        threads: int | None = None,
        **options: Any,
    ) -> Self:
        """Train on trials that each start with their sound, and last as long.

        Parameters
        ----------
        eeg : a list of arrays, Raw or Epochs, or one of the last two; an epoch starts at its time 0
        stimuli : for each trial, an audio file's path, an array of audio, or features at `rate`
        rate : of the EEG, in Hz; MNE's objects have their own
        ignored : for each trial, the ignored sound in the same form, a tuple of several, or None
        audio_rate : in Hz, if the arrays in `stimuli` are audio
        method : "cca", "ridge", or a kind from another package. The default is "cca", but "ridge"
            for activations and without preprocessing.
        feature : a list of "envelope", "onsets", "mel" and "flux", or else "activations" in a
            dictionary that is learnt from the audio. The default for "cca" is the first two.
        start_from : a decoder that was trained on other listeners, to adapt to these trials
        curve : whether to put the accuracy against the minutes of training in `report["curve"]`
        components : the number of spectra in that dictionary
        windows : the seconds for each decision between the attended and the ignored sounds
        threads : by default the cores, up to 8
        **options : the method's own, named after its flags. Every method has `seed`, and `lags`,
            the first and the last in milliseconds of EEG after the sound. "ridge" has `ridge`, one
            value or several to choose among, as multiples of the lagged EEG's mean sum of squares;
            `band`, in Hz and with 0 for no high-pass; `rereference`; and `preprocess`, without
            which it is plain ridge regression at `rate`. "cca" has those and `shrinkage`. What is
            not given is cross-validated.
        """
        if unknown := options.keys() - decoders.all_options().keys():
            raise TypeError(f"train() got an unexpected keyword argument {min(unknown)!r}")
        check_windows(windows)
        if not isinstance(start_from, Decoder | None):
            raise InputError("start_from must come from Decoder.train or Decoder.load")
        earlier = start_from.saved if start_from else None
        chosen = method_and_feature(method, options, feature, earlier)
        settings = TrainSettings(*chosen, components, tuple(windows), curve=curve)
        held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
        threads = threads or default_threads()
        with threadpool_limits(1):
            heard = read_stimuli(held.trials, held, settings, threads)
            decoder = train(held.trials, heard, settings, threads, earlier=earlier).decoder
        warn(decoder.report["warnings"])
        return cls(decoder)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Load the decoder that `save` or `neurosep train` wrote to this `path`."""
        return cls(load_decoder(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Save the decoder to this `path`, replacing any file there."""
        with result_file(Path(path), overwrite=True) as result:
            save_decoder(result.staged, self.saved)

    def decode(self, eeg: Any, rate: float | None = None) -> Floats:
        """The side, (rows, frames) at `self.rate`, or (epochs, rows, frames) from Epochs.

        It is 0 where the EEG is marked bad. EEG that it was trained on is decoded by the weights of
        its cross-validation, with a warning. The array holds the estimate of the sound. Give it to
        `separate` unchanged, and that uses the decoder's canonical correlations too.

        Parameters
        ----------
        eeg : Raw, Epochs, or an array whose channels are in the order of `channels`
        rate : of an array, in Hz
        """
        recordings = (as_recording(each, rate, self.channels) for each in split_trials(eeg))
        decoded = [decode(recording, self.saved) for recording in recordings]
        notes = [note for each in decoded for note in each.warnings]
        notes += [each.seen.value for each in decoded if each.seen is not Seen.NEVER]
        if is_mne(eeg) and not self.channels:
            notes.append("the decoder has no names for its channels, so they are taken in order")
        warn(notes)
        evidence = [(each.side, each.response) for each in decoded]
        sides: Floats = Estimates.of(evidence, self.model.estimated)
        return sides if is_epochs(eeg) else sides[0]

    @property
    def model(self) -> Model:
        return self.saved.model

    @property
    def report(self) -> Report:
        """The findings of its training, as `neurosep train --json` prints them."""
        return self.saved.report

    @property
    def channels(self) -> list[str] | None:
        """The channels' names, unless it was trained on bare arrays."""
        return self.saved.channels

    @property
    def rate(self) -> float:
        """The frame rate of its output, in Hz."""
        return self.saved.model.rate

    def __getattr__(self, name: str) -> np.ndarray:
        """Give what it has learnt by name, such as ridge's (lags, channels, rows) `weights`."""
        if "saved" not in vars(self) or name not in self.model.arrays:
            raise AttributeError(f"this decoder has no attribute {name!r}")
        return self.model.arrays[name]

    @property
    def lags(self) -> Floats:
        """The delays of the EEG after the sound that it uses, in milliseconds."""
        return self.saved.model.lags_ms

    @property
    def correlation(self) -> float:
        """The correlation between decoded and true features, on held-out data."""
        return float(self.saved.report["correlation"])

    @property
    def chance(self) -> float:
        """The correlation that 95% of shifts in time stay under."""
        return float(self.saved.report["chance"])

    @property
    def response(self) -> Response | None:
        """How its output follows the sound at each rate, for `separate`. Old files have none."""
        return self.saved.response and self.saved.response.of_estimates()
