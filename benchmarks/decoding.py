"""The decoder: its scores on real EEG, and its time and memory against mTRFpy."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from mtrf.model import TRF

from benchmarks.harness import Table, race, research, run, versus
from neurosep import Decoder
from neurosep.decoding.training import RIDGES


def real_eeg() -> Table:
    scorer, ours = (
        research("bench/score_decoding.py"),
        shlex.join([sys.executable, "-m", "neurosep"]),
    )
    table: Table = [("task", "mean", "cases above zero")]
    for task, style in {
        "envelope": "r = {:.3f}",
        "steering": "{:.1f} dB",
        "control": "{:.1f} dB",
    }.items():
        lines = subprocess.check_output(
            [sys.executable, scorer, task, "--command", ours], text=True
        )
        found = json.loads(lines.splitlines()[-1])
        table.append((task, style.format(found["mean"]), "{positive} of {cases}".format_map(found)))
    return table


def training() -> Table:
    rng, rate = np.random.default_rng(0), 32
    heard = list(rng.standard_normal((20, 60 * rate, 1)))
    eeg = [0.1 * np.roll(sound, 4) + rng.standard_normal((len(sound), 64)) for sound in heard]
    # Ours multiply the sum of squares over four folds of trials; mTRFpy's, the rate, in one trial.
    lambdas = [ridge * len(heard[0]) / rate for ridge in RIDGES]
    ours, theirs = race(
        lambda: Decoder.train(eeg, heard, rate, preprocess=False),
        lambda: TRF(direction=-1).train(heard, eeg, rate, -0.25, 0.4, lambdas, k=5, verbose=False),
        rounds=3,
    )
    _write_an_hour(rng)
    hour = run("neurosep", "train", "trials.csv", "--eeg-rate", 512, "-o", "decoder.npz")
    peer = run("train", "eeg.npy", "heard.npy", 512)

    return [
        ("training, 64 channels", "neurosep", "mTRFpy", "ratio"),
        versus("20 trials of 60 s at 32 Hz: time", ours, theirs, "s"),
        versus("an hour at 512 Hz, whole command: time", hour.seconds, peer.seconds, "s"),
        versus("an hour at 512 Hz, whole command: peak memory", hour.gib, peer.gib, "GiB"),
    ]


def _write_an_hour(rng: np.random.Generator) -> None:
    heard, eeg = rng.standard_normal(3600 * 512), rng.standard_normal((3600 * 512, 64))
    eeg[:, :8] += 0.1 * np.roll(heard, 64)[:, None]
    np.save("eeg.npy", eeg)
    np.save("heard.npy", heard)
    Path("trials.csv").write_text("eeg,stimulus\neeg.npy,heard.npy\n")
