"""Measure how well the side information fits the chosen target, and the whole mixture.

The course of attention only says which of the candidates is likeliest. The fit that is measured
here is the same for every separator. It can therefore choose between rival sets of candidates, and
can show that no candidate is the attended source.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from neurosep.arrays import Floats, correlations, interpolated, standardised, weighed
from neurosep.attention.choice import Choice
from neurosep.attention.side import Side
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.whitening import whitened
from neurosep.features import envelope
from neurosep.features.envelope import COMPRESSION, is_amplitude
from neurosep.fitted import fitted

# At higher frequencies, the separators' envelopes differ only because their windows differ.
_BAND_HZ = (0.2, 10)
# A second counts as this many independent values. The band could hold more, but sound is bursty.
_VALUES_IN_A_SECOND = 8
# A group of parts was chosen to suit the side, so its fit is discounted by this factor.
_FLATTERY = 0.98
# Another set of candidates must gain this many nats. Noise gains that much once in 150 times.
PRICE = 5.0
# Even a true envelope reaches only this correlation, if it was framed differently from ours.
GOOD_ENOUGH = 0.93
# Smaller differences between correlations come only from how the envelopes were computed.
_TIED = 0.005
# A ratio of unexplained variances above this is too large to come from quirks of the side.
_CLEARLY_LESS = 1.2
_STRONG = 0.2  # A side that correlates less cannot choose among rival sets of candidates.
# A weak side cannot show that a fit is poor, so the confidence model fades in between these
# correlations. Real scalp EEG stays below them, and the sides to which the model was fitted lie
# mostly above them.
_TELLING = (0.4, 0.6)


class SideFit(NamedTuple):
    """A SideFit holds the side information's correlations with the target and the mixture."""

    target: float  # the correlation with the target's envelope, after whitening both signals
    mixture: float  # the same correlation with the mixture's envelope
    overlap: float  # the same correlation between the target's envelope and the mixture's
    seconds: float
    rows: int  # the number of rows in the side

    @property
    def log_evidence(self) -> float:
        """The log-likelihood ratio of a side that follows the target, over one that is noise."""
        return self._log_evidence(self.target)

    @property
    def is_strong(self) -> bool:
        """Whether the side follows this audio well enough to justify trying other candidates."""
        best = max(self.target, self.mixture)
        return best > _STRONG and self._log_evidence(best) > PRICE / 2

    @property
    def favours_the_mixture(self) -> bool:
        """Whether separating would do harm, as when a single source has been split into pieces."""
        if self.mixture > GOOD_ENOUGH:  # Such a good fit leaves no room for another source.
            return self.mixture > self.target - _TIED
        is_likelier = self._log_evidence(self.mixture) > self.log_evidence + PRICE
        return is_likelier and _unexplained(self.target) > _CLEARLY_LESS * _unexplained(
            self.mixture
        )

    @property
    def cues(self) -> dict[str, float]:
        """The named inputs of the logistic model that gives `found_the_source`.

        The side's fit to the mixture is left out, because EEG also follows the ignored sources.
        """
        return {"unexplained": np.log(_unexplained(self.target)), "overlap": self.overlap}

    @property
    def found_the_source(self) -> float:
        """The probability that the likeliest candidate really is the attended source."""
        # The model was fitted to single envelopes. The fit of several rows has another scale.
        if self.rows > 1:
            return 1.0
        doubt = expit(-weighed(self.cues, fitted("confidence")["is the source"]))
        return float(1 - doubt * np.interp(max(self.target, self.mixture), _TELLING, (0, 1)))

    def weight_beside(self, best: "SideFit") -> float:
        """Return this target's weight in an average with the best target, whose weight is 1.

        Good fits are compared by the variance that they leave unexplained. The fits of a noisy side
        are compared by the ratio of their correlations. The smaller of the two weights is used.
        """
        left = _unexplained(best.target) / _unexplained(self.target)
        return min(left**8, (self.target / max(best.target, 0.01)) ** 20)

    def _log_evidence(self, correlation: float) -> float:
        return float(-_VALUES_IN_A_SECOND * self.seconds / 2 * np.log(_unexplained(correlation)))


def measure(
    choices: Iterable[Choice], side: Side, mixture: AudioStream, first: SideFit | None
) -> SideFit:
    """Measure how well the side fits the target that results from the segments' choices.

    For a rival set of candidates, `first` is the fit of the first set. A rival's candidates need
    not add up to the mixture, so the mixture's correlation is then copied from `first`.
    """
    by_segment = []
    for choice in choices:
        candidates = choice.candidates
        kinds = [candidates.times, candidates.envelopes.sum(axis=0), *choice.envelopes]
        by_segment.append(np.array(kinds)[:, candidates.span.own])
    joined, rate = np.hstack(by_segment), candidates.frame_rate
    covered = side.covers(joined[0])
    times, envelopes, seconds = joined[0, covered], joined[1:, covered], covered.sum() / rate
    # A regression on more rows than this would fit anything.
    is_wide = len(side.estimates().rows) > _VALUES_IN_A_SECOND * seconds / 4
    rows = (side.as_one_row() if is_wide else side.estimates()).at(joined[0])[:, covered]
    whole, *of_target = _correlations(rows, envelopes, rate)
    if first:
        whole = first.mixture
    elif whole > _TELLING[0]:
        level = interpolated(envelope.analyse(mixture), times * RATE)
        (by_rms,) = _correlations(rows, (level - level.min()) ** (1 / COMPRESSION), rate)
        # The activations of the whole sound would explain every kind of envelope.
        if len(rows) > 1:
            whole = min(whole, by_rms)
        # A fit this good shows that the side is the whole mixture's own envelope.
        elif by_rms > GOOD_ENOUGH:
            whole = max(whole, by_rms)
    target = max(of_target) * (_FLATTERY if choice.decisions else 1)
    (overlap,) = _correlations(envelopes[:1], envelopes[1:2], rate)
    return SideFit(target, whole, overlap, float(seconds), len(side.estimates().rows))


def _correlations(rows: Floats, envelopes: Floats, rate: float) -> list[float]:
    """Return each envelope's correlation with one row, or with the best sum of several rows."""
    if len(rows) == 1:
        rows = np.maximum(rows, 0) ** COMPRESSION if is_amplitude(rows) else rows
        envelopes = envelopes**COMPRESSION
    side, sounds = _flat(rows, rate), np.vstack([_flat(x[None], rate) for x in envelopes])
    if len(rows) == 1:
        return np.maximum(correlations(side, sounds)[0], 0).tolist()
    explained = np.var(side.T @ np.linalg.lstsq(side.T, sounds.T, rcond=1e-4)[0], axis=0)
    by_chance = len(rows) * rate / (_VALUES_IN_A_SECOND * rows.shape[1])
    return np.sqrt(np.maximum(explained - by_chance, 0) / (1 - by_chance)).tolist()


def _flat(rows: Floats, rate: float) -> Floats:
    white = whitened(standardised(rows), rate)
    return standardised(white.rows(1.0 * ((white.hz > _BAND_HZ[0]) & (white.hz < _BAND_HZ[1]))))


def _unexplained(correlation: float) -> float:
    return max(1 - correlation**2, 1e-3)
