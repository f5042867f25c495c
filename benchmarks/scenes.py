"""Score the separation of talkers, ensembles and given stems, with simulated side information."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import soxr

from benchmarks import mixtures, sides
from benchmarks.harness import Table, on_both_cores
from benchmarks.listeners import Listeners

SEEDS = range(8)
CEILING_DB = 30  # Gains are capped here, because a listener would hear no further improvement.
TRUE, TYPICAL = 1.0, sides.TYPICAL  # the side information's correlation with the true envelope
_DRIFTS_PPM = (0, 1, 5, 20, 50)


class Case(NamedTuple):
    """A Case holds the outcome of steering towards one source with one draw of side information."""

    scene: int
    correlation: float
    gain: float  # dB
    right: bool  # whether no other source gains more
    confidence: float
    significant: bool


def talkers() -> Table:
    """Score each kind of scene of talkers, steered by true and by typically decoded envelopes."""
    rows = []
    for kind in mixtures.SETTINGS:
        cases = score(kind, [TRUE, TYPICAL])
        unseen = [case for case in cases if case.scene >= mixtures.TUNED_SCENES]
        rows.append((f"`{kind}`", *_gains(cases), _gains(unseen)[0], *_choices(cases, TYPICAL)))
    return [("scene", "true, dB", "envelope, dB", "true, talkers 7–12", *_CHOICES), *rows]


def stems() -> Table:
    """Score the separations for which stems are given, as another separator might supply them."""
    found = {kind: score(kind, [TRUE, TYPICAL], give="stems") for kind in ("mono", "quartet")}
    return [("scene", "true, dB", "envelope, dB", *_CHOICES)] + [
        (f"`{kind}`", *_gains(cases), *_choices(cases, TYPICAL)) for kind, cases in found.items()
    ]


def ensembles() -> Table:
    """Score duos, trios and quartets with no solos, with one solo and with all the solos."""
    table: Table = [("true / envelope, dB", "no solos", "one solo", "all solos")]
    for kind in ("duo", "trio", "quartet"):
        found = (score(kind, [TRUE, TYPICAL], give) for give in (None, "one solo", "solos"))
        table.append((f"`{kind}`", *(" / ".join(_gains(cases)) for cases in found)))
    return table


def drifting_clocks() -> Table:
    """Score the `room` scenes when the second microphone's clock runs faster than the first's."""
    jobs = list(product(_DRIFTS_PPM, range(mixtures.count("room"))))
    gains = np.reshape(on_both_cores(_score_drift, jobs), (len(_DRIFTS_PPM), -1))
    means = np.minimum(gains, CEILING_DB).mean(axis=1)
    return [("drift, ppm", *_DRIFTS_PPM), ("gain, dB", *(f"{mean:.1f}" for mean in means))]


def score(kind: str, correlations: Sequence[float], give: str | None = None) -> list[Case]:
    """Return the cases of every scene of one kind, with side information at these correlations.

    `give` says what else the separator gets. It is "stems", "solos", "one solo" or None.
    """
    work = partial(_score_scene, kind, correlations, give)
    return [case for cases in on_both_cores(work, range(mixtures.count(kind))) for case in cases]


_CHOICES = ("envelope: right", "confidence", "p < 0.05")


def _gains(cases: list[Case]) -> list[str]:
    by_side = ([c.gain for c in cases if c.correlation == r] for r in (TRUE, TYPICAL))
    return [f"{np.minimum(gains, CEILING_DB).mean():.1f}" for gains in by_side]


def _choices(cases: list[Case], correlation: float) -> list[str]:
    chosen = [(c.right, c.confidence, c.significant) for c in cases if c.correlation == correlation]
    return [f"{mean:.0%}" for mean in np.mean(chosen, axis=0)]


def _score_drift(job: tuple[int, int]) -> list[float]:
    ppm, number = job
    scene = mixtures.scene("room", number)
    images = scene.images.copy()
    for image in images:
        stretched = soxr.resample(image[:, 1], 1e6, 1e6 + ppm, "VHQ")
        image[:, 1] = stretched[: len(image)]
    scene = scene._replace(images=images, mix=images.sum(axis=0))
    listeners = Listeners(scene.mix, scene.rate, sources=len(images))
    targets = (listeners.separate(sides.envelope(image, scene.rate))[0][0] for image in images)
    return [scene.gains(target)[source] for source, target in enumerate(targets)]


def _score_scene(
    kind: str, correlations: Sequence[float], give: str | None, number: int
) -> list[Case]:
    scene = mixtures.scene(kind, number)
    sources = len(scene.images)
    stems = mixtures.masked_stems(scene) if give == "stems" else []
    solos = {"solos": scene.solos, "one solo": scene.solos[:1]}.get(give or "", [])
    given = [(stem, mixtures.STEM_RATE) for stem in stems]
    listeners = Listeners(scene.mix, scene.rate, given, solos, sources=sources)
    cases = []
    for target, correlation in product(range(sources), correlations):
        for seed in SEEDS[:1] if correlation == TRUE else SEEDS:
            side = sides.simulated(scene, target, 1, correlation, seed)
            (estimate, _), found = listeners.separate(side)
            gains = scene.gains(estimate)
            choice = gains.argmax() == target, found.confidence, found.p_value < 0.05
            cases.append(Case(number, correlation, gains[target], *choice))
    return cases
