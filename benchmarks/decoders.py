"""Score neurosep's decoders on real EEG, against other libraries and after a short calibration.

Every trial has the same story. Each 10 s of the story is held out in turn. A window counts as right
if the EEG matches the story at that time better than the story 5 s away.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from mtrf.model import TRF
from scipy import signal, stats
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA

import neurosep
from benchmarks.harness import Table, data, on_both_cores
from neurosep.arrays import Floats

_RATE, _PEER_RATE = 64, 32
_BLOCK, _WINDOWS = 10 * _RATE, (1, 2, 5)
Trials = Sequence[tuple[Floats, Floats]]  # (samples, channels) of EEG, and its envelope


class Score(NamedTuple):
    """A Score holds one decoder's accuracies on one fold, and its training time."""

    accuracies: list[float]  # for each of the windows
    seconds: float  # the training time


def beside_peers() -> Table:
    """Compare neurosep's decoders with mTRFpy and scikit-learn, in accuracy and training time."""
    names = ["neurosep", "`--method ridge`", "`--feature envelope`", "mTRFpy", "scikit-learn's CCA"]
    scores = np.mean(on_both_cores(_of_each_decoder, _listeners()), axis=0)
    table: Table = [("decoder", *(f"right in {s} s" for s in _WINDOWS), "time to train")]
    for name, (*accuracies, seconds) in zip(names, scores, strict=True):
        table.append((name, *(f"{x:.1%}" for x in accuracies), f"{seconds / scores[0, -1]:.1f}×"))
    return table


def calibration() -> Table:
    """Score decoders trained on little EEG, from scratch and from other listeners' decoder."""
    scores = np.mean(on_both_cores(_after_each_calibration, _listeners()), axis=0)
    rows = zip(("40 s", "120 s", "400 s"), scores, strict=True)
    return [("the listener's EEG", "alone", "`--start-from` five others")] + [
        (name, *(f"{x:.1%}" for x in own)) for name, own in rows
    ]


def _listeners() -> list[str]:
    return sorted({path.name.split("_")[1] for path in data("eeg/dtu").glob("*.npz")})


def _turns(listener: str) -> Iterator[tuple[Trials, Trials]]:
    """Yield the stretches to train on and those to test on, for each block of the story."""
    files = [np.load(path) for path in sorted(data("eeg/dtu").glob(f"DTU_{listener}_*.npz"))]
    trials = [(file["eeg"].astype(float), file["envelope"][:, 0].astype(float)) for file in files]
    for first in range(0, len(trials[0][1]), _BLOCK):
        held, rest = slice(first, first + _BLOCK), (slice(first), slice(first + _BLOCK, None))
        training = [(x[cut], y[cut]) for x, y in trials for cut in rest if len(y[cut])]
        yield training, [(x[held], y[held]) for x, y in trials]


def _of_each_decoder(listener: str) -> Floats:
    """Return (decoders, windows + 1): the accuracies, and then the seconds of training."""
    scores = []
    for turn in _turns(listener):
        ours = [_ours(*turn, **x) for x in ({}, {"method": "ridge"}, {"feature": "envelope"})]
        theirs = [_peer(fit, *turn) for fit in (_mtrfpy, _scikit_learn)]
        scores.append([[*each.accuracies, each.seconds] for each in (*ours, *theirs)])
    return np.mean(scores, axis=0)


