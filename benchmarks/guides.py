"""Steer the duos by a simulated guide track.

The guide is a late, filtered and noisy copy of one part, with some bleed from the other part.
"""

from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks import mixtures, sides
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.listeners import Listeners, stream
from neurosep.arrays import Floats
from neurosep.pipelines.sides import from_audio

_BLEED_DB, _NOISE_DB, _MOST_DELAY_SECONDS = -10, -20, 1.0
_WAYS = (
    "the guide's envelope alone",
    "its activations, with `--contrastive-iterations 0`",
    "its activations, with contrastive NMF",
    "and its own mask too, which is the default",
)


def on_the_duos() -> Table:
    """Score each way of using a guide track, on both parts of every duo."""
    gains = np.vstack(on_both_cores(_gains, sorted(data("duos").iterdir())))
    return [("steered by", "mean, dB", "worst, dB")] + [
        (way, f"{own.mean():.1f}", f"{own.min():.1f}")
        for way, own in zip(_WAYS, gains.T, strict=True)
    ]


def guide_for(part: Floats, other: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Return a mono guide, as a small microphone in a dry room would hear these mono sounds."""
    guide = part + 10 ** (_BLEED_DB / 20) * other * part.std() / other.std()
    edges = rng.uniform(50, 200), rng.uniform(2000, 7000)
    guide = signal.sosfilt(signal.butter(2, edges, "bandpass", fs=rate, output="sos"), guide)
    room = rng.standard_normal(rate // 5) * np.logspace(0, -3, rate // 5)
    guide = guide + 0.3 * signal.oaconvolve(guide, room / np.linalg.norm(room))[: len(guide)]
    guide = np.pad(guide, (round(rng.uniform(0, _MOST_DELAY_SECONDS) * rate), 0))
    return guide + 10 ** (_NOISE_DB / 20) * guide.std() * rng.standard_normal(len(guide))


def _gains(folder: Path) -> Floats:
    """Return the gain in dB for each part of a duo and each of _WAYS, with shape (parts, ways)."""
    duo, rng = mixtures.duo(folder), np.random.default_rng(list(folder.name.encode()))
    usual, plain = (
        Listeners(duo.mix, duo.rate),
        Listeners(duo.mix, duo.rate, contrastive_iterations=0),
    )
    gains = []
    for number, (part, other) in enumerate(
        [duo.images.mean(axis=2), duo.images.mean(axis=2)[::-1]]
    ):
        guide = guide_for(part, other, duo.rate, rng)
        side = from_audio(stream(guide, duo.rate), stream(duo.mix, duo.rate), None, 0).side
        rows = side._replace(shares=None)
        envelope = sides.envelope(guide[-len(part) :, None], duo.rate)
        ways = (usual, envelope), (plain, rows), (usual, rows), (usual, side)
        gains.append([duo.gains(each.separate(x)[0][0])[number] for each, x in ways])
    return np.array(gains)
