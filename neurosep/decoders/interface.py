"""What a decoder is.

A simple one defines `fit` and `predict`. Folds, chance levels, the guards against leaks, saving and
live streaming are shared. They keep the arrays that `fit` returns, and never look inside them.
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
    """One trial, as `fit` gets it."""

    eeg: Floats  # (channels, frames), from `prepare`
    target: Floats  # (rows, frames): the attended sound's features
    used: Flags  # (frames,): those to learn from; the others are held out, or marked bad


class Search(NamedTuple):
    """How cross-validation chose a setting, for `train --plot`."""

    setting: str
    chosen: float
    curves: dict[str, tuple[Sequence[float], Floats]]  # the values tried, and their correlations


class Trained(NamedTuple):
    method: Method  # with the settings that cross-validation has chosen
    arrays: Arrays  # fitted to all the frames
    fold_arrays: list[Arrays]  # each fitted without one fold
    findings: Mapping[str, Any] = {}  # for the report
    pattern: Floats | None = None  # (lags, channels): the response that the decoder picks up
    search: Search | None = None


@dataclass(frozen=True)
class Method:
    name: ClassVar[str]  # for --method, and in the saved decoder
    # If it filters the sound too, the target's last `TrainingSet.matched` rows are the features.
    # For those it returns its components of the EEG, passed backwards through its filters of each
    # feature. That is a matched filter's output, which `attention.matched` explains.
    filters_sound: ClassVar[bool] = False

    # The folds keep this far apart, and live decoding waits this long, so it must cover `predict`.
    lags: tuple[float, ...] = numbers(
        (-250.0, 400.0),
        "Decode from the EEG between these delays after the sound, in milliseconds.",
        "FIRST,LAST",
        count=2,
    )
    seed: int = option(0, "This seeds all random choices.", within=(0, None))

    def settings(self) -> dict[str, Any]:
        """Return the values of its options, by name."""
        return {name: getattr(self, name) for name in options_of(type(self))}

    @property
    def takes_raw_eeg(self) -> bool:
        """Whether it gets the EEG and the features as they are given, and not cleaned at 32 Hz."""
        return False

    def starting_from(self, earlier: Method) -> Method:
        """Return the method that adapts an earlier decoder, whose arrays `train` then gets."""
        raise InputError(
            f"a {self.name} decoder cannot adapt another; leave out ", Parameter("start_from")
        )

    def check(self) -> None:
        """Raise InputError if its options cannot work."""
        from neurosep.decoding.folds import check_lags

        check_lags(self.lags)

    def lag_frames(self, rate: float) -> range:
        """Return the frames of EEG after the sound that cover its lags, at this rate in Hz."""
        from neurosep.decoding.folds import lag_range

        return lag_range(self.lags, rate)

    def prepare(self, eeg: Eeg) -> Floats:
        """Return the (channels, frames) that it decodes from. Unusable ones must be 0."""
        from neurosep.decoding.preprocessing import BANDS, Preprocessing

        return Preprocessing(BANDS[0]).apply(eeg)

    def fit(self, examples: Sequence[Example], rate: float) -> Arrays:
        """Learn from the examples, and return named arrays of numbers."""
        raise NotImplementedError

    def predict(self, arrays: Arrays, eeg: Floats, rate: float) -> Floats:
        """Estimate the (rows, frames) target from prepared EEG."""
        raise NotImplementedError

    def fit_folds(self, data: TrainingSet) -> list[Arrays]:
        """Fit once without each fold, with the settings as they are."""
        examples, fitted = self._examples(data), []
        for fold in range(data.plan.folds):
            without = [
                each._replace(used=data.frames_without(fold, number, each.used))
                for number, each in enumerate(examples)
            ]
            fitted.append(self.fit(without, data.rate))
        return fitted

    def train(self, data: TrainingSet) -> Trained:
        """Fit to all the frames and to the folds. Override this to choose settings by the folds."""
        return Trained(self, self.fit(self._examples(data), data.rate), self.fit_folds(data))

    def refitter(self, model: Model, eeg: Floats, decoded: Floats) -> Refit:
        """Return what adapts it to one recording, whose prepared EEG gave the side `decoded`."""
        raise InputError(
            f"a {self.name} decoder cannot be refitted; leave out ", Parameter("refit")
        )

    def _examples(self, data: TrainingSet) -> list[Example]:
        return [Example(self.prepare(eeg), sounds, eeg.good) for eeg, sounds in data.trials]

    def summary(self) -> str:
        """Return a few words on the decoder and the settings that training has chosen."""
        return self.name

    @classmethod
    def sentences(cls, reports: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """Describe these decoders for a paper's methods, from the reports of their training."""
        yield f"The decoder was of the kind “{cls.name}”."