def _after_each_calibration(listener: str) -> Floats:
    """Return the accuracy in windows of 2 s for each amount of EEG, with shape (amounts, 2).

    The first column is for training from scratch, and the second for starting from a decoder of the
    other listeners.
    """
    others = zip(*(_turns(name) for name in _listeners() if name != listener), strict=True)
    scores = []
    for (training, testing), theirs in zip(_turns(listener), others, strict=True):
        pooled = _trained([stretch for stretches, _ in theirs for stretch in stretches])
        amounts = [training[: len(training) * tenths // 10] for tenths in (1, 3, 10)]
        scores.append(
            [
                [_ours(x, testing, start_from=y).accuracies[1] for y in (None, pooled)]
                for x in amounts
            ]
        )
    return np.mean(scores, axis=0)


def _trained(training: Trials, **options: Any) -> neurosep.Decoder:
    with warnings.catch_warnings(action="ignore"):  # One listener is no better than chance.
        return neurosep.Decoder.train(*zip(*training, strict=True), _RATE, threads=1, **options)


def _ours(training: Trials, testing: Trials, **options: Any) -> Score:
    start = time.perf_counter()
    decoder = _trained(training, **options)
    seconds = time.perf_counter() - start
    with warnings.catch_warnings(action="ignore"):
        scores = neurosep.test(decoder, *zip(*testing, strict=True), _RATE, windows=_WINDOWS)
    return Score([scores.accuracy[window] or 0.0 for window in _WINDOWS], seconds)


# Such a function maps a trial's EEG and sound to two (frames, components) arrays to correlate.
Components = Callable[[Floats, Floats], tuple[Floats, Floats]]


def _peer(fit: Callable[[Trials], Components], training: Trials, testing: Trials) -> Score:
    start = time.perf_counter()
    components = fit([_prepared(*trial) for trial in training])
    seconds = time.perf_counter() - start
    pairs = [components(*_prepared(*trial)) for trial in testing]
    return Score([np.mean([_right(*x, window) for x in pairs]) for window in _WINDOWS], seconds)


def _right(eeg: Floats, sound: Floats, seconds: int) -> float:
    signals = eeg, sound, np.roll(sound, len(sound) // 2, axis=0)
    side, *sounds = (x.reshape(-1, seconds * _PEER_RATE, eeg.shape[1]) for x in signals)
    match, mismatch = (stats.pearsonr(side, x, axis=1)[0].mean(axis=1) for x in sounds)
    return float(np.mean(match > mismatch))


def _prepared(eeg: Floats, envelope: Floats) -> tuple[Floats, Floats]:
    """Return the EEG, and the sound's envelope and onsets, filtered to 0.5–14 Hz at 32 Hz."""
    level = envelope.clip(0) ** 0.6
    signals = np.c_[eeg - eeg.mean(axis=1, keepdims=True), level, np.gradient(level).clip(0)]
    band = signal.butter(2, (0.5, 14), "bandpass", fs=_RATE, output="sos")
    prepared = stats.zscore(signal.sosfiltfilt(band, signals, axis=0)[:: _RATE // _PEER_RATE])
    return prepared[:, :-2].clip(-4, 4), prepared[:, -2:]


def _mtrfpy(training: Trials) -> Components:
    model, (eeg, sounds) = TRF(direction=-1), zip(*training, strict=True)
    envelopes, ridges = [x[:, :1] for x in sounds], np.logspace(-1, 3, 9)
    model.train(envelopes, list(eeg), _PEER_RATE, -0.25, 0.4, ridges, k=5, seed=0, verbose=False)
    return lambda x, y: (model.predict(response=x)[0], y[:, :1])


def _scikit_learn(training: Trials) -> Components:
    """Fit scikit-learn's CCA with neurosep's features and lags.

    That CCA has no shrinkage, so the EEG is first reduced to 32 principal components.
    """
    eeg, sounds = map(np.vstack, zip(*training, strict=True))
    principal = PCA(32).fit(eeg)

    def lagged(eeg: Floats, sounds: Floats) -> tuple[Floats, Floats]:
        reduced = principal.transform(eeg)
        x = np.hstack([np.roll(reduced, -lag, axis=0) for lag in range(4)])
        return x, np.hstack([np.roll(sounds, lag, axis=0) for lag in range(-2, 11)])

    with warnings.catch_warnings(action="ignore"):  # A weak canonical pair converges slowly.
        model = CCA(3).fit(*lagged(eeg, sounds))
    return lambda x, y: model.transform(*lagged(x, y))
