"""Talkers, ensembles and given stems, with simulated sides, on the research scorer's scenes."""

from collections.abc import Sequence
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Table, on_both_cores, research, scorer
from benchmarks.listeners import Listeners
from neurosep.arrays import Floats

KINDS = ["dichotic", "anechoic", "room", "hall", "babble", "three", "array", "mono"]
SEEDS = range(4)
CEILING_DB = 30  # past this, nothing more is heard
TRUE, TYPICAL = 1.0, 0.2  # a side's correlation with the target's envelope


class Case(NamedTuple):
    scene: int
    correlation: float
    gain: float  # dB
    right: bool  # no other source gains more
    confidence: float
    significant: bool


def talkers() -> Table:
    rows = []
    for kind in KINDS:
        cases = score(kind, [TRUE, TYPICAL])
        unseen = [case for case in cases if case.scene >= 3]
        rows.append((f"`{kind}`", *_gains(cases), _gains(unseen)[0], *_choices(cases, TYPICAL)))
    return [("scene", "true, dB", "envelope, dB", "true, talkers 7–12", *_CHOICES), *rows]


def stems() -> Table:
    found = {kind: score(kind, [TRUE, TYPICAL], give="stems") for kind in ("mono", "quartet")}
    return [("scene", "true, dB", "envelope, dB", *_CHOICES)] + [
        (f"`{kind}`", *_gains(cases), *_choices(cases, TYPICAL)) for kind, cases in found.items()
    ]


def ensembles() -> Table:
    table: Table = [("true / envelope, dB", "no solos", "one solo", "all solos")]
    for kind in ("duo", "trio", "quartet"):
        found = (score(kind, [TRUE, TYPICAL], give) for give in (None, "one solo", "solos"))
        table.append((f"`{kind}`", *(" / ".join(_gains(cases)) for cases in found)))
    return table


def calibration() -> Table:
    strengths = [0, 0.05, 0.1, TYPICAL, 0.3, 0.4]
    found = {kind: score(kind, strengths, seeds=range(8)) for kind in ("room", "three", "mono")}
    table: Table = [("confidence / right", *(f"`{kind}`" for kind in found))]
    for r in strengths:
        cells = (_claim([c for c in cases if c.correlation == r]) for cases in found.values())
        table.append((f"decoder at r = {r}", *cells))
    for low, high in [(0, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1)]:
        cells = (
            _claim([c for c in cases if low < c.confidence <= high]) for cases in found.values()
        )
        table.append((f"all, where confidence is {low} to {high}", *cells))
    return table


def score(
    kind: str, correlations: Sequence[float], give: str | None = None, seeds: range = SEEDS
) -> list[Case]:
    count = sum(1 for _ in scorer("score_scenes").scenes(research("data/scenes"), kind))
    work = partial(_score_scene, kind, correlations, give, seeds)
    return [case for cases in on_both_cores(work, range(count)) for case in cases]


_CHOICES = ("envelope: right", "confidence", "p < 0.05")


def _gains(cases: list[Case]) -> list[str]:
    by_side = ([c.gain for c in cases if c.correlation == r] for r in (TRUE, TYPICAL))
    return [f"{np.minimum(gains, CEILING_DB).mean():.1f}" for gains in by_side]


def _choices(cases: list[Case], correlation: float) -> list[str]:
    chosen = [(c.right, c.confidence, c.significant) for c in cases if c.correlation == correlation]
    return [f"{mean:.0%}" for mean in np.mean(chosen, axis=0)]


def _claim(cases: list[Case]) -> str:
    confidence, right = np.mean([(case.confidence, case.right) for case in cases], axis=0)
    return f"{confidence:.2f} / {right:.2f}"


def _score_scene(
    kind: str, correlations: Sequence[float], give: str | None, seeds: range, number: int
) -> list[Case]:
    scoring = scorer("score_scenes")
    scene = next(islice(scoring.scenes(research("data/scenes"), kind), number, None))
    mix = scene.mix
    given = [(stem, 8000) for stem in scoring.foreign_stems(scene)] if give == "stems" else []
    solos = {"solos": scene.solos, "one solo": scene.solos[:1]}.get(give or "", [])
    listeners = Listeners(mix, scene.rate, given, solos, sources=len(scene.sources))
    before = [scoring.si_sdr(source, mix) for source in scene.sources]
    cases = []
    for target, correlation in product(range(len(scene.sources)), correlations):
        for side in _sides(scene, target, correlation, seeds):
            (estimate, _), found = listeners.separate(side)
            gains = np.subtract([scoring.si_sdr(x, estimate) for x in scene.sources], before)
            choice = gains.argmax() == target, found.confidence, found.p_value < 0.05
            cases.append(Case(number, correlation, gains[target], *choice))
    return cases


def _sides(scene: Any, target: int, correlation: float, seeds: range) -> list[Floats]:
    simulation, source = scorer("score_separation"), scene.sources[target]
    if correlation == TRUE:
        return [simulation.activations(source, scene.rate, 1)]
    case = simulation.Case(f"{scene.name}/{target}", scene.rate, source, scene.mix - source)
    with patch.dict(simulation.SIMULATED, envelope=(1, correlation)):
        return [simulation.side_information(case, "envelope", seed) for seed in seeds]
