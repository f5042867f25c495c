"""Find the best sequence of states when each change has a cost, by the Viterbi algorithm."""

import numpy as np

from neurosep.arrays import Floats, Ints


def best(scores: Floats, cost: float) -> Ints:
    """Return the (steps,) states with the highest total score, less `cost` for each change.

    `scores` is (steps, states).
    """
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
