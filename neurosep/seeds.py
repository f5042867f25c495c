"""Each stage draws from its own random stream, so that fits do not depend on the side."""

from enum import IntEnum

import numpy as np


class Stage(IntEnum):
    FIT = 0
    SPLIT = 1
    GROUP = 2
    SOLO = 3
    SIDE = 4


def random_stream(seed: int, stage: Stage, *place: int) -> np.random.Generator:
    """`place` tells apart a stage's uses, such as its segments."""
    return np.random.default_rng([seed, stage, *place])
