"""The mixtures that separation is scored on, made from the recordings in the data folder."""

from pathlib import Path
from string import digits
from typing import NamedTuple

import librosa
import numpy as np
import soundfile as sf
import soxr
from scipy.signal import fftconvolve

from benchmarks.harness import data
from neurosep.arrays import Floats

STEM_RATE = 8000
PLAYERS = {"duo": 2, "trio": 3, "quartet": 4}
TUNED_SCENES = 3  # the first ones, whose talkers are 1 to 6
_TALKER_SCENES, _SPEECH_SECONDS = 6, 50
_RMS = 0.05
_LEAST_DEGREES_APART = 30


class Scene(NamedTuple):
    name: str
    rate: int
    images: Floats  # (sources, samples, channels): each source as the microphones hear it
    mix: Floats  # (samples, channels)
    solos: tuple[Floats, ...] = ()

    @property
    def song(self) -> str:
        return self.name.rstrip(digits)

    def gains(self, estimate: Floats) -> Floats:
        """For each source, how much nearer to it the estimate is than the mixture, in dB."""
        return np.array([improvement(estimate, self.mix, image) for image in self.images])


class Setting(NamedTuple):
    room: str
    talkers: int = 2
    babble_db: float | None = None  # of six more talkers together, against one


SETTINGS = {
    "dichotic": Setting("headphones"),
    "anechoic": Setting("anechoic"),
    "room": Setting("room"),
    "hall": Setting("hall"),
    "babble": Setting("room", babble_db=-6),
    "three": Setting("room", talkers=3),
    "array": Setting("array", talkers=3),
    "mono": Setting("one microphone"),
}


def improvement(estimate: Floats, mix: Floats, source: Floats) -> float:
    """In SI-SDR, which is 10 log₁₀ cot² of the angle between a signal and the source."""

    def si_sdr(x: Floats) -> float:
        x, s = x.ravel().astype(float), source.ravel().astype(float)
        along = (x @ s) ** 2 / (s @ s)
        ratio = along / max(x @ x - along, 1e-20)
        return 10 * np.log10(max(ratio, 1e-6))

    return float(si_sdr(estimate) - si_sdr(mix))


def duo(folder: Path) -> Scene:
    """From a folder with two stems of equal level."""
    stems = sorted(folder.glob("*.flac"))
    images = np.array([sf.read(stem, always_2d=True)[0] for stem in stems])
    return Scene(folder.name, sf.info(stems[0]).samplerate, images, images.sum(axis=0))


def count(kind: str) -> int:
    return len(_chorales()) if kind in PLAYERS else _TALKER_SCENES


def scene(kind: str, number: int) -> Scene:
    return _ensemble(kind, number) if kind in PLAYERS else _talkers(kind, number)


def masked_stems(scene: Scene) -> list[Floats]:
    """Stand-ins for another separator's output: by ideal masks, in mono, with arbitrary gains."""
    spectra = librosa.stft(scene.images.mean(axis=2), n_fft=1024)
    shares = np.abs(spectra) / np.maximum(np.abs(spectra).sum(axis=0), 1e-10)
    stems = librosa.istft(shares * spectra.sum(axis=0), length=len(scene.mix))
    return [
        (-0.5) ** place * soxr.resample(stem, scene.rate, STEM_RATE)
        for place, stem in enumerate(stems)
    ]


def _chorales() -> list[Path]:
    return sorted(data("scenes/quartets").iterdir())


def _ensemble(kind: str, number: int) -> Scene:
    """The instruments take turns to sit out. The other chorales supply the solos."""
    others = _chorales()
    played = others.pop(number)
    files = np.roll(sorted(played.iterdir()), -number)[: PLAYERS[kind]]
    images = np.array([sf.read(file, always_2d=True)[0] for file in files])
    solos = tuple(np.hstack([sf.read(other / file.name)[0] for other in others]) for file in files)
    rate = sf.info(files[0]).samplerate
    return Scene(f"{kind}{number}", rate, images, images.sum(axis=0), solos)


def _talkers(kind: str, number: int) -> Scene:
    """A scene's talkers are all from the first six or all from the last; the rest may babble."""
    setting = SETTINGS[kind]
    halves = np.split(np.array(sorted(data("scenes/talkers").glob("*.flac"))), 2)
    near, far = halves if number < TUNED_SCENES else halves[::-1]
    near = np.roll(near, -2 * number)[: setting.talkers]

    rng = np.random.default_rng(number)
    responses, azimuths = room(setting.room)
    seats = rng.choice(len(azimuths), len(near), replace=False)
    while np.diff(np.sort(azimuths[seats])).min() < _LEAST_DEGREES_APART:
        seats = rng.choice(len(azimuths), len(near), replace=False)
    images = np.array(list(map(_heard, near, responses[seats])))

    mix = images.sum(axis=0)
    if setting.babble_db is not None:
        free = np.delete(responses, seats, axis=0)
        crowd = sum(map(_heard, far, rng.permutation(free)))
        mix += crowd * _RMS / crowd.std() * 10 ** (setting.babble_db / 20)
    return Scene(f"{kind}{number}", sf.info(near[0]).samplerate, images, mix)


def room(name: str) -> tuple[Floats, Floats]:
    """Impulse responses, (seats, channels, taps), and each seat's azimuth."""
    direct = {"headphones": np.eye(2), "one microphone": np.ones((2, 1))}
    if name in direct:
        return direct[name][..., None], np.array([-90, 90])
    with np.load(data(f"scenes/rooms/{name}.npz")) as room:
        return room["responses"], room["azimuths"]


def _heard(talker: Path, response: Floats) -> Floats:
    speech, _ = sf.read(talker, frames=_SPEECH_SECONDS * sf.info(talker).samplerate)
    image = np.transpose([fftconvolve(speech, taps)[: len(speech)] for taps in response])
    return image * _RMS / image.std()
