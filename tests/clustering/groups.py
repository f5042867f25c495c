"""Random tables of well separated groups, with the kinds of column that researchers have."""

import numpy as np
import pandas as pd


def measured(rng, classes, apart):
    return (rng.choice([0, 10, 500]) + 9 * apart + rng.normal(size=len(classes))).round(2)


def counts(rng, classes, apart):
    rates = np.array([rng.choice([0.02, 0.3, 2]), rng.choice([20, 35]), 90, 170])
    return rng.poisson(rates[apart])


def ratings(rng, classes, apart):
    """A scale that starts at 1 or is centred on 0, with a gap between any two groups."""
    return rng.integers(1, 4, len(classes)) + 6 * apart - rng.choice([0, 5])


def constant(rng, classes, apart):
    """One group has just one value, such as silence, a dose of 0 or half of a detection limit."""
    value, usual, spread = [(0, 12, 2), (0.25, 8, 1), (-100, -25, 4), (100, 40, 6), (0, 500, 20)][
        rng.integers(5)
    ]
    others = usual + np.sign(usual - value) * 9 * spread * (apart - 1)
    return np.where(apart, rng.normal(others, spread).round(2), value)


def mirrored(rng, classes, apart):
    return rng.normal(np.array([-80, 80, 170, -170])[apart], 8).round(rng.integers(2))


def scaled(rng, classes, apart):
    """The groups differ by a factor of ten, in their spreads too."""
    return (rng.normal(50, 4, len(classes)) * np.array([0.1, 1, 10, 100])[apart]).round(2)


TELLING = [measured, counts, ratings, constant, mirrored, scaled]
IDLE = [
    lambda rng, rows: rng.normal(10, 1.5, rows).round(2),
    lambda rng, rows: rng.normal(0, 1, rows),
    lambda rng, rows: rng.poisson(15, rows),
    lambda rng, rows: rng.gamma(12, size=rows).round(2),
]


def separated_groups(seed):
    """Return a table of two to four groups, of which one may be rare. They are in `label`."""
    rng = np.random.default_rng(seed)
    k = rng.integers(2, 5)
    sizes = rng.integers(50, 200, k)
    if rng.random() < 0.5:
        sizes[0] = rng.integers(8, 16)
    classes = rng.permutation(np.repeat(range(k), sizes))
    columns = {}
    for number in range(rng.integers(1, 4)):
        kind = TELLING[rng.integers(len(TELLING))]
        columns[f"{kind.__name__}_{number}"] = kind(rng, classes, rng.permutation(k)[classes])
    for number in range(rng.integers(0, 4)):
        columns[f"idle_{number}"] = IDLE[rng.integers(len(IDLE))](rng, len(classes))
    return pd.DataFrame(columns).assign(label=classes)
