"""Make the sample of music, with its side information, EEG and tables.

    python sample_data/make.py [FOLDER]

A flute plays "Greensleeves" (traditional) over plucked strings. The sound is synthesised, and the
side information and the EEG are simulated.
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy import signal

from neurosep import contrastive_nmf

RATE, SIDE_RATE, EEG_RATE = 16_000, 64, 64
ROWS = 8
# A published network's output correlates 0.10 to 0.27 with the envelope, over 17 real listeners.
# The samples are short, so we simulate one of the best listeners.
DECODER_CORRELATION = 0.25
# These give that network's gain on the envelope, and its output's power, at each frequency.
DECODER_HZ = np.array([0.1, 0.3, 0.6, 0.9, 1.3, 2, 3.5, 6, 9, 12])
DECODER_GAIN = np.array([0.07, 0.25, 0.44, 0.35, 0.2, 0.12, 0.065, 0.05, 0.013, 0])
DECODER_POWER = np.array([0.48, 0.73, 0.68, 0.43, 0.27, 0.13, 0.041, 0.011, 0.003, 0])
BEAT = 0.25  # a quaver in seconds, six to the bar
SECONDS = 13
CHANNELS = ["Fz", "Cz", "Pz", "F3", "F4", "C3", "C4", "T7", "T8", "FC1", "FC2", "CP1"]

Notes = list[tuple[float, float, int]]  # start and length in seconds, and MIDI pitch

# fmt: off
TUNE = [  # MIDI pitch, and length in quavers
    (69, 1), (72, 2), (74, 1), (76, 1.5), (77, 0.5), (76, 1), (74, 2), (71, 1), (67, 1.5),
    (69, 0.5), (71, 1), (72, 2), (69, 1), (69, 1.5), (68, 0.5), (69, 1), (71, 2), (68, 1), (64, 2),
    (69, 1), (72, 2), (74, 1), (76, 1.5), (77, 0.5), (76, 1), (74, 2), (71, 1), (67, 1.5),
    (69, 0.5), (71, 1), (72, 1.5), (71, 0.5), (69, 1), (68, 1.5), (66, 0.5), (68, 1), (69, 6),
]
A_MINOR, G, F, E = (45, 52, 57, 60), (43, 50, 55, 59), (41, 48, 53, 57), (40, 47, 52, 56)
CHORDS = [A_MINOR, G, F, E, A_MINOR, G, E, A_MINOR]
# fmt: on


def flute(seconds: float, hz: float, rng: np.random.Generator) -> np.ndarray:
    """Return one synthesised flute note, with vibrato and a little breath noise."""
    t = np.arange(int(seconds * RATE)) / RATE
    vibrato = 1 + 0.004 * np.sin(2 * np.pi * 5.2 * t) * np.minimum(t / 0.4, 1)
    phase = 2 * np.pi * hz * np.cumsum(vibrato) / RATE
    tone = sum(level * np.sin(n * phase) for n, level in enumerate([1, 0.4, 0.2, 0.06, 0.03], 1))
    breath = signal.lfilter([1, -1], [1, -0.8], rng.standard_normal(len(t)))
    swell = np.minimum(t / 0.05, 1) * np.minimum((seconds - t) / 0.06, 1)
    return (tone + 0.008 * breath) * swell * rng.uniform(0.7, 1)


def pluck(seconds: float, hz: float, rng: np.random.Generator) -> np.ndarray:
    """Return one synthesised note of a plucked string, which rings for 0.35 s past its length."""
    t, n = np.arange(int((seconds + 0.35) * RATE)) / RATE, np.arange(1, 25)[:, None]
    partials = np.sin(0.55 * n) / n * np.exp(-(3 + 0.6 * n) * t) * np.sin(2 * np.pi * n * hz * t)
    damped = np.minimum(t / 0.003, 1) * np.minimum((t[-1] - t) / 0.1, 1)
    return partials.sum(axis=0) * damped * rng.uniform(0.6, 1)


def melody(tune: list[tuple[int, float]]) -> Notes:
    """Turn pairs of a MIDI pitch and a length in quavers into consecutive notes."""
    starts = np.cumsum([0, *(length for _, length in tune)])
    return [(at * BEAT, n * BEAT, pitch) for at, (pitch, n) in zip(starts, tune, strict=False)]


def arpeggios(rng: np.random.Generator, keep: float = 1.0) -> Notes:
    """Return the notes of the broken chords, each of which is kept with probability `keep`."""
    pitches = [chord[i] for chord in CHORDS for i in (0, 1, 2, 3, 2, 1)]
    return [((n + 1) * BEAT, BEAT, p) for n, p in enumerate(pitches) if rng.random() < keep]


def played(
    notes: Notes, instrument: Callable[..., np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Return SECONDS of mono sound in which the instrument plays these notes."""
    sound = np.zeros((SECONDS + 2) * RATE)
    for start, seconds, pitch in notes:
        note = instrument(seconds, 440 * 2 ** ((pitch - 69) / 12), rng)
        sound[int(start * RATE) :][: len(note)] += note
    return 0.08 * sound[: SECONDS * RATE] / sound.std()


