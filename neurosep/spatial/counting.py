"""Count the talkers in a stretch of audio.

The onsets are clustered for one talker, for two, and so on. A further cluster counts as a talker if
it predicts held-out cells, and also speaks at times of its own. An echo or a crowd passes at most
one of those tests. Logistic models weigh the cues, with the weights in `fitted/routing.json`.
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

MOST_TALKERS = 4  # More talkers than this cannot be told apart by their onsets.
# These models give the log-odds that a cluster is not an echo or a blend of the others, and the
# log-odds that it is not noise or a crowd.
_TESTS = fitted("routing")
# Splitting one of two talkers does far more harm than missing a third, and two talkers are the
# usual case. A third or a fourth talker therefore needs extra evidence.
_AGAINST_FURTHER = 1.5  # in log-odds
# With more than two talkers, an unmixing into two hardly ever has an overlap below this.
_ONLY_TWO = 0.22
_DRY_LEAK = 0.05  # Panned sources that leak more than this are wide, or have echoes.
_BY_CHANCE = 0.03  # Two panned talkers have less than this share of their power in common.
_UNLIKELY = -3.0  # No more talkers are tried once their log-probability falls below this.


class Count(NamedTuple):
    """A Count holds the probability of each number of talkers, and the clusterings behind it."""

    log_probabilities: Floats  # (MOST_TALKERS,): for one talker, for two, and so on
    clusters: list[Clusters]  # one for each number of talkers that was tried


def count(probes: Probes) -> Count:
    """Estimate the number of talkers in a stretch that has at least two independent channels."""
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
    """Return the numbers of talkers that the side information may still choose between.

    A soft talker is easily missed when only the audio is used.
    """
    best = int(log_probabilities.argmax()) + 1
    if best == 2 and _are_all(clusters[1], probes):
        return []
    # In a crowded scene, a spare cluster absorbs noise and echoes, and leaves the talkers cleaner.
    return list(range(max(2, best - 1), MOST_TALKERS + 2))


def cluster_cues(fewer: Clusters, more: Clusters) -> dict[str, float]:
    """Return the named cues for whether the extra cluster in `more` is a real talker."""
    apart = directions.distances(more.directions, more.directions)
    nearest = apart[np.triu_indices_from(apart, 1)].min()
    return {
        "clusters": len(more.directions),
        "held-out gain": np.log(max(more.held_out - fewer.held_out, 0) + 0.02),
        "unison": more.unison,
        "share": np.log(more.share + 0.01),
        "lead": more.lead,
        # A blend of talkers can seem to come from anywhere, so the distance is capped.
        "gap": np.log(min(nearest, 2) + 0.03),
        "dynamics": more.dynamics,
    }


def stretch_cues(probes: Probes) -> dict[str, float]:
    """Return the named cues that describe the whole stretch.

    In their names, the "pair" means the outputs of an unmixing into two sources.
    """
    pair = probes.pair(threads=1)
    return {
        "seconds": np.log(len(probes.slow) / PROBE_RATE),
        "floor": music.floor(probes.slow),
        "pair's overlap": np.log(pair.overlap + 0.01),
        "pair's share": np.log(pair.share + 0.001),
        "pair's dynamics": pair.dynamics,
    }


def _are_all(two: Clusters, probes: Probes) -> bool:
    """Say whether two sources explain the stretch so well that there is no room for a third."""
    if probes.pair(threads=1).overlap < _ONLY_TWO:
        return True
    if probes.dimensions > 2 or any(direction.has_delay for direction in two.directions):
        return False
    unpanned = panning.unpanned(probes.slow, 2)
    return panning.leak(unpanned) < _DRY_LEAK and panning.shared(unpanned) < _BY_CHANCE


def _of_one_more(cues: dict[str, float]) -> float:
    """Return the log-odds that the last cluster is a talker, which must pass both tests."""
    is_second = cues["clusters"] == 2
    which = "second" if is_second else "further"
    tests = _TESTS[f"{which} is no echo"], _TESTS[f"{which} is no noise"]
    probability = np.prod([expit(weighed(cues, weights)) for weights in tests])
    log_odds = float(logit(np.clip(probability, 1e-9, 1 - 1e-9)))
    return log_odds if is_second else log_odds - _AGAINST_FURTHER
