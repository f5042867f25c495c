"""Define the interface of a decoder.

A simple decoder defines only `fit` and `predict`. All decoders share the code for folds, chance
levels, guarding against leakage, saving and live streaming. That code stores the arrays that `fit`
returns, and never looks inside them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from neurosep.errors import InputError, Parameter
from neurosep.options import numbers, option, options_of

if TYPE_CHECKING:
    from neurosep.arrays import Flags, Floats
    from neurosep.decoders.model import Model
    from neurosep.decoding.model import Arrays, Refit, TrainingSet
    from neurosep.decoding.preprocessing import Eeg


class Example(NamedTuple):
    """An Example holds one trial in the form in which `Method.fit` receives it."""

    eeg: Floats  # (channels, frames), from `prepare`
    target: Floats  # (rows, frames): the attended sound's features
    used: Flags  # (frames,): the frames to learn from; the others are held out or marked bad


class Search(NamedTuple):
    """A Search records how cross-validation chose a setting, for the plot of the training."""

    setting: str
    chosen: float
    curves: dict[str, tuple[Sequence[float], Floats]]  # the values tried, and their scores
    score: str | None = None  # the scores' name, unless they are the report's correlation


class Trained(NamedTuple):
    """A Trained holds the result of training, both on all the frames and for each fold."""

    method: Method  # with the settings that cross-validation has chosen
    arrays: Arrays  # fitted to all the frames
    fold_arrays: list[Arrays]  # each fitted without one fold
    findings: Mapping[str, Any] = {}  # for the report
    pattern: Floats | None = None  # (lags, channels): the response that the decoder picks up
    search: Search | None = None


@dataclass(frozen=True)
class Method:
    """A Method is a kind of decoder, together with its options.

    A method holds nothing that was learnt. `fit` returns the learnt arrays, and `predict` receives
    them.
    """

    name: ClassVar[str]  # the name for --method and in the saved decoder
    # If the decoder filters the sound too, the target's last `TrainingSet.matched` rows are the
    # features to filter. For each of those rows, `predict` returns the decoder's components of the
    # EEG, passed backwards through its filter for that feature. The result is the output of a
    # matched filter, which `attention.matched` explains.
    filters_sound: ClassVar[bool] = False

    # The lags must cover all the EEG that `predict` uses, because they set the gap between folds
    # and the wait in live decoding.
    lags: tuple[float, ...] = numbers(
        (-250.0, 400.0),
        "Decode from the EEG between these two delays after the sound, in milliseconds. A "
        "negative delay is EEG before the sound. Change them to match another study's window, or "
        "to shorten the wait in live decoding.",
        "FIRST,LAST",
        count=2,
    )
    seed: int = option(
        0,
        "Seed all random choices with this number. Change it to see how much the result depends "
        "on chance.",
        within=(0, None),
    )

    def settings(self) -> dict[str, Any]:
        """Return the values of the decoder's options, by name."""
        return {name: getattr(self, name) for name in options_of(type(self))}

    @property
    def takes_raw_eeg(self) -> bool:
        """Return whether the EEG and features are used as given, and not cleaned at 32 Hz."""
        return False

    def starting_from(self, earlier: Method) -> Method:
        """Return the method that adapts an earlier decoder to new trials.

        `train` then finds the earlier decoder's arrays in `TrainingSet.start`. By default, raise
        InputError, as not every kind of decoder can adapt another.
        """
        raise InputError(
            f"A {self.name} decoder cannot adapt an earlier decoder. Leave out ",
            Parameter("start_from"),
            ".",
        )

    def check(self) -> None:
        """Raise InputError if the decoder's options cannot work."""
        from neurosep.decoding.folds import check_lags

        check_lags(self.lags)

    def lag_frames(self, rate: float) -> range:
        """Return the decoder's lags as frames of EEG after the sound, at `rate` Hz."""
        from neurosep.decoding.folds import lag_range

        return lag_range(self.lags, rate)

    def prepare(self, eeg: Eeg) -> Floats:
        """Return the (channels, frames) array to decode from, with 0 in unusable channels."""
        from neurosep.decoding.preprocessing import BANDS, Preprocessing

        return Preprocessing(BANDS[0]).apply(eeg)

    def fit(self, examples: Sequence[Example], rate: float) -> Arrays:
        """Learn from the examples, and return named arrays of numbers."""
        raise NotImplementedError

    def predict(self, arrays: Arrays, eeg: Floats, rate: float) -> Floats:
        """Estimate the (rows, frames) target from prepared EEG."""
        raise NotImplementedError

    def fit_folds(self, data: TrainingSet) -> list[Arrays]:
        """Fit once with each fold held out, without changing any setting."""
        examples, fitted = self._examples(data), []
        for fold in range(data.plan.folds):
            without = [
                each._replace(used=data.frames_without(fold, number, each.used))
                for number, each in enumerate(examples)
            ]
            fitted.append(self.fit(without, data.rate))
        return fitted

    def train(self, data: TrainingSet) -> Trained:
        """Fit to all the frames, and once with each fold held out.

        Override this method to choose settings by cross-validation.
        """
        return Trained(self, self.fit(self._examples(data), data.rate), self.fit_folds(data))

    def refitter(self, model: Model, eeg: Floats, decoded: Floats) -> Refit:
        """Return a function that adapts the decoder to one recording.

        `eeg` is the recording's prepared (channels, frames) EEG, and `decoded` is the (rows,
        frames) side information that was decoded from it. By default, raise InputError.
        """
        raise InputError(
            f"A {self.name} decoder cannot be refitted. Leave out ", Parameter("refit"), "."
        )

    def _examples(self, data: TrainingSet) -> list[Example]:
        return [Example(self.prepare(eeg), sounds, eeg.good) for eeg, sounds in data.trials]

    def summary(self) -> str:
        """Return a few words on the decoder and the settings that training has chosen."""
        return self.name

    @classmethod
    def sentences(cls, reports: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """Yield sentences for a paper's methods section, from the decoders' training reports."""
        yield f"The decoder was of the kind “{cls.name}”."
