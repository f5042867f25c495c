"""How many talkers a stretch holds.

Its onsets are clustered for one talker, for two, and so on. A further cluster is a talker if it
predicts cells that were held out, and speaks at times of its own. An echo or a crowd does one of
those at most. Logistic models weigh these cues, with the weights that `benchmarks.routing` fits.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from neurosep.arrays import Floats, weighed
from neurosep.dsp import music
from neurosep.spatial.onsets import Clusters, Onsets
from neurosep.spatial.unmixing import PROBE_RATE, Probes

MOST_TALKERS = 4
# The log-odds that a cluster is no echo or blend of the others, and that it is no noise or crowd.
SECOND_NO_ECHO = {"constant": 7.55, "unison": -10.88, "held-out gain": 0.5}
SECOND_NO_NOISE = {
    "constant": -1.62,
    "dynamics": 2.34,
    "share": 0.73,
    "pair's dynamics": 3.55,
    "pair's share": 1.62,
}
FURTHER_NO_ECHO = {
    "constant": 23.38,
    "held-out gain": 1.04,
    "unison": -7.59,
    "share": 1.57,
    "clusters": -2.46,
    "pair's overlap": 5.88,
    "pair's share": 2.12,
}
FURTHER_NO_NOISE = {
    "constant": 7.87,
    "held-out gain": 2.38,
    "share": 3.71,
    "lead": 8.3,
    "floor": -1.99,
    "seconds": -1.67,
    "pair's overlap": 5.94,
}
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
        clusters.append(onsets.clustered(fewer + 1))
        found = of_stretch | cluster_cues(clusters[-2], clusters[-1])
        tests = (
            [SECOND_NO_ECHO, SECOND_NO_NOISE] if fewer == 1 else [FURTHER_NO_ECHO, FURTHER_NO_NOISE]
        )
        one_more = sum(log_expit(weighed(found, weights)) for weights in tests)
        log_probabilities[fewer - 1] = at_least + np.log(1e-9 - np.expm1(one_more))
        at_least += one_more
    log_probabilities[len(clusters) - 1] = at_least
    return Count(log_probabilities, clusters)


def cluster_cues(fewer: Clusters, more: Clusters) -> dict[str, float]:
    return {
        "clusters": len(more.directions),
        "held-out gain": np.log(max(more.held_out - fewer.held_out, 0) + 0.02),
        "unison": more.unison,
        "share": np.log(more.share + 0.01),
        "lead": more.lead,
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
