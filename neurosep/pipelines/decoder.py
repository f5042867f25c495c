"""Train, save, load and apply an EEG decoder from Python."""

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
    """A Decoder estimates, from a listener's EEG, the sound that the listener attends to.

    Make a decoder with `Decoder.train` or `Decoder.load`. Its output is side information, which
    `separate` takes to extract the attended source.

    EEG may be an MNE Raw or Epochs object, whose channels are matched by name. It may also be an
    array of shape (n_samples, n_channels) or (n_channels, n_samples), where the longer axis is
    time. Bad channels, ``BAD_`` annotations and NaN samples are left out of every fit and score.

    Parameters
    ----------
    saved : SavedDecoder
        The contents of a decoder file. `train` and `load` supply this argument, so you do not need
        to call the constructor.

    Attributes
    ----------
    weights : ndarray of shape (n_lags, n_channels, n_rows)
        The weights of the backward model, which maps lagged EEG to each row of the estimate. A
        method from another package may have other arrays, which are likewise available by name.
    saved : SavedDecoder
        The contents of the decoder's file, in an internal form.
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
        """Train a decoder on trials of EEG and the sounds that the listener attended to.

        The EEG of each trial must start when its sound starts, and must last as long as the sound.
        The decoder is scored by cross-validation, as in ``neurosep train``.

        Parameters
        ----------
        eeg : list of array-like, Raw or Epochs; or a single Raw or Epochs
            The EEG of the trials. Each array, each Raw and each epoch is one trial. An epoch starts
            at its time 0.
        stimuli : list of path-like or array-like
            The attended sound of each trial. A sound is the path of an audio file, an array of
            audio (see `audio_rate`), or an array of features, such as an envelope, that is sampled
            at the rate of the EEG.
        rate : float, default=None
            The sampling rate of the EEG, in Hz. Arrays need it, but MNE objects carry their own
            rate.
        ignored : list, default=None
            The ignored sound of each trial, in the same form as `stimuli`. An entry may be a tuple
            of several sounds, or None for a trial with no ignored sound.
        audio_rate : int, default=None
            The sampling rate of the arrays in `stimuli` and `ignored`, in Hz, if they hold audio.
            If None, the arrays are taken to hold features.
        method : str, default=None
            The kind of decoder: "cca" for canonical correlation analysis, "ridge" for ridge
            regression, or the name of a method from another package. None means "cca", except that
            it means "ridge" with ``feature="activations"`` or ``preprocess=False``.
        feature : str or list of str, default=None
            The features of the sound that the EEG is compared with. List any of "envelope",
            "onsets", "mel" and "flux". Alternatively, give "activations" alone, to decode the
            activations of an NMF dictionary that is learnt from the audio. None means the envelope
            and the onsets for "cca", and the envelope for "ridge".
        start_from : Decoder, default=None
            A "cca" decoder that was trained on other listeners or on another session. It is adapted
            to these trials, and the new decoder takes over its channels, lags and features.
        curve : bool, default=False
            Whether to compute a learning curve, which is the accuracy against the minutes of
            training data. The curve is stored in ``report["curve"]``.
        components : int, default=16
            The number of spectra in the dictionary that ``feature="activations"`` learns.
        windows : list of float, default=(1, 5, 10, 30)
            The lengths of the decision windows, in seconds. In each window, the decoder chooses
            between the attended and the ignored sounds, and the report gives its accuracy for each
            length. Each length must be at least 0.1 s.
        threads : int, default=None
            The number of threads. If None, one thread is used for each core, up to 8.
        **options : dict
            The method's own options, which are named after its flags. Every method takes ``lags``
            and ``seed``. Both "ridge" and "cca" take the others, except that only "cca" takes
            ``shrinkage``. Cross-validation chooses ``ridge``, ``band`` and ``shrinkage`` if they
            are not given.

            * ``lags`` gives the first and the last delay of the EEG after the sound, in
              milliseconds. The default is (-250, 400).
            * ``seed`` is the seed for all random choices. The default is 0.
            * ``ridge`` is the ridge parameter, or a list of values to choose among. It is a
              multiple of the mean sum of squares of the lagged EEG.
            * ``band`` gives the low and the high edge of the EEG's filter, in Hz. A low edge of 0
              means no high-pass filter.
            * ``rereference`` is "average", the default, to refer the EEG to the average of its
              channels, or "none" to keep the EEG's own reference.
            * ``preprocess`` is True by default. With False, which "cca" does not allow, the decoder
              is plain ridge regression on the data as given, at the EEG's own rate.
            * ``shrinkage`` is the shrinkage of the EEG's covariance in CCA, or a list of values to
              choose among. It is a multiple of the EEG's mean variance.

        Returns
        -------
        decoder : Decoder
            The trained decoder. Its `correlation`, `chance` and `report` say how well it did on
            held-out data.

        Raises
        ------
        ValueError
            If a trial is unusable, if there are fewer than 20 s of EEG, or if the options do not go
            together.
        TypeError
            If no method has an option of the given name.

        Warns
        -----
        UserWarning
            If the decoder does no better than chance, if the EEG seems out of step with the sound,
            or if channels or trials were left out.
        """
        if unknown := options.keys() - decoders.all_options().keys():
            raise TypeError(f"train() got an unexpected keyword argument {min(unknown)!r}")
        check_windows(windows)
        if not isinstance(start_from, Decoder | None):
            raise InputError(
                "The value of start_from must be a Decoder. Make one with Decoder.train or "
                "Decoder.load."
            )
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
        """Load a decoder from a file.

        Parameters
        ----------
        path : str or path-like
            A file that `Decoder.save` or ``neurosep train`` wrote.

        Returns
        -------
        decoder : Decoder
            The decoder that the file holds.

        Raises
        ------
        ValueError
            If the file is missing, is damaged, is not a decoder, or needs a newer neurosep.
        """
        return cls(load_decoder(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Save the decoder to a file, which `Decoder.load` and the commands can read.

        Parameters
        ----------
        path : str or path-like
            The file to write, such as "decoder.npz". An existing file is replaced.
        """
        with result_file(Path(path), overwrite=True) as result:
            save_decoder(result.staged, self.saved)

    def decode(self, eeg: Any, rate: float | None = None) -> Floats:
        """Estimate the attended sound from EEG, for use as side information.

        Any EEG that the decoder was trained on is decoded with weights from the cross-validation,
        which were fitted without that EEG.

        Parameters
        ----------
        eeg : Raw, Epochs, or array-like of shape (n_samples, n_channels)
            The EEG to decode. An array may also be transposed, as the longer axis is time. The
            channels of an array must be in the same order as in training (see `channels`).
        rate : float, default=None
            The sampling rate of the EEG, in Hz. An array needs it, but MNE objects carry their own
            rate.

        Returns
        -------
        side : ndarray of shape (n_rows, n_frames) or (n_epochs, n_rows, n_frames)
            The estimate of the sound's envelope or other features, at the frame rate
            `Decoder.rate`. Only Epochs give three axes. The estimate is 0 wherever the EEG is
            marked bad.

            The array from a CCA decoder also carries the evidence of the canonical correlations.
            `separate` and `test` use that evidence if they get the array, or one epoch of it,
            unchanged. A slice, a copy or a changed array holds only the estimate.

        Raises
        ------
        ValueError
            If the EEG is unusable, or does not have the channels that the decoder needs.

        Warns
        -----
        UserWarning
            If the decoder was trained on some of this EEG, or if channels or stretches of time were
            left out.
        """
        recordings = (as_recording(each, rate, self.channels) for each in split_trials(eeg))
        decoded = [decode(recording, self.saved) for recording in recordings]
        notes = [note for each in decoded for note in each.warnings]
        notes += [each.seen.value for each in decoded if each.seen is not Seen.NEVER]
        if is_mne(eeg) and not self.channels:
            notes.append(
                "The decoder has no channel names, so the channels are taken in the order of the "
                "recording. Check that the order is the same as in training."
            )
        warn(notes)
        evidence = [(each.side, each.response) for each in decoded]
        sides: Floats = Estimates.of(evidence, self.model.estimated)
        return sides if is_epochs(eeg) else sides[0]

    @property
    def model(self) -> Model:
        """Return the fitted model, which is an internal object that may change between releases."""
        return self.saved.model

    @property
    def report(self) -> Report:
        """Return a dictionary of the findings of training, as ``neurosep train --json`` prints."""
        return self.saved.report

    @property
    def channels(self) -> list[str] | None:
        """Return the list of channel names, or None if the training EEG had no channel names."""
        return self.saved.channels

    @property
    def rate(self) -> float:
        """Return the frame rate of the decoder's output, in Hz."""
        return self.saved.model.rate

    def __getattr__(self, name: str) -> np.ndarray:
        """Return a learnt array by its name, such as the (lags, channels, rows) `weights`."""
        if "saved" not in vars(self) or name not in self.model.arrays:
            raise AttributeError(f"This decoder has no attribute {name!r}.")
        return self.model.arrays[name]

    @property
    def lags(self) -> Floats:
        """Return the delays of the EEG after the sound, in milliseconds, with shape (n_lags,)."""
        return self.saved.model.lags_ms

    @property
    def correlation(self) -> float:
        """Return the correlation between the decoded and the true features, on held-out data."""
        return float(self.saved.report["correlation"])

    @property
    def chance(self) -> float:
        """Return the chance level of `correlation`, under which luck stays 95% of the time.

        The level is estimated by shifting the sound in time against the decoded signal.
        """
        return float(self.saved.report["chance"])

    @property
    def response(self) -> Response | None:
        """Return how strongly the decoder's output follows the sound at each modulation rate.

        Pass this object to `separate` as its `response`. The value is None for a decoder from an
        old file that has no response.
        """
        return self.saved.response and self.saved.response.of_estimates()
