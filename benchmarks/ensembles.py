"""Score ensembles whose instruments are unequal, close together, reverberant or in one place.

This module also fits the model that lowers the confidence when none of the candidates may be the
attended source.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import soundfile as sf
import soxr
from scipy.signal import oaconvolve

from benchmarks import conversations, routing, sides
from benchmarks.conversations import at_level
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.listeners import Listeners, stems_of
from benchmarks.mixtures import Scene
from benchmarks.routing import Cues
from neurosep.arrays import Floats, standardised
from neurosep.features.envelope import COMPRESSION
from neurosep.fitted import fitted

RATE, SECONDS = 22_050, 18
MIXES = ("unequal levels", "close pans", "reverberation", "two in one place", "mono")
_GROUPS = {
    "chorales": ["scenes/quartets/bach02", "scenes/quartets/bach04"],
    "bands": ["duos/nz?", "duos/funk?"],
}
_DRAWS = 2  # Each group and mix is drawn once with three instruments, and once with four.
_FOUND_DB = 4  # A target that still holds two instruments of three gains 3 dB.


def as_mixed() -> Table:
    """Score each kind of mix, with each instrument's true envelope as the side information."""
    groups = [(kind, group) for kind, own in _GROUPS.items() for group in own]
    jobs = list(product(MIXES, groups, range(_DRAWS)))
    rows = defaultdict(list)
    for (mix, (kind, _), _), cases in zip(jobs, on_both_cores(_hear, jobs), strict=True):
        for name in (mix, f"all {kind}", "all"):
            rows[name] += cases
    table: Table = [("", "cases", "mean, dB", "worst, dB", "harmed", *routing.SURENESS)]
    for name in (*MIXES, *(f"all {kind}" for kind in _GROUPS), "all"):
        gains, rights, confidences = np.transpose(rows[name])
        sure = routing.sureness(rights, confidences)
        table.append((name, len(gains), *routing.spread(gains), *sure))
    return table


def scene(mix: str, group: str, draw: int) -> Scene:
    """Pan three or four stems of one piece, in the way that `mix` names.

    The stems' levels are up to 6 dB apart, or up to 12 dB apart for "unequal levels".
    """
    rng = np.random.default_rng(zlib.crc32(f"{mix} {group} {draw}".encode()))
    paths = rng.permutation(sorted(data("").glob(f"{group}/*.flac")))[: 3 + draw % 2]
    dry = [
        soxr.resample(x.mean(axis=1), rate, RATE)
        for x, rate in (sf.read(p, always_2d=True) for p in paths)
    ]
    samples = min(SECONDS * RATE, *map(len, dry))
    widest, nearest = (14, 5) if mix == "close pans" else (45, 15)
    pans = np.zeros(len(dry))
    while np.diff(np.sort(pans)).min() < nearest:
        pans = 45 + rng.uniform(-widest, widest, len(dry))
    if mix == "two in one place":
        pans[1] = pans[0]
    decay = 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.6, 1.5))
    hall, wet_db = rng.standard_normal((RATE, 2)) * decay[:, None], -rng.uniform(8, 20)
    images = []
    for stem, pan in zip(dry, np.radians(pans), strict=True):
        db = -rng.uniform(0, 12 if mix == "unequal levels" else 6)
        gains = [1.0] if mix == "mono" else [np.cos(pan), np.sin(pan)]
        images.append(at_level(np.outer(stem[:samples], gains), db))
        if mix == "reverberation":
            images[-1] += at_level(oaconvolve(stem[:, None], hall, axes=0)[:samples], db + wet_db)
    return Scene(mix, RATE, np.array(images), np.sum(images, axis=0))


def _hear(job: tuple[str, tuple[str, str], int]) -> list[tuple[float, bool, float]]:
    mix, (_, group), draw = job
    heard = scene(mix, group, draw)
    return routing.cases(heard, Listeners(heard.mix, RATE))


def fit() -> dict[str, Cues]:
    """Fit the confidence model to duos, to talkers 1 to 6, and to chorales that are not scored."""
    chorales = product(MIXES[2:], ["scenes/quartets/bach01", "scenes/quartets/bach03"], range(2))
    duos = product(sorted(data("duos").iterdir())[::2], ["in a room"])
    jobs = [*chorales, *duos, *((number,) for number in range(48))]
    examples = [each for found in on_both_cores(_examples, jobs) for each in found]
    return {name: routing.weights(cues, examples) for name, cues in fitted("confidence").items()}


def _examples(job: tuple) -> list[tuple[Cues, bool]]:
    if len(job) == 1:
        heard = conversations.conversation(job[0], unseen=False)
    else:
        heard = conversations.ensemble(*job) if len(job) == 2 else scene(*job)
    return list(_outcomes(heard)) if len(heard.images) > 1 else []


def _outcomes(heard: Scene) -> Iterator[tuple[Cues, bool]]:
    """Yield the confidence model's cues for each source, and whether that source was found.

    Each source steers three times: by its true envelope, by that envelope plus noise that is up to
    equally strong, and by a noisy envelope that follows the other sources too, as EEG does.
    """
    listeners, rng = Listeners(heard.mix, heard.rate), np.random.default_rng(0)
    for number, image in enumerate(heard.images):
        true, rest = (sides.envelope(x, heard.rate) for x in (image, heard.mix - image))
        noise: Floats = np.roll(true[:, ::-1], true.shape[1] // 3)
        parts = standardised(np.vstack([true, rest, noise]) ** COMPRESSION)
        leaking = np.array([[1, rng.uniform(0.1, 0.5), rng.uniform(0.5, 1.5)]]) @ parts
        for side in (true, true + noise * rng.uniform(0.3, 1), leaking):
            weighed = listeners.settle(side)
            attention = weighed[0].attention
            assert attention
            # The model that we are fitting moves the target towards the mixture, so we render the
            # stems without it.
            stems, found = stems_of(
                [weighed[0]._replace(attention=attention._replace(agreement=None))]
            )
            if (
                attention.agreement
                and not attention.agreement.favours_the_mixture
                and found
                and not found.caveat
            ):
                gains = heard.gains(stems[0])
                is_found = gains.argmax() == number and gains[number] > _FOUND_DB
                yield attention.agreement.cues, bool(is_found)
