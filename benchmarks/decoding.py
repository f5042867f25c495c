"""Score separations that are steered by real EEG, and time the training against mTRFpy."""

from itertools import product
from pathlib import Path

import numpy as np
import soundfile as sf
from mtrf.model import TRF
from scipy.signal import resample_poly, sawtooth

from benchmarks.harness import Table, data, race, report_of, run, versus
from benchmarks.mixtures import improvement
from neurosep import Decoder
from neurosep.arrays import Floats
from neurosep.decoders.ridge.training import RIDGES

_EEG_RATE, _AUDIO_RATE = 128, 16_000
_PITCHES_HZ = 120, 205


def real_eeg() -> Table:
    """Score the separations that a held-out trial's EEG steers, against another trial's EEG.

    Only the talkers' envelopes are published, so two buzzes with those envelopes replace the
    talkers.
    """
    trials = sorted(data("eeg/two_talker").glob("*.npz"))
    for trial in trials:
        buzz = _buzz(trial, "attended", np.mean(_PITCHES_HZ))
        sf.write(f"{trial.stem}.wav", buzz, _AUDIO_RATE, "FLOAT")
    gains: dict[str, list[float]] = {"its own": [], "another trial's": []}
    for held_out in trials:
        rows = [f"{trial}::eeg,{trial.stem}.wav" for trial in trials if trial != held_out]
        Path("trials.csv").write_text("\n".join(["eeg,stimulus", *rows]))
        report_of("train", "trials.csv", "--eeg-rate", _EEG_RATE, "-o", "d.npz", "--overwrite")
        for pitches, recording in product([_PITCHES_HZ, _PITCHES_HZ[::-1]], trials):
            gain = _steered(held_out, recording, *pitches)
            gains["its own" if recording == held_out else "another trial's"].append(gain)
    return [("a held-out trial's EEG", "dB", "improved")] + [
        (name, f"{np.mean(own):.1f}", f"{np.sum(np.greater(own, 0))} of {len(own)}")
        for name, own in gains.items()
    ]


def training() -> Table:
    """Compare the time and memory that training a decoder takes in neurosep and in mTRFpy."""
    rng, rate = np.random.default_rng(0), 32
    heard = list(rng.standard_normal((20, 60 * rate, 1)))
    eeg = [0.1 * np.roll(sound, 4) + rng.standard_normal((len(sound), 64)) for sound in heard]
    # neurosep scales a ridge value by the sum of squares over the four training folds. mTRFpy
    # scales it by the sampling rate, and applies it to the covariance of one average trial.
    lambdas = [ridge * len(heard[0]) / rate for ridge in RIDGES]
    ours, theirs = race(
        lambda: Decoder.train(eeg, heard, rate, preprocess=False),
        lambda: TRF(direction=-1).train(heard, eeg, rate, -0.25, 0.4, lambdas, k=5, verbose=False),
        rounds=3,
    )
    _write_an_hour(rng)
    hour = run("neurosep", "train", "trials.csv", "--eeg-rate", 512, "-o", "decoder.npz")
    plain = ["--method", "ridge", "-o", "ridge.npz"]
    ridge = run("neurosep", "train", "trials.csv", "--eeg-rate", 512, *plain)
    peer = run("train", "eeg.npy", "heard.npy", 512)

    return [
        ("training, 64 channels", "neurosep", "mTRFpy", "ratio"),
        versus("plain ridge on 20 trials of 60 s at 32 Hz: time", ours, theirs, "s"),
        versus("an hour at 512 Hz, whole command: time", hour.seconds, peer.seconds, "s"),
        versus("the same with `--method ridge`", ridge.seconds, peer.seconds, "s"),
        versus("an hour at 512 Hz, whole command: peak memory", hour.gib, peer.gib, "GiB"),
    ]


def _steered(trial: Path, recording: Path, attended_hz: float, ignored_hz: float) -> float:
    wanted = _buzz(trial, "attended", attended_hz)
    mix = wanted + _buzz(trial, "ignored", ignored_hz)
    sf.write("mix.wav", mix, _AUDIO_RATE, "FLOAT")
    steering = ["--eeg", f"{recording}::eeg", "--eeg-rate", _EEG_RATE, "--decoder", "d.npz"]
    report_of("separate", "mix.wav", *steering, "-o", "out", "--overwrite")
    return improvement(sf.read("out/target.wav")[0], mix, wanted)


def _buzz(trial: Path, talker: str, pitch_hz: float) -> Floats:
    envelope = resample_poly(np.load(trial)[talker].ravel(), _AUDIO_RATE, _EEG_RATE)
    phases = 2 * np.pi * pitch_hz * np.arange(len(envelope)) / _AUDIO_RATE
    sound = np.maximum(envelope, 0) * sawtooth(phases)
    return 0.05 * sound / sound.std()


def _write_an_hour(rng: np.random.Generator) -> None:
    heard, eeg = rng.standard_normal(3600 * 512), rng.standard_normal((3600 * 512, 64))
    eeg[:, :8] += 0.1 * np.roll(heard, 64)[:, None]
    np.save("eeg.npy", eeg)
    np.save("heard.npy", heard)
    Path("trials.csv").write_text("eeg,stimulus\neeg.npy,heard.npy\n")
