"""Choose a setting from cross-validated correlations.

With only minutes of EEG, the differences between settings are mostly noise, and simply taking the
peak lowers the correlation on new data. So the usual value is kept unless another is clearly
better.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from neurosep.arrays import Floats

_LEAST_RIDGE, _MOST_RIDGE = 1e-6, 1e4  # Beyond these ridge values, nothing changes.


def beyond(ridges: Sequence[float], index: int) -> float | None:
    """Return the next ridge value to try if `ridges[index]` is the lowest or highest so far.

    Otherwise, or if the search has reached its limit, return None.
    """
    if ridges[index] == min(ridges) > _LEAST_RIDGE:
        return float(f"{ridges[index] / 10:g}")
    if ridges[index] == max(ridges) < _MOST_RIDGE:
        return 10 * ridges[index]
    return None


class Curve(NamedTuple):
    """A Curve holds the held-out correlation in each fold, for each value of a setting."""

    values: Sequence[float]  # of a setting, such as the ridge value
    scores: Floats  # (values, folds), held-out r
    frames: Floats  # (folds,)
    usual: float = 1.0  # the value to prefer

    @property
    def means(self) -> Floats:
        """Return each value's mean correlation, with the folds weighted by their frames."""
        return np.average(self.scores, axis=1, weights=self.frames)

    @property
    def peak(self) -> Floats:
        """Return the (folds,) correlations of the value that has the highest mean."""
        return self.scores[self.means.argmax()]

    def joined(self, other: Self) -> Self:
        """Return this curve with the other curve's values and scores appended."""
        scores = np.vstack([self.scores, other.scores])
        return self._replace(values=[*self.values, *other.values], scores=scores)

    def beats(self, other: Self) -> bool:
        """Return whether this curve's peak is clearly higher than the other curve's peak."""
        return self._peak_is_clearly_above(other.peak)

    def choice(self) -> int:
        """Return the index of the value nearest the usual one, among those that tie as best.

        A value ties unless the peak is clearly higher.
        """
        # A value may be 0, which has no logarithm.
        distances = np.abs(np.log(np.maximum(self.values, 1e-300) / self.usual))
        tied = [i for i, each in enumerate(self.scores) if not self._peak_is_clearly_above(each)]
        return min(tied, key=lambda i: distances[i])

    @property
    def chosen(self) -> float:
        """Return the value that `choice` picks."""
        return self.values[self.choice()]

    def _peak_is_clearly_above(self, scores: Floats) -> bool:
        """Return whether the peak beats these scores by two standard errors over the folds."""
        gains = self.peak - scores
        mean = np.average(gains, weights=self.frames)
        variance = np.average((gains - mean) ** 2, weights=self.frames) / (len(gains) - 1)
        return bool(mean > 2 * np.sqrt(variance))
