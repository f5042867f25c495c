"""Simulate studies whose designs can suggest attention although the listeners show none.

Each design writes its results to the folder `result`. With `attends`, the listeners do attend.
"""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import soundfile as sf
import soxr
from scipy import signal

from benchmarks import sides
from benchmarks.harness import Table, data, on_both_cores, report_of
from neurosep.arrays import Floats, standardised
from neurosep.files.results.studies import find_files, read_study
from neurosep.jobs.batch import run_group
from neurosep.study.analysis import analyse
from neurosep.study.findings import findings

STUDIES, WITH_ATTENTION = 200, 20
_RATE, _AUDIO_RATE, _CHANNELS, _LISTENERS = sides.RATE, 8000, 12, 8
_TRAINING = ("--band", "0,14", "--threads", 1, "--windows", 5)
_LEAK = 0.25  # the ignored stream's share in the response of a listener who attends

Rng = np.random.Generator


def false_claims() -> Table:
    """Measure how often the report claims an effect for each design, without and with attention."""
    table: Table = [("design", "claims with no attention", "with attention")]
    for name, design in DESIGNS.items():
        cases = [(design, seed, False) for seed in range(STUDIES)]
        cases += [(design, seed, True) for seed in range(WITH_ATTENTION)]
        claims = on_both_cores(_claims, cases)
        table.append((name, f"{np.mean(claims[:STUDIES]):.1%}", f"{np.mean(claims[STUDIES:]):.0%}"))
    return table


def _claims(case: tuple[Callable[[Rng, bool], None], int, bool]) -> bool:
    design, seed, attends = case
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        design(np.random.default_rng(seed), attends)
        study = read_study(find_files([Path("result")]))
    return any(finding.supported for finding in findings(analyse(study, None, None)))


def overlapping(rng: Rng, attends: bool) -> None:
    """Simulate one listener's overlapping trials, which last 30 s and start every 10 s.

    The report's test is across those trials.
    """
    streams = _streams(rng, 140)
    _save("eeg.npz", _eeg(rng, _response(streams, attends)))
    rows = [{"onset": at, "audio_onset": at, "duration": 30} for at in range(0, 111, 10)]
    _train_and_test([_sounds("story", streams) | {"eeg": "eeg.npz"} | row for row in rows])


def saved_again(rng: Rng, attends: bool) -> None:
    """Test a decoder on its training EEG, saved in volts, re-referenced or causally filtered."""
    streams = _streams(rng, 120)
    eeg = _eeg(rng, _response(streams, attends))
    causal = signal.butter(2, [1, 8], "bandpass", fs=_RATE, output="sos")
    _save("eeg.npz", eeg)
    _save("again.npz", [1e-6 * eeg, eeg - eeg[0], signal.sosfilt(causal, eeg)][rng.integers(3)])
    times = [{"onset": at, "audio_onset": at, "duration": 15} for at in range(0, 106, 15)]
    rows = [_sounds("story", streams) | row for row in times]
    _train_and_test(*([row | {"eeg": eeg} for row in rows] for eeg in ("eeg.npz", "again.npz")))


def one_table(rng: Rng, attends: bool) -> None:
    """Test a decoder on its own training trials, from one listener.

    The trials have no ignored sound, so the claim rests on a single test.
    """
    streams = _streams(rng, 140)
    _save("eeg.npz", _eeg(rng, _response(streams, attends)))
    files = {"eeg": "eeg.npz", "stimulus": _sounds("story", streams)["stimulus"]}
    starts = range(0, 131, 10)
    _train_and_test([files | {"onset": at, "audio_onset": at, "duration": 10} for at in starts])


def listed_again(rng: Rng, attends: bool) -> None:
    """List one recording as eight listeners, each with a different scale.

    With attention, the eight recordings are truly different.
    """
    streams = _streams(rng, 45)
    eeg = _eeg(rng, np.zeros(streams.shape[1]))
    listeners = [
        _eeg(rng, _response(streams, True)) if attends else number * eeg
        for number in range(1, _LISTENERS + 1)
    ]
    _of_listeners(streams, listeners)


def following_the_mixture(rng: Rng, attends: bool, louder_db: float) -> None:
    """Simulate a study in which the same talker is always the attended one.

    Without attention, the EEG follows both talkers equally, or follows their mixture if the
    attended talker is louder by `louder_db`.
    """
    streams = _streams(rng, 45) * [[10 ** (louder_db / 20)], [1]]
    evenly = standardised(streams**0.6).sum(axis=0)
    response = standardised(np.hypot(*streams) ** 0.6) if louder_db else evenly
    if attends:
        response = _response(streams, True)
    _of_listeners(streams, [_eeg(rng, response) for _ in range(_LISTENERS)])


