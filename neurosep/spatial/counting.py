"""How many talkers a stretch holds.

Its onsets are clustered for one talker, for two, and so on. A further cluster is a talker if it
predicts cells that were held out, and speaks at times of its own. An echo or a crowd does one of
those at most. A logistic model weighs these cues, with the weights that `benchmarks.routing` fits.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from neurosep.arrays import Floats
from neurosep.dsp import music
from neurosep.spatial.onsets import Clusters, Onsets
from neurosep.spatial.unmixing import CLEAN_OVERLAP, PROBE_RATE, Probes

MOST_TALKERS = 4
# Of each cue in the log-odds of a second talker, and of any further one.
WEIGHTS = {
    "constant": (-8.91, 10.52),
    "held-out gain": (-0.48, 1.70),
    "unison": (-7.76, -3.21),
    "share": (0.79, 2.36),
    "lead": (11.97, 8.13),
    "floor": (-1.60, -0.12),
    "seconds": (-0.65, -1.43),
    "pair's overlap": (-1.82, 4.33),
    "pair is clean": (9.58, -0.55),
    "pair's share": (1.74, 1.24),
}
_UNLIKELY = -3.0  # the log-probability past which no more talkers are tried


class Count(NamedTuple):
    log_probabilities: Floats  # (MOST_TALKERS,), from one talker up
    clusters: list[Clusters]  # for as many of those as were tried


def count(probes: Probes, threads: int) -> Count:
    """The stretch must have two independent channels, or more."""
    onsets = Onsets(probes.slow, probes.dimensions)
    clusters = [onsets.clustered(1)]
    shared = stretch_cues(probes, threads)
    log_probabilities = np.full(MOST_TALKERS, -np.inf)
    at_least = 0.0  # the log-probability that there are as many talkers as clusters, or more
    while len(clusters) < MOST_TALKERS and at_least > _UNLIKELY:
        fewer = len(clusters)
        clusters.append(onsets.clustered(fewer + 1))
        found = shared | cluster_cues(*clusters[-2:])
        log_odds = sum(WEIGHTS[name][fewer > 1] * cue for name, cue in found.items())
        log_probabilities[fewer - 1] = at_least + log_expit(-log_odds)
        at_least += log_expit(log_odds)
    log_probabilities[len(clusters) - 1] = at_least
    return Count(log_probabilities, clusters)


def cluster_cues(fewer: Clusters, more: Clusters) -> dict[str, float]:
    return {
        "held-out gain": np.log(max(more.held_out - fewer.held_out, 0) + 0.02),
        "unison": more.unison,
        "share": np.log(more.share + 0.01),
        "lead": more.lead,
    }


def stretch_cues(probes: Probes, threads: int) -> dict[str, float]:
    """The pair are the outputs of an unmixing into two."""
    pair = min(probes.pair(threads), probes.panned(2), key=lambda probe: probe.overlap)
    return {
        "constant": 1.0,
        "floor": music.floor(probes.slow, PROBE_RATE),
        "seconds": np.log(len(probes.slow) / PROBE_RATE),
        "pair's overlap": np.log(pair.overlap + 0.01),
        "pair is clean": max(CLEAN_OVERLAP - pair.overlap, 0),
        "pair's share": np.log(pair.share + 0.001),
    }
