"""Make random conversations and ensembles, to fit and test the counting and routing of sources.

Routing is the automatic choice of a separator. The scenes for fitting use talkers 1 to 6. The
scenes for testing use talkers 7 to 12, and different simulated rooms.
"""

import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
import soxr
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter, oaconvolve

from benchmarks import mixtures
from benchmarks.harness import data
from benchmarks.mixtures import Scene
from neurosep.arrays import Floats

RATE = 16_000
STILL = ("plain", "plain", "uneven", "uneven", "turns", "babble", "babble", "noise")
MOVING = ("swing", "glance")
PLACINGS = ("as mixed", "panned", "panned, with echoes", "in a room", "one place")
_MEASURED = ("anechoic", "anechoic", "room", "room", "room", "stairs", "stairs")
_SIMULATED = 10  # There are this many rooms for fitting, and as many again for testing.
_CROWD_DEGREES = (-90, -45, -15, 15, 45, 75)


class Room(NamedTuple):
    """A Room holds the impulse responses from each seat to the microphones."""

    responses: Floats  # (seats, channels, taps)
    azimuths: Floats  # (seats,), in degrees and in ascending order

    def heard(self, dry: Floats, azimuth: float | Floats) -> Floats:
        """Return a dry sound as the microphones hear it, as (samples, channels) at a fixed level.

        `azimuth` is in degrees. It is either one number or a value for each sample.
        """
        image = np.zeros((len(dry), self.responses.shape[1]), np.float32)
        for response, seat in zip(self.responses, np.eye(len(self.azimuths)), strict=True):
            share = np.interp(azimuth, self.azimuths, seat).astype(np.float32)
            if share.any():
                image += oaconvolve((dry * share)[:, None], response.T, axes=0)[: len(dry)]
        return at_level(image)


