"""Compute each second's evidence for each source, from side information with many rows.

The part of a source that each row follows is learnt gradually over time. A second's evidence is
therefore what that second adds to all the earlier seconds. The direction of time should not matter,
so this is averaged with what the second adds to all the later seconds.
"""

from collections.abc import Iterable

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.evidence import Evidence
from neurosep.attention.groups import UNSELECTIVE, CrossProducts, log_likelihoods, weigh
from neurosep.attention.neighbours import Neighbourhood
from neurosep.compiling import compiled

# These are the strengths of a single row. Far stronger rows leave no doubt at any of them.
_STRENGTHS = np.array([0, 0.15, 0.3, 0.6])
# The prior is nearly flat, so that the data decide.
_STRENGTH_PRIOR = np.array([0.1, 0.25, 0.35, 0.3])
_MOST_EXPONENT = 600.0  # A float can hold the exponential of this, with room for sums.


def weigh_rows(neighbourhoods: Iterable[Neighbourhood], seconds: int, sources: int) -> Evidence:
    """Compute the evidence for each source in each second, from the segments' cross products.

    The result first has one response for each strength. It then has one more for each strength,
    which stands for a side that follows all sources equally.
    """
    gains = np.zeros((seconds, len(_STRENGTHS), sources + 1))
    for around in neighbourhoods:
        by_set = [_gains(around, number) for number in range(len(around.here.sums))]
        gains[around.here.seconds] += np.mean(by_set, axis=0)
    unselective = np.repeat(gains[..., -1:], sources, axis=2)
    prior = np.outer([1 - UNSELECTIVE, UNSELECTIVE], _STRENGTH_PRIOR).ravel()
    return Evidence(np.concatenate([gains[..., :-1], unselective], axis=1), prior)


def _gains(around: Neighbourhood, number: int) -> Floats:
    """Return each second's gain in log-likelihood, for the candidate set with index `number`.

    The result is (own seconds, strengths, sources + 1).
    """
    here = around.here
    sources = here.candidates.sets[number].groups
    groups = np.vstack([sources, np.full(sources.shape[1], 0.5)])
    own = here.sums[number]
    reversed_own = CrossProducts(*(sums[::-1].copy() for sums in own))
    earlier = around.total(number, 0, here.seconds[0])
    later = around.total(number, here.seconds[-1] + 1, np.inf)
    forwards = np.diff(_running(earlier, own, groups, _STRENGTHS), axis=0)
    backwards = np.diff(_running(later, reversed_own, groups, _STRENGTHS), axis=0)[::-1]
    return (forwards + backwards) / 2


@compiled
def _running(
    so_far: CrossProducts, by_second: CrossProducts, groups: Floats, strengths: Floats
) -> Floats:
    """Return the (seconds + 1, strengths, groups) log-likelihoods before and after each second."""
    products, spread, seconds = so_far.products.copy(), so_far.spread.copy(), so_far.seconds
    found = np.empty((len(by_second.seconds) + 1, len(strengths), len(groups)))
    for step in range(len(found)):
        if step:
            products += by_second.products[step - 1]
            spread += by_second.spread[step - 1]
            seconds += by_second.seconds[step - 1]
        for index, strength in enumerate(strengths):
            z_cap = _MOST_EXPONENT / (1 + strength * np.sqrt(seconds))
            weighed = weigh(CrossProducts(products, spread, seconds), strength, z_cap)
            found[step, index] = log_likelihoods(groups, weighed)
    return found
