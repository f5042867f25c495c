"""Learn the weights of the prior that groups NMF components, and cross-validate them by song."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks import mixtures, quality
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.listeners import Listeners
from neurosep.arrays import Floats, centred, unit_rows
from neurosep.nmf import affinity
from neurosep.nmf.updates import energies

CONDITIONS = [*quality.STEERED, "blind"]
LEADING_EIGENVALUE = 4.5  # The weights are scaled so that the couplings have this on average.
RIDGE, SHARPNESS = 1.0, 3.0


class Example(NamedTuple):
    """An Example holds the cues between one NMF fit's K components, and their true grouping."""

    song: str
    cues: Floats  # (cues, K, K)
    truth: Floats  # (K,): a unit vector, positive for one source's components


def fit() -> dict[str, float]:
    """Return the weight of each cue, learnt from all the duos."""
    examples = on_both_cores(_examples, sorted(data("duos").glob("*/")))
    weights = _learn([example for each in examples for example in each])
    return dict(zip(affinity.WEIGHTS, weights.round(3).tolist(), strict=True))


def songs_left_out() -> Table:
    """Score each song's duos with weights that were learnt from the other songs."""
    duos = sorted(data("duos").glob("*/"))
    examples = on_both_cores(_examples, duos)
    everything = [example for each in examples for example in each]
    songs = [each[0].song for each in examples]
    weights = {s: _learn([e for e in everything if e.song != s]) for s in set(songs)}
    gains = defaultdict(list)
    jobs = [(duo, weights[song]) for duo, song in zip(duos, songs, strict=True)]
    for scores in on_both_cores(_score, jobs):
        for condition, gain, _ in scores:
            gains[condition].append(gain)
    return [("", *CONDITIONS), ("dB", *(f"{np.mean(gains[c]):.2f}" for c in CONDITIONS))]


def _examples(folder: Path) -> list[Example]:
    scene = mixtures.duo(folder)
    listeners = Listeners(scene.mix, scene.rate, separator="nmf")
    ((fits, _),) = listeners.proposal.fits
    analysis = listeners.separator.analysis(scene.rate)
    target, other = (analysis.levels(x, analysis.hop_length) for x in scene.images)
    mask = target / (target + other + 1e-20)
    examples = []
    for fit in fits:
        w, h = analysis.shapes(fit.w) ** 2, fit.h**2
        shares = np.sum(w.T @ mask * h, axis=1) / (w.sum(axis=0) * h.sum(axis=1))
        truth = unit_rows(centred((2 * shares - 1) * np.sqrt(energies(fit).sum(axis=1))))
        found = affinity.cues(fit, analysis)
        # A mono mixture lacks some of the cues.
        cues = [found.get(name, 0 * found["timbre"]) for name in affinity.WEIGHTS]
        examples.append(Example(scene.song, np.array(cues) * 32 / len(h), truth))
    return examples


def _learn(examples: list[Example]) -> Floats:
    """Return weights that align the couplings' leading eigenvectors with the true groups."""
    names = np.array(list(affinity.WEIGHTS))
    scales = np.where(names == "pan", 4, 1)  # Pan is the only cue that is not standardised.
    songs = [example.song for example in examples]
    shares = [1 / songs.count(song) for song in songs]

    def loss(u: Floats) -> float:
        couplings = (np.linalg.eigh(np.tensordot(u * scales, e.cues, 1)) for e in examples)
        agreement = [
            softmax(SHARPNESS * values) @ (e.truth @ vectors) ** 2
            for (values, vectors), e in zip(couplings, examples, strict=True)
        ]
        return RIDGE * u @ u - np.average(agreement, weights=shares)

    weights = scales * minimize(loss, 0.1 * (names == "timbre"), options={"maxiter": 15}).x
    leading = [np.linalg.eigvalsh(np.tensordot(weights, e.cues, 1))[-1] for e in examples]
    return weights * LEADING_EIGENVALUE / np.mean(leading)


def _score(job: tuple[Path, Floats]) -> list[tuple[str, float, float]]:
    folder, weights = job
    with patch.dict(affinity.WEIGHTS, zip(affinity.WEIGHTS, weights, strict=True)):
        return quality.score_duo("default", CONDITIONS, quality.SEEDS, folder)
