"""Fit the models that count sources and choose a separator, and score them on unseen scenes.

The scenes for scoring have other talkers, rooms and songs than the scenes for fitting.
"""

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

FITTED, STILL_TESTED, MOVING_TESTED = 520, 96, 24  # numbers of conversations
HARM_DB = -1
SURENESS = "confidence over 0.9", "of those, right"
NOISY = ("babble", "noise")

Cues = dict[str, float]


class Example(NamedTuple):
    """An Example holds the cues that were measured in one scene, and the truth about that scene."""

    kind: str
    sources: int
    music: Cues
    further: list[Cues]  # the cues of the second cluster, the third and so on, to one too many
    routing: Cues
    advantage: float  # the spatial separator's gain minus NMF's gain, in dB


def unseen_conversations() -> Table:
    """Score the choice of separator, the count and the gain on conversations of unseen talkers."""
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
    """Compare the automatic choice with each separator, on MIDI duos in each of the PLACINGS."""
    jobs = list(product(sorted(quality.unseen_duos().iterdir())[::2], PLACINGS))
    scores = np.array(on_both_cores(_hear_ensemble, jobs)).reshape(-1, len(PLACINGS), 3)
    table: Table = [("dB", "NMF", "spatial", "`auto`", "the better of the two")]
    for placing, gains in zip(PLACINGS, scores.swapaxes(0, 1), strict=True):
        means = *gains.mean(axis=0), gains[:, :2].max(axis=1).mean()
        table.append((placing, *(f"{mean:.1f}" for mean in means)))
    return table


def fit() -> dict[str, Cues]:
    """Return the weights of each model in routing.json, fitted to conversations and duos."""
    talk = on_both_cores(_conversation_example, range(FITTED))
    duos = on_both_cores(_ensemble_example, product(sorted(data("duos").iterdir()), PLACINGS))

    def clusters(counts: Sequence[int], in_noise: bool) -> list[tuple[Cues, float]]:
        """Return the cues of the clusters with these numbers, and whether each is a talker.

        All the true talkers are included. The false clusters come only from the scenes with noise,
        or only from those without, as `in_noise` says.
        """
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
    """Fit new weights for the cues that `shipped` names, to pairs of cues and an outcome.

    The regression is logistic if the outcomes are true or false, and linear otherwise.
    """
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
    """Steer by each source's true envelope in turn, and return a result for each source.

    A result holds the source's gain in dB, whether no other source gains more, and the confidence.
    """
    found = []
    for number, image in enumerate(scene.images):
        stems, summary = listeners.separate(sides.envelope(image, scene.rate))
        gains = scene.gains(stems[0])
        assert summary
        found.append((min(gains[number], CEILING_DB), gains.argmax() == number, summary.confidence))
    return found


def sureness(rights: Floats, confidences: Floats) -> list[str]:
    """Return table cells for the cases with a confidence over 0.9.

    The first cell is their share of all cases. The second is the share of them that are right.
    """
    is_sure = confidences > 0.9
    return [f"{is_sure.mean():.0%}", f"{rights[is_sure].mean():.0%}" if is_sure.any() else ""]


def spread(gains: Floats) -> list[str]:
    """Return three cells: the mean gain, the worst gain, and the share of cases that are harmed."""
    return [f"{gains.mean():.1f}", f"{gains.min():.1f}", f"{np.mean(gains < HARM_DB):.0%}"]
