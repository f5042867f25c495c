"""Score the paper's protocol, its baselines and our default on duos of chorales with solos."""

from collections import defaultdict
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks import mixtures, sides
from benchmarks.harness import Table, on_both_cores
from benchmarks.listeners import Listeners
from neurosep.nmf import kernel

PAPER = {"method": "paper"}
CONDITIONS = {"clean": range(1), "noisy": range(4)}  # the seeds for each condition
# Each row has its settings, whether solos are given, and what replaces the side information.
ROWS = {
    "blind NMF, by the better pairing": (PAPER, False, "blind"),
    "a random side": (PAPER, True, "random"),
    "the protocol": (PAPER, True, None),
    "the protocol with δ = 0": (PAPER | {"delta": 0}, True, None),
    "the protocol with δ = 1e5": (PAPER | {"delta": 1e5}, True, None),
    "the protocol with W free": (PAPER, True, None),
    "the protocol without solos": (PAPER, False, None),
    "our default with solos": ({}, True, None),
    "our default without": ({}, False, None),
}


def protocol() -> Table:
    """Score each of the ROWS by its mean gain in dB, with clean and noisy side information."""
    gains = defaultdict(list)
    for scores in on_both_cores(_score_scene, range(mixtures.count("duo"))):
        for row, condition, gain in scores:
            gains[row, condition].append(gain)
    return [("dB", *CONDITIONS)] + [
        (row, *(f"{np.mean(gains[row, c]):.2f}" for c in CONDITIONS)) for row in ROWS
    ]


def _score_scene(number: int) -> list[tuple[str, str, float]]:
    scene = mixtures.scene("duo", number)
    rng, iterate = np.random.default_rng(number), kernel.iterate

    def free(v, factors, penalty, *args):
        return iterate(v, factors, penalty._replace(held_spectra=0), *args)

    scores = []
    for row, (settings, has_solos, instead) in ROWS.items():
        with patch.object(kernel, "iterate", free if "W free" in row else iterate):
            listeners = Listeners(scene.mix, scene.rate, solos=scene.solos * has_solos, **settings)
            for target, condition in product(range(2), CONDITIONS):
                for seed in CONDITIONS[condition]:
                    side = sides.simulated(scene, target, *sides.CONDITIONS[condition], seed)
                    side = {"blind": None, "random": rng.normal(size=side.shape)}.get(instead, side)
                    stems = listeners.separate(side)[0][: 1 + (side is None)]
                    best = max(scene.gains(stem)[target] for stem in stems)
                    scores.append((row, condition, best))
    return scores
