"""Compare `neurosep trf` with mTRFpy, in its weights on real EEG and in its speed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from mtrf.model import TRF
from threadpoolctl import ThreadpoolController

from benchmarks.harness import Table, data, race, report_of, versus
from neurosep.arrays import Floats, centred, standardised
from neurosep.decoding import forward
from neurosep.decoding.folds import lag_range
from neurosep.decoding.preprocessing import Eeg, filtered

_DTU_RATE = 64


def agreement() -> Table:
    """Correlate neurosep's weights with mTRFpy's, for each listener of the real EEG."""
    paths = sorted(data("eeg/dtu").glob("*.npz"))
    listeners = list(dict.fromkeys(path.stem.split("_")[1] for path in paths))
    rows = [[path.stem.split("_")[1], f"{path}::eeg", f"{path}::envelope"] for path in paths]
    pd.DataFrame(rows, columns=["listener", "eeg", "stimulus"]).to_csv("trials.csv", index=False)
    report = report_of(
        "trf", "trials.csv", "--eeg-rate", _DTU_RATE, "--by", "listener", "-o", "trf"
    )
    ours = pd.read_csv("trf/trf.csv").set_index(["listener", "lag_ms", "channel"]).sort_index()
    agreements = []
    for listener in listeners:
        own = (path for path in paths if f"_{listener}_" in path.name)
        trials = [_prepared(path, report["stimulus_compressed"]) for path in own]
        theirs = _with_mtrfpy(trials, _DTU_RATE, [report["ridge"]]).weights.ravel()
        agreements.append(np.corrcoef(ours.loc[listener, "weight"], theirs)[0, 1])
    return [
        ("listener", *listeners),
        ("the weights' r with mTRFpy's", *(f"{r:.4f}" for r in agreements)),
        (
            "the best channel's held-out r",
            *(f"{x['best_correlation']:.3f}" for x in report["models"]),
        ),
    ]


def speed() -> Table:
    """Time both programs as they try nine ridge values in five folds, on prepared arrays."""
    rng = np.random.default_rng(0)
    real = [_prepared(path, False) for path in sorted(data("eeg/dtu").glob("DTU_S1_*.npz"))]
    simulated = []
    for sounds in rng.standard_normal((20, 2, 60 * 128)):
        eeg = 0.1 * np.roll(sounds[0], 13) + rng.standard_normal((64, sounds.shape[1]))
        simulated.append(forward.Listening(Eeg(centred(eeg), np.ones(64, bool)), sounds))
    return [
        ("64 channels", "neurosep", "mTRFpy", "speed-up"),
        versus("10 real trials of 50 s at 64 Hz, one envelope", *_race(real, _DTU_RATE), "s"),
        versus("20 trials of 60 s at 128 Hz, two envelopes", *_race(simulated, 128), "s"),
    ]


def _race(trials: Sequence[forward.Listening], rate: int) -> list[float]:
    blas = ThreadpoolController()

    def ours() -> None:
        with blas.limit(limits=1):  # The command also limits BLAS to one thread.
            one_feature = [trial._replace(sounds=trial.sounds[None]) for trial in trials]
            lags = lag_range(forward.LAGS_MS, rate)
            regression = forward.Regression(one_feature, np.zeros(1, int), lags, rate)
            regression.solve(forward.best_ridges([regression]))

    return race(ours, lambda: _with_mtrfpy(trials, rate, forward.RIDGES))


def _with_mtrfpy(trials: Sequence[forward.Listening], rate: int, ridges: Sequence[float]) -> TRF:
    """Fit mTRFpy's forward model, with neurosep's ridge values converted to its scale.

    neurosep scales a ridge value by the sum of squares. mTRFpy scales it by the sampling rate, and
    applies it to the covariance of one average trial.
    """
    sounds, eeg = [trial.sounds.T for trial in trials], [trial.eeg.data.T for trial in trials]
    lambdas = [ridge * np.sum(sounds[0] ** 2, axis=0).mean() / rate for ridge in ridges]
    seconds = [lag / 1000 for lag in forward.LAGS_MS]
    model = TRF(direction=1)
    model.train(
        sounds, eeg, rate, *seconds, lambdas if ridges[1:] else lambdas[0], k=5, verbose=False
    )
    return model


def _prepared(path: Path, compress: bool) -> forward.Listening:
    with np.load(path) as trial:
        eeg: Floats = trial["eeg"].T.astype(float)
        envelope = trial["envelope"].reshape(1, -1).astype(float)
    heard = standardised(envelope.clip(0) ** 0.6 if compress else envelope)
    return forward.Listening(
        Eeg(centred(filtered(eeg, forward.BAND, _DTU_RATE)), np.ones(len(eeg), bool)),
        filtered(heard, (forward.BAND[0], np.inf), _DTU_RATE),
    )
