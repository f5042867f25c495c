"""The best path through states that change only at a cost, by Viterbi's algorithm."""

import numpy as np

from neurosep.arrays import Floats, Ints


def best(scores: Floats, cost: float) -> Ints:
    """(steps,) states, from each one's (steps, states) score, and the cost of a change."""
    changes = cost * (1 - np.eye(scores.shape[1]))
    totals = scores[0]
    came_from = []
    for score in scores[1:]:
        arrivals = totals - changes  # (to, from)
        came_from.append(arrivals.argmax(axis=1))
        totals = arrivals.max(axis=1) + score
    path = [totals.argmax()]
    for earlier in reversed(came_from):
        path.append(earlier[path[-1]])
    return np.array(path[::-1])
