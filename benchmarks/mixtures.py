"""Make the mixtures on which separation is scored, from the recordings in the data folder."""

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
TUNED_SCENES = 3  # We tuned on the first three scenes, which use talkers 1 to 6.
_TALKER_SCENES, _SPEECH_SECONDS = 6, 50
_RMS = 0.05
_LEAST_DEGREES_APART = 30


class Scene(NamedTuple):
    """A Scene holds a mixture together with its true sources."""

    name: str
    rate: int
    images: Floats  # (sources, samples, channels): each source as the microphones hear it
    mix: Floats  # (samples, channels)
    solos: tuple[Floats, ...] = ()

    @property
    def song(self) -> str:
        """Return the scene's name without its number, which all excerpts of one song share."""
        return self.name.rstrip(digits)

    def gains(self, estimate: Floats) -> Floats:
        """Return the estimate's SI-SDR improvement in dB, with each source in turn as the truth."""
        return np.array([improvement(estimate, self.mix, image) for image in self.images])


class Setting(NamedTuple):
    """A Setting describes one kind of scene of talkers."""

    room: str
    talkers: int = 2
    babble_db: float | None = None  # the level of six more talkers together, relative to one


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
    """Return how many dB of SI-SDR the estimate of a source gains over the mixture.

    SI-SDR is 10 log₁₀ cot² of the angle between a signal and the source.
    """

    def si_sdr(x: Floats) -> float:
        x, s = x.ravel().astype(float), source.ravel().astype(float)
        along = (x @ s) ** 2 / (s @ s)
        ratio = along / max(x @ x - along, 1e-20)
        return 10 * np.log10(max(ratio, 1e-6))

    return float(si_sdr(estimate) - si_sdr(mix))


def duo(folder: Path) -> Scene:
    """Return the scene made by adding up the two equally loud stems in a folder."""
    stems = sorted(folder.glob("*.flac"))
    images = np.array([sf.read(stem, always_2d=True)[0] for stem in stems])
    return Scene(folder.name, sf.info(stems[0]).samplerate, images, images.sum(axis=0))


def count(kind: str) -> int:
    """Return the number of scenes of this kind."""
    return len(_chorales()) if kind in PLAYERS else _TALKER_SCENES


def scene(kind: str, number: int) -> Scene:
    """Return the scene with this number, for a kind in PLAYERS or in SETTINGS."""
    return _ensemble(kind, number) if kind in PLAYERS else _talkers(kind, number)


def masked_stems(scene: Scene) -> list[Floats]:
    """Return stems that imitate another separator's output, in mono at STEM_RATE.

    The stems are made with ideal masks, and each has a different level and sign.
    """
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
    """Return some of one chorale's instruments, with the other chorales as their solos.

    The choice of instruments rotates from one chorale to the next.
    """
    others = _chorales()
    played = others.pop(number)
    files = np.roll(sorted(played.iterdir()), -number)[: PLAYERS[kind]]
    images = np.array([sf.read(file, always_2d=True)[0] for file in files])
    solos = tuple(np.hstack([sf.read(other / file.name)[0] for other in others]) for file in files)
    rate = sf.info(files[0]).samplerate
    return Scene(f"{kind}{number}", rate, images, images.sum(axis=0), solos)


def _talkers(kind: str, number: int) -> Scene:
    """Return a scene whose talkers all come from the first six, or all from the last six.

    If the scene has babble, the other six talkers supply it.
    """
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
    """Return a room's (seats, channels, taps) impulse responses, and the azimuths in degrees."""
    direct = {"headphones": np.eye(2), "one microphone": np.ones((2, 1))}
    if name in direct:
        return direct[name][..., None], np.array([-90, 90])
    with np.load(data(f"scenes/rooms/{name}.npz")) as room:
        return room["responses"], room["azimuths"]


def _heard(talker: Path, response: Floats) -> Floats:
    speech, _ = sf.read(talker, frames=_SPEECH_SECONDS * sf.info(talker).samplerate)
    image = np.transpose([fftconvolve(speech, taps)[: len(speech)] for taps in response])
    return image * _RMS / image.std()
