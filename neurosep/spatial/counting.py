"""How many talkers a stretch holds.

Its onsets are clustered for one talker, for two, and so on. A further cluster is a talker if it
predicts cells that were held out, and speaks at times of its own. An echo or a crowd does one of
those at most. Logistic models weigh these cues, with the weights in `fitted/routing.json`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from neurosep.arrays import Floats, weighed
from neurosep.dsp import music
from neurosep.fitted import fitted
from neurosep.spatial import directions, panning
from neurosep.spatial.onsets import Clusters, Onsets
from neurosep.spatial.unmixing import PROBE_RATE, Probes

MOST_TALKERS = 4  # more cannot be told apart by their onsets
# The log-odds that a cluster is no echo or blend of the others, and that it is no noise or crowd.
_TESTS = fitted("routing")
# To cut one of two talkers up loses far more than to miss a third, and two is the usual number.
_AGAINST_FURTHER = 1.5  # in log-odds
_ONLY_TWO = 0.22  # an overlap that an unmixing into two hardly ever reaches if there are more
_DRY_LEAK = 0.05  # panned sources that leak more than this are wide, or have echoes
_BY_CHANCE = 0.03  # of their power, two panned talkers share less than this
_UNLIKELY = -3.0  # the log-probability past which no more talkers are tried


class Count(NamedTuple):
    log_probabilities: Floats  # (MOST_TALKERS,), from one talker up
    clusters: list[Clusters]  # for as many of those as were tried


def count(probes: Probes) -> Count:
    """The stretch must have two independent channels, or more."""
    onsets = Onsets(probes.slow, probes.dimensions)
    of_stretch = stretch_cues(probes)
    clusters = [onsets.clustered(1)]
    log_probabilities = np.full(MOST_TALKERS, -np.inf)
    at_least = 0.0  # the log-probability that there are as many talkers as clusters, or more
    while len(clusters) < MOST_TALKERS and at_least > _UNLIKELY:
        fewer = len(clusters)
        if fewer == 2 and _are_all(clusters[-1], probes):
            break
        clusters.append(onsets.clustered(fewer + 1))
        log_odds = _of_one_more(of_stretch | cluster_cues(clusters[-2], clusters[-1]))
        log_probabilities[fewer - 1] = at_least + log_expit(-log_odds)
        at_least += log_expit(log_odds)
    log_probabilities[len(clusters) - 1] = at_least
    return Count(log_probabilities, clusters)


def left_open(log_probabilities: Floats, clusters: list[Clusters], probes: Probes) -> list[int]:
    """Return the counts that a side may still prefer. A soft talker is easily missed."""
    best = int(log_probabilities.argmax()) + 1
    if best == 2 and _are_all(clusters[1], probes):
        return []
    # In a crowded scene, a spare cluster takes up noise and echoes, and leaves the talkers cleaner.
    return list(range(max(2, best - 1), MOST_TALKERS + 2))


def cluster_cues(fewer: Clusters, more: Clusters) -> dict[str, float]:
    apart = directions.distances(more.directions, more.directions)
    nearest = apart[np.triu_indices_from(apart, 1)].min()
    return {
        "clusters": len(more.directions),
        "held-out gain": np.log(max(more.held_out - fewer.held_out, 0) + 0.02),
        "unison": more.unison,
        "share": np.log(more.share + 0.01),
        "lead": more.lead,
        "gap": np.log(min(nearest, 2) + 0.03),  # a blend of talkers may seem to be anywhere
        "dynamics": more.dynamics,
    }


def stretch_cues(probes: Probes) -> dict[str, float]:
    """The pair are the outputs of an unmixing into two."""
    pair = probes.pair(threads=1)
    return {
        "seconds": np.log(len(probes.slow) / PROBE_RATE),
        "floor": music.floor(probes.slow),
        "pair's overlap": np.log(pair.overlap + 0.01),
        "pair's share": np.log(pair.share + 0.001),
        "pair's dynamics": pair.dynamics,
    }


def _are_all(two: Clusters, probes: Probes) -> bool:
    """Whether an unmixing into two leaves no room for a third."""
    if probes.pair(threads=1).overlap < _ONLY_TWO:
        return True
    if probes.dimensions > 2 or any(direction.has_delay for direction in two.directions):
        return False
    unpanned = panning.unpanned(probes.slow, 2)
    return panning.leak(unpanned) < _DRY_LEAK and panning.shared(unpanned) < _BY_CHANCE


def _of_one_more(cues: dict[str, float]) -> float:
    """The log-odds that the last cluster is a talker. It must pass both tests."""
    is_second = cues["clusters"] == 2
    which = "second" if is_second else "further"
    tests = _TESTS[f"{which} is no echo"], _TESTS[f"{which} is no noise"]
    probability = np.prod([expit(weighed(cues, weights)) for weights in tests])
    log_odds = float(logit(np.clip(probability, 1e-9, 1 - 1e-9)))
    return log_odds if is_second else log_odds - _AGAINST_FURTHER
