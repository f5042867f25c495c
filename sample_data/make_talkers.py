"""Make the sample of two talkers.

    python sample_data/make_talkers.py [FOLDER]

Two synthetic voices babble nonsense syllables from the left and the right of a simulated room. The
side information is simulated too. It is the high voice's envelope, as a network would decode it
from a good listener's EEG.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile as sf
from make import RATE, SIDE_RATE, as_decoded, magnitudes
from scipy import signal

SECONDS = 60
VOWELS = np.array(  # the first three formants, in Hz
    [(280, 2250, 2900), (500, 1850, 2500), (730, 1100, 2450), (550, 850, 2400), (310, 870, 2250)]
)
BANDWIDTHS = (90, 120, 170)
RING_SECONDS = 0.3  # RT60


def syllable(seconds: float, pitch: float, size: float, rng: np.random.Generator) -> np.ndarray:
    """Return a hiss followed by a glide between two vowels. `size` scales the formants."""
    progress = np.linspace(0, 1, int(seconds * RATE))
    contour = np.polyval(rng.normal(0, 0.18, 3), 2 * progress - 1)
    f0 = pitch * np.exp(np.tanh(2 * contour) / 3)
    start, end = size * rng.choice(VOWELS, 2)
    formants = start[:, None] + (end - start)[:, None] * progress
    harmonics = np.arange(1, 60)[:, None]
    hz = harmonics * f0
    gains = (hz < 0.45 * RATE) / np.sqrt(harmonics)
    for centre, width in zip(formants, BANDWIDTHS, strict=True):
        gains = gains / np.abs(1 - (hz / centre) ** 2 + 1j * hz * width / centre**2)
    vowel = np.sum(gains * np.sin(2 * np.pi * harmonics * np.cumsum(f0) / RATE), axis=0)
    vowel *= np.sin(np.pi * progress) ** 0.6 / vowel.std()
    low = rng.uniform(1500, 4500)
    noise = rng.standard_normal(int(rng.uniform(0.02, 0.09) * RATE))
    hiss = signal.lfilter(*signal.butter(2, (low, 1.6 * low), "band", fs=RATE), noise)
    return rng.uniform(0.4, 1) * np.r_[0.5 * hiss * np.hanning(len(hiss)), vowel]


def babble(
    pitch: float, size: float, rng: np.random.Generator, seconds: int = SECONDS
) -> np.ndarray:
    """Return a mono voice that speaks phrases of random syllables, with pauses between them."""
    sounds: list[np.ndarray] = []
    while sum(map(len, sounds)) < seconds * RATE:
        for fall in np.linspace(1.1, 0.9, rng.integers(3, 10)):  # a phrase
            sounds.append(syllable(rng.uniform(0.08, 0.28), fall * pitch, size, rng))
        sounds.append(np.zeros(int(rng.uniform(0.15, 0.6) * RATE)))
    voice = np.concatenate(sounds)[: seconds * RATE]
    return 0.06 * voice / voice.std()


def in_room(voice: np.ndarray, near_ear: int, rng: np.random.Generator) -> np.ndarray:
    """Return the voice as two ears hear it, with shape (samples, 2).

    The far ear hears the voice softer and 0.5 ms later, and both ears hear reverberation.
    """
    length = int(RING_SECONDS * RATE)
    decay = 10 ** (-3 * np.arange(length) / length)
    response = 0.02 * rng.standard_normal((length, 2)) * decay[:, None]
    response[0, near_ear] = 1
    response[round(0.0005 * RATE), 1 - near_ear] = 0.7
    return signal.oaconvolve(voice[:, None], response, axes=0)[: len(voice)]


def main(folder: Path) -> None:
    """Write the mixture, the two dry voices and the side information into a folder."""
    rng = np.random.default_rng(0)
    high = babble(210, 1.15, rng)
    low = babble(115, 1.0, rng)
    folder.mkdir(exist_ok=True)
    sf.write(folder / "mix.flac", in_room(high, 0, rng) + in_room(low, 1, rng), RATE)
    sf.write(folder / "high.ogg", high, RATE)
    sf.write(folder / "low.ogg", low, RATE)
    (side,) = as_decoded(magnitudes(high, SIDE_RATE).sum(axis=0, keepdims=True), rng)
    np.save(folder / "h.npy", side)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "talkers")