def magnitudes(sound: np.ndarray, rate: int) -> np.ndarray:
    """Return a mono sound's (bins, frames) magnitude spectrogram, at `rate` frames a second."""
    return np.abs(signal.stft(sound, nperseg=1024, noverlap=1024 - RATE // rate)[2])[:, :-1]


def slow_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return low-pass noise with unit variance along the last axis, to imitate background EEG."""
    return standardised(signal.lfilter([1], [1, -0.85], rng.standard_normal(shape)))


def standardised(rows: np.ndarray) -> np.ndarray:
    """Return the rows with zero mean and unit variance."""
    return (rows - rows.mean(axis=-1, keepdims=True)) / rows.std(axis=-1, keepdims=True)


def as_decoded(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of `truth` that is as noisy and as slow as a real decoder's output.

    Both arrays have shape (rows, frames), at SIDE_RATE.
    """
    frames = truth.shape[1]
    hz = np.fft.rfftfreq(2 * frames, 1 / SIDE_RATE)

    def filtered(rows: np.ndarray, gains: np.ndarray) -> np.ndarray:
        spectra = np.fft.rfft(standardised(rows), 2 * frames) * np.interp(hz, DECODER_HZ, gains)
        return standardised(np.fft.irfft(spectra)[:, :frames])

    heard = filtered(truth, DECODER_GAIN)
    noise = filtered(rng.standard_normal(truth.shape), np.sqrt(DECODER_POWER))
    weight = DECODER_CORRELATION / np.mean(heard * standardised(truth))
    return (weight * heard + np.sqrt(1 - weight**2) * noise).astype(np.float32)


def noisy_activations(stem: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return simulated side information, with one row for each of the stem's NMF activations."""
    v = magnitudes(stem, SIDE_RATE)
    start = rng.random((len(v), ROWS)), rng.random((ROWS, v.shape[1]))
    return as_decoded(contrastive_nmf(v / v.mean(), *start, np.zeros((1, v.shape[1])))[1], rng)


def eeg(attended: np.ndarray, ignored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (samples, channels) of EEG in µV, with an N1–P2 response to each sound's envelope.

    The response to the ignored sound is a third as strong, and both are buried in noise.
    """
    heard, leak = (standardised(magnitudes(x, EEG_RATE).sum(axis=0)) for x in (attended, ignored))
    t = np.arange(EEG_RATE // 2) / EEG_RATE
    wave = np.exp(-(((t - 0.19) / 0.04) ** 2)) - np.exp(-(((t - 0.1) / 0.025) ** 2))
    response = standardised(signal.lfilter(wave, 1, heard + leak / 3))
    scalp = np.cos(np.arange(len(CHANNELS)))[:, None]
    return (4 * scalp * response + 10 * slow_noise((len(CHANNELS), len(heard)), rng)).T


def save_eeg(path: Path, samples: np.ndarray) -> None:
    """Write (samples, channels) of EEG to an .npz file, with the rate and the channels' names."""
    np.savez(path, eeg=samples.astype(np.float16), rate=EEG_RATE, channels=CHANNELS)


def save_table(path: Path, rows: list[list]) -> None:
    """Write rows to a CSV file."""
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def note_features(rng: np.random.Generator) -> list[list]:
    """Return a table of features for clustering, with a header and a row for each of 90 notes."""
    rows: list[list] = [["note", "instrument", "f0_hz", "centroid_hz", "attack_ms", "level_db"]]
    kinds = [("flute", flute, 67, 82), ("strings", pluck, 52, 62), ("bass", pluck, 33, 45)]
    for number in range(90):
        name, instrument, low, high = kinds[rng.integers(3)]
        hz = 440 * 2 ** ((rng.uniform(low, high) - 69) / 12)
        note = instrument(rng.uniform(0.3, 0.6), hz, rng)
        frequencies, power = signal.periodogram(note, RATE)
        attack = 1000 * np.argmax(np.abs(note) > 0.8 * np.abs(note).max()) / RATE
        values = hz, frequencies @ power / power.sum(), attack, 20 * np.log10(note.std())
        rows.append([number + 1, name, *np.round(values, 1)])
    return rows


def main(folder: Path) -> None:
    """Write the mixture, its stems, the side information, the EEG and the tables into a folder."""
    rng = np.random.default_rng(0)
    tune, strings = played(melody(TUNE), flute, rng), played(arpeggios(rng), pluck, rng)
    tune, strings = (np.round(stem * 2**15) / 2**15 for stem in (tune, strings))
    for name, sound in {
        "mix.wav": tune + strings,
        "flute.wav": tune,
        "strings.wav": strings,
    }.items():
        sf.write(folder / name, sound, RATE, "PCM_16")
    np.save(folder / "h.npy", noisy_activations(tune, rng))
    np.save(folder / "h_strings.npy", noisy_activations(strings, rng))
    save_eeg(folder / "listener.npz", eeg(tune, strings, rng))

    trials = [["eeg", "stimulus", "ignored"]]
    (folder / "training").mkdir(exist_ok=True)
    for number in range(1, 5):
        shuffled = [TUNE[i] for i in rng.permutation(len(TUNE))]
        heard = played(melody(shuffled), flute, rng), played(arpeggios(rng, 0.7), pluck, rng)
        names = [f"training/{part}_{number}" for part in ("eeg", "flute", "strings")]
        trials.append([f"{names[0]}.npz", f"{names[1]}.ogg", f"{names[2]}.ogg"])
        save_eeg(folder / trials[-1][0], eeg(*heard, rng))
        for name, sound in zip(trials[-1][1:], heard, strict=True):
            sf.write(folder / name, sound, RATE, compression_level=0.9)
    save_table(folder / "trials.csv", trials)
    jobs = [["flute", "mix.wav", "h.npy", "flute.wav"]]
    jobs += [["strings", "mix.wav", "h_strings.npy", "strings.wav"]]
    save_table(folder / "jobs.csv", [["id", "mix", "side", "reference"], *jobs])
    save_table(folder / "notes.csv", note_features(rng))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent))
