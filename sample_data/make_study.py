"""Make the sample study.

    python sample_data/make_study.py [FOLDER]

Six simulated listeners hear eight trials of two synthetic talkers, and attend to each in turn. Four
trials are for training and four for testing. Each listener has one continuous recording.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile as sf
from make import (
    CHANNELS,
    EEG_RATE,
    RATE,
    magnitudes,
    save_eeg,
    save_table,
    slow_noise,
    standardised,
)
from make_talkers import babble, in_room
from scipy import signal

SECONDS = 10
TRAINING, TESTING = range(1, 5), range(5, 9)
# Each listener's response has this strength in µV, against 10 µV of noise.
STRENGTHS = {"s1": 2.2, "s2": 2.0, "s3": 2.6, "s4": 1.8, "s5": 2.4, "s6": 2.8}
VOICES = {"high": (210, 1.15), "low": (115, 1.0)}  # the pitch in Hz, and a factor for the formants


def listen(
    envelopes: np.ndarray,
    strength: float,
    rng: np.random.Generator,
    scalp: np.ndarray | None = None,
) -> np.ndarray:
    """Return (samples, channels) of EEG in µV, from the attended and the ignored envelope.

    Each call draws a new latency, and a new scalp pattern unless `scalp` is given, so that
    listeners differ.
    """
    t = np.arange(EEG_RATE // 2) / EEG_RATE - rng.uniform(-0.015, 0.015)
    wave = np.exp(-(((t - 0.19) / 0.04) ** 2)) - np.exp(-(((t - 0.1) / 0.025) ** 2))
    response = standardised(signal.lfilter(wave, 1, envelopes[0] + envelopes[1] / 3))
    if scalp is None:
        scalp = np.cos(np.arange(len(CHANNELS))) + 0.4 * rng.standard_normal(len(CHANNELS))
    noise = slow_noise((len(CHANNELS), len(response)), rng)
    return (strength * np.outer(scalp, response) + 10 * noise).T


def make_trial(
    folder: Path, trial: int, rng: np.random.Generator, with_mix: bool
) -> dict[str, np.ndarray]:
    """Write one trial's audio files, and return each talker's envelope at EEG_RATE."""
    envelopes = {}
    mix = np.zeros((SECONDS * RATE, 2))
    for ear, (name, voice) in enumerate(VOICES.items()):
        image = in_room(babble(*voice, rng, SECONDS), ear, rng)
        mix += image
        alone = image.mean(axis=1)
        sf.write(folder / f"{name}_{trial}.ogg", alone, RATE, compression_level=0.8)
        envelopes[name] = standardised(magnitudes(alone, EEG_RATE).sum(axis=0))
    if with_mix:
        sf.write(folder / f"mix_{trial}.ogg", mix, RATE, compression_level=0.3)
    return envelopes


def main(folder: Path) -> None:
    """Write the audio, each listener's EEG, and the tables for training, testing and separating."""
    rng = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    envelopes = {
        trial: make_trial(folder, trial, rng, trial in TESTING) for trial in [*TRAINING, *TESTING]
    }
    shared = ["id", "listener", "voice", "eeg", "onset"]
    tables = {name: [[*shared, "stimulus", "ignored"]] for name in ("training", "testing")}
    tables["jobs"] = [[*shared, "mix", "reference"]]
    for number, (listener, strength) in enumerate(STRENGTHS.items()):
        heard = []
        for trial in envelopes:
            attended, ignored = np.roll(list(VOICES), number + trial)
            heard.append([envelopes[trial][attended], envelopes[trial][ignored]])
            onset = (trial - 1) * SECONDS
            row = [f"{listener}_{trial}", listener, attended, f"{listener}.npz", onset]
            sounds = [f"{attended}_{trial}.ogg", f"{ignored}_{trial}.ogg"]
            tables["testing" if trial in TESTING else "training"].append(row + sounds)
            if trial in TESTING:
                tables["jobs"].append([*row, f"mix_{trial}.ogg", sounds[0]])
        save_eeg(folder / f"{listener}.npz", listen(np.hstack(heard), strength, rng))
    for name, rows in tables.items():
        save_table(folder / f"{name}.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "study")
