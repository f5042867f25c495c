"""Choosing from cross-validated correlations, which on minutes of EEG are mostly noise.

Following a curve's peak costs correlation, so a default is left only for a clear gain.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats

_LEAST_RIDGE, _MOST_RIDGE = 1e-6, 1e4  # past these, nothing changes


def beyond(ridges: Sequence[float], index: int) -> float | None:
    """The next ridge value to try, if this one is the lowest or the highest so far."""
    if ridges[index] == min(ridges) > _LEAST_RIDGE:
        return float(f"{ridges[index] / 10:g}")
    if ridges[index] == max(ridges) < _MOST_RIDGE:
        return 10 * ridges[index]
    return None


class Curve(NamedTuple):
    values: Sequence[float]  # of a setting, such as the ridge value
    scores: Floats  # (values, folds), held-out r
    frames: Floats  # (folds,)
    usual: float = 1.0  # the value to prefer

    @property
    def means(self) -> Floats:
        return np.average(self.scores, axis=1, weights=self.frames)

    @property
    def peak(self) -> Floats:
        return self.scores[self.means.argmax()]

    def joined(self, other: Self) -> Self:
        scores = np.vstack([self.scores, other.scores])
        return self._replace(values=[*self.values, *other.values], scores=scores)

    def beats(self, other: Self) -> bool:
        return self._peak_is_clearly_above(other.peak)

    def choice(self) -> int:
        """Return the index of the value nearest to the usual one, of those that tie as best."""
        distances = np.abs(np.log(np.maximum(self.values, 1e-300) / self.usual))  # One may be 0.
        tied = [i for i, each in enumerate(self.scores) if not self._peak_is_clearly_above(each)]
        return min(tied, key=lambda i: distances[i])

    @property
    def chosen(self) -> float:
        return self.values[self.choice()]

    def _peak_is_clearly_above(self, scores: Floats) -> bool:
        """By two standard errors of the difference over the folds."""
        gains = self.peak - scores
        mean = np.average(gains, weights=self.frames)
        variance = np.average((gains - mean) ** 2, weights=self.frames) / (len(gains) - 1)
        return bool(mean > 2 * np.sqrt(variance))
