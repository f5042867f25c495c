"""Score separations steered by simulated EEG of music, for each decoder, feature and `--refit`.

To train a decoder, a listener hears three pieces of one part alone, three times each. The listener
then hears two other pieces of the duo. The EEG is a simulated response on a background of real EEG.
"""

import contextlib
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import soundfile as sf
import soxr
from scipy import signal, stats

from benchmarks.harness import Table, data, on_both_cores, report_of
from benchmarks.mixtures import improvement
from neurosep.arrays import Floats

RATE, AUDIO_RATE, SECONDS, LISTENERS = 64, 16000, 25, 6
SOLOS, DUOS = [0, 2, 4] * 3, [1, 3]
ENVELOPE_R, IGNORED_SHARE = 0.15, 1 / 3
DECODERS = {
    "CCA": [],
    "ridge": ["--method", "ridge"],
    "activations": ["--feature", "activations"],
}
WAYS = [*product(DECODERS, [False]), *product(["CCA"], [True])]


class Listener(NamedTuple):
    """A Listener is a simulated person who attends to one part of a duo."""

    number: int
    attended: Path
    ignored: Path

    def pieces(self, stem: Path) -> Floats:
        """Cut a stem into five consecutive pieces, and return them as (5, samples, channels)."""
        sound, rate = sf.read(stem, always_2d=True)
        sound = soxr.resample(sound[: 5 * SECONDS * rate], rate, AUDIO_RATE)
        return sound.reshape(5, SECONDS * AUDIO_RATE, -1)

    def backgrounds(self) -> Floats:
        """Return (trials, samples, channels) of real EEG from someone who listened to speech."""
        paths = sorted(data("eeg/dtu").glob("*.npz"))
        name = sorted({path.name.split("_")[1] for path in paths})[self.number]
        eeg = np.array([np.load(path)["eeg"] for path in paths if f"_{name}_" in path.name], float)
        eeg = eeg.reshape(-1, SECONDS * RATE, eeg.shape[2])
        return (eeg - eeg.mean(axis=1, keepdims=True)) / stats.median_abs_deviation(eeg, None)

    def recordings(self, gain: float) -> Floats:
        """Return (trials, samples, channels) of EEG for the SOLOS and then the DUOS.

        `gain` sets the strength of the simulated response against the background.
        """
        eeg, rng = self.backgrounds(), np.random.default_rng(self.number)
        # Samples of the real EEG give realistic scalp patterns. A third of each band's pattern is
        # unique to that band. Otherwise the activations would carry no more than the envelope.
        frames = eeg.reshape(-1, eeg.shape[2])
        shared, *own = stats.zscore(np.median(rng.choice(frames, (5, 3)), axis=1), axis=1)
        patterns = shared + np.array(own) / 2
        wanted, other = (
            _response(self.pieces(s)) @ patterns for s in (self.attended, self.ignored)
        )
        evoked = np.vstack([wanted[SOLOS], wanted[DUOS] + IGNORED_SHARE * other[DUOS]])
        return eeg[: len(evoked)] + gain * evoked / wanted.std()


def compare() -> Table:
    """Score each of the WAYS with the right EEG, and with another piece's EEG as a control."""
    duos = [sorted(folder.glob("*.flac")) for folder in sorted(data("long").glob("*/"))]
    parts = [pair[::order] for pair in duos for order in (1, -1)]
    listeners = [Listener(number, *pair) for number in range(LISTENERS) for pair in parts]
    gain = _calibrated_gain(listeners[:: len(parts) + 1])
    found = np.array(on_both_cores(partial(_scores, gain), listeners))
    header = (
        "decoder",
        "held-out r",
        "dB",
        "improved",
        "p < 0.05",
        "control: dB",
        "control: p < 0.05",
    )
    table: Table = [header]
    for (decoder, refit), scores in zip(WAYS, found.transpose(1, 3, 0, 2), strict=True):
        r, gains, p, control_gains, control_p = scores
        means = f"{r.mean():.3f}", f"{gains.mean():.2f}", f"{np.mean(gains > 0):.0%}"
        control = f"{control_gains.mean():.2f}", f"{np.mean(control_p < 0.05):.0%}"
        table.append(
            (decoder + ", `--refit`" * refit, *means, f"{np.mean(p < 0.05):.0%}", *control)
        )
    return table


def _response(pieces: Floats) -> Floats:
    """Return (pieces, samples, 4): the loudness in four bands, convolved with a P1-N1-P2 wave."""
    mono, hop = pieces.mean(axis=2), AUDIO_RATE // RATE
    bands = librosa.feature.melspectrogram(
        y=mono, sr=AUDIO_RATE, n_fft=512, hop_length=hop, n_mels=4
    )
    loudness = bands[..., : SECONDS * RATE].mT ** 0.3
    lags = np.arange(round(0.4 * RATE)) / RATE
    wave = [0.5, -1, 0.7] @ stats.norm.pdf(
        lags, [[0.05], [0.1], [0.18]], [[0.015], [0.02], [0.035]]
    )
    return signal.lfilter(wave, 1, loudness - loudness.mean(axis=1, keepdims=True), axis=1)


def _calibrated_gain(listeners: list[Listener]) -> float:
    low, high = 0.001, 1.0
    for _ in range(7):
        gain = (low * high) ** 0.5
        too_weak = np.mean(on_both_cores(partial(_pilot, gain), listeners)) < ENVELOPE_R
        low, high = (gain, high) if too_weak else (low, gain)
    return (low * high) ** 0.5


def _pilot(gain: float, listener: Listener) -> float:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _write_trials(listener, gain)
        return _train("ridge")


def _write_trials(listener: Listener, gain: float) -> None:
    for trial, eeg in enumerate(listener.recordings(gain)):
        np.savez(f"eeg{trial}.npz", eeg=eeg, rate=RATE)
    for piece, sound in enumerate(listener.pieces(listener.attended)):
        sf.write(f"solo{piece}.wav", sound, AUDIO_RATE, "FLOAT")
    rows = [f"eeg{trial}.npz,solo{piece}.wav" for trial, piece in enumerate(SOLOS)]
    Path("trials.csv").write_text("\n".join(["eeg,stimulus", *rows]))


def _train(decoder: str) -> float:
    flags = [*DECODERS[decoder], "--threads", 1, "-o", f"{decoder}.npz"]
    return report_of("train", "trials.csv", *flags)["correlation"]


def _scores(gain: float, listener: Listener) -> list[list[tuple[float, ...]]]:
    """Return five scores for each of the WAYS and each piece of the duo.

    They are the decoder's correlation, the gain and the p-value with the right EEG, and the gain
    and the p-value with the other piece's EEG.
    """
    wanted, other = (listener.pieces(stem)[DUOS] for stem in (listener.attended, listener.ignored))

    def separate(decoder: str, refit: bool, piece: int, eeg: int) -> tuple[float, float]:
        mix = wanted[piece] + other[piece]
        sf.write("mix.wav", mix, AUDIO_RATE, "FLOAT")
        steering = ["--eeg", f"eeg{len(SOLOS) + eeg}.npz", "--decoder", f"{decoder}.npz"]
        flags = ["--refit"] * refit + ["-o", "out", "--overwrite", "--threads", "1"]
        p_value = report_of("separate", "mix.wav", *steering, *flags)["p_value"]
        target = sf.read("out/target.wav", always_2d=True)[0]
        return improvement(target, mix, wanted[piece]), p_value

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _write_trials(listener, gain)
        return [
            [(_train(way[0]), *separate(*way, n, n), *separate(*way, n, 1 - n)) for n in (0, 1)]
            for way in WAYS
        ]
