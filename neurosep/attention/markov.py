"""Model attention as a hidden Markov chain over the sources, with a filter and a smoother.

The response of the side information is unknown, and so is how often the listener switches. One
chain therefore runs for each pair of a response and a rate of switching. Each chain is weighted by
how well it has explained the side.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats

# This maps a mean time between switches, in seconds, to its prior probability. In most studies,
# listeners never switch.
Switching = dict[float, float]
IN_A_RECORDING: Switching = {np.inf: 0.6, 120: 0.15, 60: 0.15, 30: 0.1}
# A CCA decoder's evidence is twice as strong, so it resolves intervals that are a quarter as long.
# With a weaker side, allowing for such short intervals would only blur the longer ones.
WITH_MATCHED_ROWS: Switching = {np.inf: 0.4, 120: 0.1, 20: 0.5}
# With this probability, a second follows a random source, because the listener's attention wandered
# or the separator slipped. That limits the evidence from any one second, so that a single lapse is
# not mistaken for two switches.
_LAPSE = 0.1


class Filter:
    """A Filter infers causally which source is attended, from the seconds seen so far.

    `prior` is (responses,). `switch_every` is the mean time between switches, in seconds. Pass
    infinity if the listener never switches, or None to infer the time under the `usual` prior.
    """

    def __init__(
        self,
        prior: Floats,
        sources: int,
        switch_every: float | None = None,
        usual: Switching = IN_A_RECORDING,
    ) -> None:
        switching = usual if switch_every is None else {switch_every: 1.0}
        self._spells = np.array(list(switching))
        joint = np.einsum("w,r,s->wrs", list(switching.values()), prior, np.ones(sources) / sources)
        with np.errstate(divide="ignore"):
            self.log_joint = np.log(joint)  # (switching, responses, sources)
        self.log_evidence = 0.0  # summed over all the seconds so far
        self._set_steps(sources)

    def add_source(self) -> None:
        """Add a new source, which is as likely to be attended as the average source."""
        sources = self.log_joint.shape[2]
        average = np.logaddexp.reduce(self.log_joint, axis=2, keepdims=True) - np.log(sources)
        self.log_joint = np.dstack([self.log_joint, average]) - np.log1p(1 / sources)
        self._set_steps(sources + 1)

    def update(self, log_likelihoods: Floats) -> Floats:
        """Take one second's (responses, sources) evidence, and return each source's probability."""
        unscaled = self.a_second_on(self.log_joint) + _with_lapses(log_likelihoods)
        total = _log_sum(unscaled)
        self.log_joint = unscaled - total
        self.log_evidence += total
        return np.exp(self.log_joint).sum(axis=(0, 1))

    def a_second_on(self, logs: Floats) -> Floats:
        """Advance the (switching, responses, sources) log-probabilities by one second.

        The same step works backwards in time, because no source is favoured.
        """
        any_source = np.logaddexp.reduce(logs, axis=2, keepdims=True)
        return np.logaddexp(logs + self._log_stay, any_source + self._log_land)

    def _set_steps(self, sources: int) -> None:
        # This is the chance per second of choosing again among all sources, including the same one.
        afresh = np.minimum(1, sources / max(sources - 1, 1) / self._spells)
        with np.errstate(divide="ignore"):
            self._log_stay = np.log(1 - afresh)[:, None, None]
            self._log_land = np.log(afresh / sources)[:, None, None]


class Smoothed(NamedTuple):
    """Smoothed holds the posteriors over sources and responses, given the whole recording."""

    probabilities: Floats  # (seconds, sources)
    responses: Floats  # (responses,): each response's posterior probability
    log_evidence: float


def smooth(
    log_likelihoods: Floats,
    prior: Floats,
    switch_every: float | None,
    usual: Switching = IN_A_RECORDING,
) -> Smoothed:
    """Infer which source is attended in each second, from both earlier and later evidence.

    `log_likelihoods` is (seconds, responses, sources). The other arguments are as for `Filter`.
    """
    seconds, _, sources = log_likelihoods.shape
    chain = Filter(prior, sources, switch_every, usual)
    past = np.empty((seconds, *chain.log_joint.shape), np.float32)
    for second, evidence in enumerate(log_likelihoods):
        chain.update(evidence)
        past[second] = chain.log_joint

    probabilities = np.empty((seconds, sources))
    future = np.zeros_like(chain.log_joint)
    for second in reversed(range(seconds)):
        both = past[second] + future
        by_source = np.exp(both - both.max()).sum(axis=(0, 1))
        probabilities[second] = by_source / by_source.sum()
        future = chain.a_second_on(future + _with_lapses(log_likelihoods[second]))
    return Smoothed(probabilities, np.exp(chain.log_joint).sum(axis=(0, 2)), chain.log_evidence)


def _with_lapses(log_likelihoods: Floats) -> Floats:
    peak = log_likelihoods.max(axis=1, keepdims=True)
    likelihoods = np.exp(log_likelihoods - peak)
    any_source = likelihoods.mean(axis=1, keepdims=True)
    return peak + np.log((1 - _LAPSE) * likelihoods + _LAPSE * any_source)


def _log_sum(logs: Floats) -> float:
    """Return the log of the sum of exponentials. SciPy's version would dominate a step's time."""
    peak = logs.max()
    return float(peak + np.log(np.exp(logs - peak).sum()))
