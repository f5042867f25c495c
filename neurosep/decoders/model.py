"""Apply a trained decoder of any kind, and decode the training trials by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.decoders.interface import Method
from neurosep.decoding.folds import MOST_FOLDS
from neurosep.decoding.memory import UNSEEN
from neurosep.decoding.model import Arrays, TrainingSet
from neurosep.decoding.preprocessing import Eeg
from neurosep.errors import InputError


@dataclass(frozen=True)
class Model:
    """A Model holds a decoder's method, the arrays that it learnt and the shape of its output."""

    method: Method
    arrays: Arrays
    fold_arrays: Sequence[Arrays]  # each fitted without one fold; old decoders have none
    channels: int
    estimated: int  # the number of rows that estimate the sound's features
    rate: float  # of the frames, in Hz
    matched: tuple[str, ...] = ()  # the features of the matched rows, as `contours` names them

    @property
    def rows(self) -> int:
        """Return the number of decoded rows, counting the estimates and any matched rows."""
        return self.estimated + len(self.matched)

    @property
    def lags(self) -> range:
        """Return the decoder's lags, as frames of EEG after the sound."""
        return self.method.lag_frames(self.rate)

    @property
    def lags_ms(self) -> Floats:
        """Return the decoder's lags in milliseconds after the sound."""
        return 1000 * np.array(self.lags) / self.rate

    def check_rate(self, rate: float) -> None:
        """Raise InputError unless the decoder can take EEG at this sampling rate."""
        if self.method.takes_raw_eeg and rate != self.rate:
            raise InputError(
                f"The decoder has no preprocessing, so it needs EEG at {self.rate:g} Hz. Resample "
                "the EEG to that rate."
            )

    def decode(self, eeg: Eeg, folds: Ints | None = None) -> Floats:
        """Return the (rows, frames) side information, which is 0 where the EEG is marked bad.

        `folds` gives for each frame the fold in which it was held out in training, or UNSEEN. A
        frame that was used in training is then decoded by the fit that left it out.
        """
        frames = eeg.data.shape[1]
        folds = np.full(frames, UNSEEN) if folds is None else folds
        decoded = np.empty((self.rows, frames))
        with np.errstate(over="ignore", invalid="ignore"):
            prepared = self.method.prepare(eeg)
            for fold in np.unique(folds):
                arrays = self.arrays if fold == UNSEEN else self.fold_arrays[fold]
                predicted = self.method.predict(arrays, prepared, self.rate)
                if predicted.shape != decoded.shape:
                    raise InputError(
                        f"The decoder's output has the wrong shape, {predicted.shape}. The "
                        "decoder may be damaged, so train it again."
                    )
                decoded[:, folds == fold] = predicted[:, folds == fold]
        if not np.abs(decoded).max() < np.finfo(np.float32).max:
            raise InputError(
                "The decoded values overflow. The decoder may be damaged, so train it again."
            )
        return decoded * eeg.good


def cross_validated(model: Model, data: TrainingSet) -> Iterator[Floats]:
    """Yield each trial's side, from fits that saw neither its EEG frames nor their sound."""
    for number, trial in enumerate(data.trials):
        yield model.decode(trial.eeg, data.plan.folds_of(number))


def held_out(model: Model, data: TrainingSet) -> Iterator[tuple[int, Floats]]:
    """Yield each trial's index and side, from a fit that saw nothing of that trial at all."""
    if not data.plan.by_time:
        yield from enumerate(cross_validated(model, data))
        return
    numbers = range(len(data.trials))
    for left_out in range(min(MOST_FOLDS, len(numbers))):
        others = data.only([number for number in numbers if number % MOST_FOLDS != left_out])
        refitted = replace(model, fold_arrays=model.method.fit_folds(others))
        for number in numbers[left_out::MOST_FOLDS]:
            yield number, refitted.decode(data.trials[number].eeg, data.plan.folds_of(number))
