"""Give each stage its own random stream, so that fits do not depend on the side information."""

from enum import IntEnum

import numpy as np


class Stage(IntEnum):
    """A Stage is a step of the separation that makes random choices."""

    FIT = 0
    SPLIT = 1
    GROUP = 2
    SOLO = 3
    SIDE = 4


def random_stream(seed: int, stage: Stage, *place: int) -> np.random.Generator:
    """Return a stage's random generator. `place` tells its uses apart, such as its segments."""
    return np.random.default_rng([seed, stage, *place])