def separating_the_louder(rng: Rng, attends: bool) -> None:
    """Run a batch of two trials of 8 s, whose reference is 6 dB louder than the other talker.

    Without attention, the side information follows the whole mixture.
    """
    rows = []
    for trial in range(2):
        loud, soft = _voices(rng, 8) * [[2], [1]]
        for name, sound in {"mix": np.c_[loud, soft], "loud": np.c_[loud, 0 * soft]}.items():
            sf.write(f"{name}{trial}.wav", sound, _AUDIO_RATE, "FLOAT")
        followed = standardised(sides.envelope((loud + soft * (not attends))[:, None], _AUDIO_RATE))
        for listener in range(_LISTENERS):
            side = f"h{listener}_{trial}.npy"
            np.save(side, 0.4 * followed + _noise(rng, followed.shape))
            sounds = {"mix": f"mix{trial}.wav", "reference": f"loud{trial}.wav"}
            rows.append({"listener": listener, "side": side} | sounds)
    pd.DataFrame(rows).to_csv("jobs.csv", index=False)
    with (  # The jobs run in this process, and skip the scores that no claim rests on.
        patch("neurosep.jobs.runners.run_locally", lambda x, **_: (run_group(g, 1) for g in x)),
        patch("neurosep.jobs.evaluate.intelligibility", lambda *_: None),
        patch("neurosep.scoring.metrics.ReferenceSums.bss_eval", lambda *_: (0, 0, 0)),
    ):
        spatial = ["--separator", "spatial", "--sources", 2]
        report_of("batch", "jobs.csv", *spatial, "--controls", "other-trial", "-o", "result")


DESIGNS: dict[str, Callable[[Rng, bool], None]] = {
    "overlapping trials": overlapping,
    "the training EEG, saved again": saved_again,
    "the training EEG, with no ignored sound": one_table,
    "one recording as eight listeners": listed_again,
    "one talker always attended": partial(following_the_mixture, louder_db=0),
    "the same, and 6 dB louder": partial(following_the_mixture, louder_db=6),
    "a batch whose reference is 6 dB louder": separating_the_louder,
}


def _of_listeners(streams: Floats, listeners: Sequence[Floats]) -> None:
    rows = []
    for number, eeg in enumerate(listeners):
        _save(f"s{number}.npz", eeg)
        own = _sounds("story", streams) | {"listener": number, "eeg": f"s{number}.npz"}
        rows += [own | {"onset": at, "audio_onset": at, "duration": 15} for at in (0, 15, 30)]
    _train_and_test(rows, by=["--by", "listener"])


def _train_and_test(rows: list[dict], tested: list[dict] | None = None, by: Sequence = ()) -> None:
    pd.DataFrame(rows).to_csv("training.csv", index=False)
    pd.DataFrame(tested or rows).to_csv("testing.csv", index=False)
    decoder = "decoders" if by else "decoder.npz"
    report_of("train", "training.csv", *_TRAINING, *by, "-o", decoder)
    report_of("test", "testing.csv", "--decoder", decoder, "--windows", 5, "-o", "result")


def _response(streams: Floats, attends: bool) -> Floats:
    attended, ignored = standardised(streams**0.6)
    return attends * (attended + _LEAK * ignored)


def _eeg(rng: Rng, response: Floats) -> Floats:
    """Return (channels, samples) of noise, plus a weak and delayed copy of the response."""
    pattern = standardised(rng.standard_normal(_CHANNELS))
    echo = np.outer(pattern, np.roll(response, _RATE // 8))
    return 0.25 * echo + _noise(rng, echo.shape)


def _noise(rng: Rng, shape: tuple[int, ...]) -> Floats:
    return standardised(signal.lfilter([1], [1, -0.85], rng.standard_normal(shape)))


def _save(name: str, eeg: Floats) -> None:
    np.savez(name, eeg=eeg, rate=_RATE)


def _sounds(name: str, streams: Floats) -> dict[str, object]:
    for role, stream in zip(("stimulus", "ignored"), streams, strict=True):
        np.savez(f"{name}_{role}.npz", envelope=stream, rate=_RATE)
    return {role: f"{name}_{role}.npz" for role in ("stimulus", "ignored")}


def _streams(rng: Rng, seconds: int) -> Floats:
    """Return the (2, frames) envelopes of two equally loud streams of real speech."""
    squares = _voices(rng, seconds).reshape(2, -1, _AUDIO_RATE // _RATE) ** 2
    return np.sqrt(squares.mean(axis=2))


def _voices(rng: Rng, seconds: int) -> Floats:
    """Return (2, samples) of speech. Each stream joins two talkers, so that it is long enough."""
    pairs = _talkers()[rng.permutation(len(_talkers()))[:4]].reshape(2, -1)
    start = rng.integers(pairs.shape[1] - seconds * _AUDIO_RATE)
    return 0.05 * standardised(pairs[:, start : start + seconds * _AUDIO_RATE])


@cache
def _talkers() -> Floats:
    sounds = (sf.read(path) for path in sorted(data("scenes/talkers").glob("*.flac")))
    voices = [soxr.resample(sound, rate, _AUDIO_RATE)[: 80 * _AUDIO_RATE] for sound, rate in sounds]
    return standardised(np.array(voices))