def conversation(number: int, unseen: bool, kinds: tuple[str, ...] = STILL) -> Scene:
    """Return a random scene of one to four talkers that lasts 6 to 50 s.

    The scene is named after its kind, which is drawn from `kinds`. With `unseen`, it uses the
    talkers and the simulated rooms that are kept for testing.
    """
    rng = np.random.default_rng([number, unseen])
    kind = str(rng.choice(kinds))
    count = rng.choice([1, 2, 2, 2, 3] if kind in MOVING else [1, 1, 2, 2, 2, 2, 3, 3, 3, 4])
    seconds = rng.choice([6, 12, 20, 30, 50, 50])
    times = np.arange(seconds * RATE) / RATE
    room = any_room(rng, unseen)
    near, far = _talkers()[::-1] if unseen else _talkers()
    dry = [near[n][rng.integers(30 * RATE) :][: len(times)] for n in rng.permutation(6)[:count]]
    if kind == "turns":
        ends = np.cumsum(rng.uniform(0.5, 1, 99)) * rng.uniform(1, seconds / count)
        turn = np.searchsorted(ends, times) % count
        fade = np.hanning(RATE // 2) / (RATE // 4)
        dry = [x * oaconvolve(turn == n, fade, "same") for n, x in enumerate(dry)]

    seats = any_seats(rng, count, 60 if kind in MOVING else 90)
    head = _head(kind, times, rng)
    images = np.array([room.heard(x, seat + head) for x, seat in zip(dry, seats, strict=True)])
    if kind == "uneven":
        images[-1] = at_level(
            images[-1], -rng.uniform(8, 23) if count == 2 else -rng.uniform(4, 10)
        )
    mix = images.sum(axis=0) + at_level(rng.standard_normal(images[0].shape), -60)
    if kind == "babble":
        crowd = [voice[-len(times) :] for voice in far]
        mix += at_level(sum(map(room.heard, crowd, _CROWD_DEGREES)), -rng.uniform(4, 15))
    if kind == "noise":
        rumble = lfilter([1], [1, -0.9], rng.standard_normal((6, len(times))))
        diffuse = sum(map(room.heard, rumble, _CROWD_DEGREES))
        mix += at_level(
            diffuse if number % 2 else rng.standard_normal(mix.shape), -rng.uniform(5, 30)
        )
    return Scene(kind, RATE, images, mix)


def turning(number: int) -> Scene:
    """Return two talkers in the measured room, as the head swings 25° each way every 30 to 55 s."""
    rng = np.random.default_rng(number)
    times = np.arange(50 * RATE) / RATE
    head = 25 * np.sin(2 * np.pi * (times / rng.uniform(30, 55) + rng.random()))
    voices = np.roll(np.arange(6), -2 * number)[:2]
    dry = [_talkers()[number >= mixtures.TUNED_SCENES][n][: len(times)] for n in voices]
    room, seats = _measured("room"), any_seats(rng, 2, 60)
    images = np.array([room.heard(x, seat + head) for x, seat in zip(dry, seats, strict=True)])
    return Scene(f"turning{number}", RATE, images, images.sum(axis=0))


def ensemble(folder: Path, placing: str) -> Scene:
    """Return the duo in a folder, placed in one of the PLACINGS and named after that placing."""
    duo = mixtures.duo(folder)
    rng = np.random.default_rng(zlib.crc32(f"{folder.name} {placing}".encode()))
    stems = [soxr.resample(image, duo.rate, RATE) for image in duo.images]
    room, seats = any_room(rng, unseen=False), any_seats(rng, 2)
    pans = np.pi / 4 + np.radians(seats) / 2
    images = []
    for stem, seat, pan in zip(stems, seats, pans, strict=True):
        gains = np.array([np.cos(pan), np.sin(pan)])
        dry = at_level(stem.mean(axis=1, keepdims=True) * gains)
        in_room = room.heard(stem.mean(axis=1), seats[0] if placing == "one place" else seat)
        placed = {
            "as mixed": at_level(stem * np.ones(2)) + at_level(in_room[:, :2], -25),
            "panned": dry,
            "panned, with echoes": dry + at_level(in_room[:, :2], -rng.uniform(5, 25)),
        }
        images.append(placed.get(placing, in_room))
    return Scene(placing, RATE, np.array(images), np.sum(images, axis=0))


def any_room(rng: np.random.Generator, unseen: bool) -> Room:
    """Return a random room, which is measured, simulated or only a panning between headphones."""
    draw = rng.random()
    if draw < 0.08:  # panned between headphones
        azimuths = np.arange(-90, 91, 15.0)
        pans = np.pi / 4 + np.radians(azimuths) / 2
        return Room(np.float32([np.cos(pans), np.sin(pans)]).T[..., None], azimuths)
    if draw < 0.5:
        return _simulated(int(rng.integers(_SIMULATED)) + _SIMULATED * unseen)
    return _measured(rng.choice(_MEASURED))


def _measured(name: str) -> Room:
    responses, azimuths = mixtures.room(name)
    order = np.argsort(azimuths)
    return Room(responses[order].astype(np.float32), azimuths[order])


def any_seats(rng: np.random.Generator, count: int, widest: int = 90) -> Floats:
    """Return random azimuths in degrees, at least 30° apart and within ±`widest`."""
    while True:
        seats = rng.choice(np.arange(-widest, widest + 1, 15.0), count, replace=False)
        if np.diff(np.sort(seats)).min(initial=30) >= 30:
            return seats


def at_level(sound: Floats, db: float = 0) -> Floats:
    """Scale a sound to a level in dB, where 0 dB is a standard deviation of 0.04."""
    return (sound * 0.04 * 10 ** (db / 20) / sound.std()).astype(np.float32)


def _head(kind: str, times: Floats, rng: np.random.Generator) -> float | Floats:
    """Return the head's angle in degrees, which swings slowly, turns every few seconds or is 0."""
    if kind == "swing":
        phase = 2 * np.pi * (times / rng.uniform(20, 60) + rng.random())
        return rng.uniform(3, 30) * np.sin(phase)
    if kind == "glance":
        ticks = times[:: RATE // 100]
        spells = np.searchsorted(np.cumsum(rng.uniform(2, 9, 99)), ticks)
        return np.interp(times, ticks, gaussian_filter1d(rng.uniform(-30, 30, 99)[spells], 25))
    return 0.0


@cache
def _talkers() -> tuple[list[Floats], list[Floats]]:
    voices = [
        sf.read(path, dtype="float32")[0] for path in sorted(data("scenes/talkers").iterdir())
    ]
    return voices[:6], voices[6:]


@cache
def _simulated(number: int) -> Room:
    """Simulate a rectangular room with a reverberation time of 0.2 to 0.6 s.

    The room has two to six microphones, which are 4 to 30 cm apart.
    """
    rng = np.random.default_rng(number)
    pra.random.seed(number)
    size = [rng.uniform(5, 8), rng.uniform(4.5, 6), 3]
    ring = rng.uniform(0.2, 0.6)
    absorption, order = pra.inverse_sabine(ring, size)
    walls = pra.Material(absorption)
    room = pra.ShoeBox(size, RATE, materials=walls, max_order=min(order, 30), use_rand_ism=True)
    centre = np.array([size[0] / 2 + 0.2, 1.9])
    azimuths = np.arange(-90, 91, 15.0)
    distance = rng.uniform(1, 1.7)
    for angle in np.radians(azimuths):
        room.add_source([*(centre + distance * np.array([np.sin(angle), np.cos(angle)])), 1.4])
    microphones = [2, 2, 3, 2, 4, 2, 6][number % 7]
    layout = pra.linear_2D_array if microphones < 4 else pra.circular_2D_array
    spacing = rng.uniform(0.04, 0.3 if microphones == 2 else 0.1)
    places = layout(centre, microphones, 0, spacing)
    room.add_microphone_array(np.vstack([places, np.full(microphones, 1.3)]))
    room.compute_rir()
    taps = round(ring * RATE)
    responses = [[np.pad(each, (0, taps))[:taps] for each in by_seat] for by_seat in room.rir]
    return Room(np.array(responses, np.float32).swapaxes(0, 1), azimuths)
