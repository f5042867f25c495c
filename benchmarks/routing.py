"""Fitting the count and the routing, and scoring them on other talkers, rooms and songs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks import conversations, quality, sides
from benchmarks.conversations import MOVING, PLACINGS, RATE, STILL
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.listeners import Listeners
from benchmarks.mixtures import Scene
from benchmarks.scenes import CEILING_DB
from neurosep.arrays import Floats
from neurosep.dsp import music
from neurosep.fitted import fitted
from neurosep.spatial import counting, suitability
from neurosep.spatial.onsets import Onsets
from neurosep.spatial.unmixing import Probes

FITTED, STILL_TESTED, MOVING_TESTED = 520, 96, 24  # conversations
HARM_DB = -1
SURENESS = "confidence over 0.9", "of those, right"
NOISY = ("babble", "noise")

Cues = dict[str, float]


class Example(NamedTuple):
    kind: str
    sources: int
    music: Cues
    further: list[Cues]  # of a second cluster, a third and so on, to one more than there are
    routing: Cues
    advantage: float  # in dB, of the spatial separator over NMF


def unseen_conversations() -> Table:
    jobs = [(n, STILL) for n in range(STILL_TESTED)] + [(n, MOVING) for n in range(MOVING_TESTED)]
    rows = defaultdict(list)
    for kind, talkers, *found in on_both_cores(_hear_conversation, jobs):
        for name in (f"`{kind}`", f"{talkers} talker(s), still" if kind in STILL else None):
            rows[name].append(found)
    del rows[None]
    table: Table = [("", "scenes", "unmixed", "count right", "mean, dB", "worst, dB", "harmed")]
    table[0] = *table[0], *SURENESS
    for name in sorted(rows):
        unmixed, right, by_scene = zip(*rows[name], strict=True)
        gains, *outcomes = np.concatenate(by_scene).T
        shares = f"{np.mean(unmixed):.0%}", f"{np.mean(right):.0%}"
        table.append((name, len(by_scene), *shares, *spread(gains), *sureness(*outcomes)))
    return table


def unseen_ensembles() -> Table:
    jobs = list(product(sorted(quality.unseen_duos().iterdir())[::2], PLACINGS))
    scores = np.array(on_both_cores(_hear_ensemble, jobs)).reshape(-1, len(PLACINGS), 3)
    table: Table = [("dB", "NMF", "spatial", "`auto`", "the better of the two")]
    for placing, gains in zip(PLACINGS, scores.swapaxes(0, 1), strict=True):
        means = *gains.mean(axis=0), gains[:, :2].max(axis=1).mean()
        table.append((placing, *(f"{mean:.1f}" for mean in means)))
    return table


def fit() -> dict[str, Cues]:
    talk = on_both_cores(_conversation_example, range(FITTED))
    duos = on_both_cores(_ensemble_example, product(sorted(data("duos").iterdir()), PLACINGS))

    def clusters(counts: Sequence[int], in_noise: bool) -> list[tuple[Cues, float]]:
        """Those that are talkers, and those that are not, in scenes with noise or without."""
        return [
            (cues, each.sources >= count)
            for each in talk
            for count, cues in enumerate(each.further, start=2)
            if count in counts and (each.sources >= count or (each.kind in NOISY) == in_noise)
        ]

    is_music = [(each.music, False) for each in talk] + [(each.music, True) for each in duos]
    advantages = [(each.routing, each.advantage) for each in duos]
    examples = {
        "second is no echo": clusters([2], False),
        "second is no noise": clusters([2], True),
        "further is no echo": clusters([3, 4], False),
        "further is no noise": clusters([3, 4], True),
        "music": is_music,
        "spatial advantage": advantages,
    }
    return {name: weights(cues, examples[name]) for name, cues in fitted("routing").items()}


def weights(shipped: Cues, examples: Sequence[tuple[Cues, float]]) -> Cues:
    """Of the same cues: logistic for a yes or no, and otherwise linear."""
    names = [name for name in shipped if name != "constant"]
    cues = np.array([[each[name] for name in names] for each, _ in examples])
    outcomes = np.array([outcome for _, outcome in examples])
    model = LogisticRegression(C=3) if outcomes.dtype == bool else Ridge()
    model.fit((cues - cues.mean(axis=0)) / cues.std(axis=0), outcomes)
    slopes = model.coef_.ravel() / cues.std(axis=0)
    constant = model.intercept_ - slopes @ cues.mean(axis=0)
    return dict(zip(["constant", *names], np.r_[constant, slopes].round(2).tolist(), strict=True))


def _conversation_example(number: int) -> Example:
    scene = conversations.conversation(number, unseen=False)
    probes = Probes(scene.mix, RATE)
    further = []
    if probes.dimensions > 1:
        onsets = Onsets(probes.slow, probes.dimensions)
        most = min(len(scene.images) + 1, counting.MOST_TALKERS)
        clusters = [onsets.clustered(count) for count in range(1, most + 1)]
        of_stretch = counting.stretch_cues(probes)
        further = [of_stretch | counting.cluster_cues(*pair) for pair in pairwise(clusters)]
    heard = music.cues(probes.slow)
    return Example(scene.name, len(scene.images), heard, further, {}, 0.0)


def _ensemble_example(job: tuple[Path, str]) -> Example:
    scene = conversations.ensemble(*job)
    probes = Probes(scene.mix, RATE)
    nmf, spatial = (_gains(scene, _listeners(scene, name)).mean() for name in ("nmf", "spatial"))
    heard = music.cues(probes.slow)
    return Example(scene.name, 2, heard, [], suitability.cues(probes, 1), spatial - nmf)


def _hear_conversation(job: tuple[int, tuple[str, ...]]) -> tuple[str, int, bool, bool, list]:
    scene = conversations.conversation(job[0], unseen=True, kinds=job[1])
    listeners = _listeners(scene, "auto")
    is_unmixed = listeners.separator.name == "spatial"
    is_right = listeners.separator.source_count == len(scene.images)
    return scene.name, len(scene.images), is_unmixed, is_right, cases(scene, listeners)


def _hear_ensemble(job: tuple[Path, str]) -> list[float]:
    scene = conversations.ensemble(*job)
    found = {name: _gains(scene, _listeners(scene, name)).mean() for name in ("nmf", "spatial")}
    return [*found.values(), _gains(scene, _listeners(scene, "auto")).mean()]


def _listeners(scene: Scene, separator: str) -> Listeners:
    return Listeners(scene.mix, RATE, separator=separator)


def _gains(scene: Scene, listeners: Listeners) -> Floats:
    return np.array([gain for gain, _, _ in cases(scene, listeners)])


def cases(scene: Scene, listeners: Listeners) -> list[tuple[float, bool, float]]:
    """Steer by each source's envelope. Return its gain, if it gains most, and the confidence."""
    found = []
    for number, image in enumerate(scene.images):
        stems, summary = listeners.separate(sides.envelope(image, scene.rate))
        gains = scene.gains(stems[0])
        assert summary
        found.append((min(gains[number], CEILING_DB), gains.argmax() == number, summary.confidence))
    return found


def sureness(rights: Floats, confidences: Floats) -> list[str]:
    is_sure = confidences > 0.9
    return [f"{is_sure.mean():.0%}", f"{rights[is_sure].mean():.0%}" if is_sure.any() else ""]


def spread(gains: Floats) -> list[str]:
    return [f"{gains.mean():.1f}", f"{gains.min():.1f}", f"{np.mean(gains < HARM_DB):.0%}"]
