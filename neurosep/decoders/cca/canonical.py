"""Solve regularised CCA from lagged covariances, and turn its pairs into matched filters.

Pair k has a component aₖ of the EEG and a component bₖ of the sound. The evidence for a sound is Σ
wₖ·aₖ·bₖ, where wₖ is the pair's squared correlation. Pairs that are mostly noise then count for
almost nothing, so the number of pairs need not be chosen. See de Cheveigné and others (2018).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from neurosep.arrays import Floats, divided
from neurosep.decoders.cca.covariances import Covariances, Lagged

# These lags are enough to whiten the EEG. The sound's lags model the shape of the response.
_EEG_LAGS = 4
_SPAN = 16  # The pairs cover at least this many frames of delay, if the decoder's lags allow.
_EARLIEST = -2  # in frames; no response precedes its sound, but filtering spreads it this far
_SOUND_SHRINKAGE = 0.1
# This is the frame-to-frame correlation of the noise that is added to the features.
_SOUND_REDNESS = 0.8


class Arrangement(NamedTuple):
    """An Arrangement says which signals are EEG and which are features, and gives their lags."""

    eeg: Lagged
    sound: Lagged
    lags: range  # of the whole decoder

    @classmethod
    def of(cls, channels: int, features: int, lags: range) -> Self:
        """Divide the decoder's lags, in frames, between the EEG and the sound's features.

        The EEG channels are the first signals, and the features are the last.
        """
        first = max(lags.start, min(_EARLIEST, lags.stop - _SPAN))
        eeg_lags = range(min(_EEG_LAGS, lags.stop - first))
        sound_lags = range(len(eeg_lags) - lags.stop, 1 - first)
        return cls(
            Lagged(slice(channels), eeg_lags), Lagged(slice(-features, None), sound_lags), lags
        )

    @property
    def reach(self) -> int:
        """Return the number of lags at which the decoder needs covariances."""
        return max(2, len(self.lags), self.lags.stop, 1 - self.lags.start)


class Pairs(NamedTuple):
    """Pairs holds the canonical weights of the EEG and the sound, with a column for each pair."""

    eeg: Floats  # (lags × channels, pairs), scaled by the pairs' weights
    sound: Floats  # (lags × features, pairs)

    def score(self, held_out: Covariances, arrangement: Arrangement) -> float:
        """Return how well all the pairs together match on other data.

        For one pair this is the correlation. Independent pairs add up, so the score can exceed 1.
        """
        a, b = self
        product = np.sum(a * (held_out.between(arrangement.eeg, arrangement.sound) @ b))
        of_eeg = a.T @ held_out.between(arrangement.eeg, arrangement.eeg) @ a
        of_sound = b.T @ held_out.between(arrangement.sound, arrangement.sound) @ b
        return float(divided(np.array(product), np.sqrt(np.abs(np.sum(of_eeg * of_sound)))))

    def filters(self, arrangement: Arrangement) -> Floats:
        """Return the (lags, channels, features) filters from the EEG to the matched rows."""
        eeg_lags, sound_lags = arrangement.eeg.lags, arrangement.sound.lags
        kernel = (self.eeg @ self.sound.T).reshape(
            len(eeg_lags), -1, len(sound_lags), len(self.sound) // len(sound_lags)
        )
        filters = np.zeros((len(arrangement.lags), *kernel.shape[1::2]))
        places = np.subtract.outer(eeg_lags, sound_lags) - arrangement.lags.start
        np.add.at(filters, places, kernel.swapaxes(1, 2))
        # The filters get unit norm, so that all the folds of a recording count alike.
        return divided(filters, np.linalg.norm(filters))


def solve(covariances: Covariances, arrangement: Arrangement, shrinkage: float) -> Pairs:
    """Return the canonical pairs, with the EEG's covariance regularised by `shrinkage`.

    `shrinkage` is a multiple of the EEG's mean variance.
    """
    eeg, sound, _ = arrangement
    now, later = (np.trace(covariances.products[lag, eeg.signals, eeg.signals]) for lag in (0, 1))
    of_eeg = _shrunk_factor(covariances, eeg, shrinkage, float(divided(later, now)))
    of_sound = _shrunk_factor(covariances, sound, _SOUND_SHRINKAGE, _SOUND_REDNESS)
    cross = linalg.solve_triangular(of_eeg, covariances.between(eeg, sound), trans="T")
    cross = linalg.solve_triangular(of_sound, cross.T, trans="T").T
    left, correlations, right = linalg.svd(cross, full_matrices=False)
    return Pairs(
        linalg.solve_triangular(of_eeg, left * correlations**2),
        linalg.solve_triangular(of_sound, right.T),
    )


def _shrunk_factor(
    covariances: Covariances, lagged: Lagged, shrinkage: float, redness: float
) -> Floats:
    """Return the upper Cholesky factor of a covariance plus first-order autoregressive noise.

    This equals the usual shrinkage, applied after pre-emphasis. White noise would swamp the weak
    high frequencies of a signal such as EEG, although they hold as much evidence as the low ones.
    """
    covariance, lags = covariances.between(lagged, lagged), len(lagged.lags)
    signals = len(covariance) // lags
    noise = linalg.toeplitz(redness ** np.arange(lags))
    in_time = np.einsum("ikjk->ij", covariance.reshape(lags, signals, lags, signals)) / signals
    variance = np.trace(np.linalg.solve(noise, in_time)) / lags or 1.0
    return linalg.cholesky(covariance + shrinkage * variance * np.kron(noise, np.eye(signals)))
