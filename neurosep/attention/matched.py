"""Compare sounds with the output of a decoder that filters both the sound and the EEG.

Such a decoder models its filtered EEG, a, as the attended sound's filtered features, H·s, plus
white noise. All the information that a holds about s is then in the output of the matched filter,
r = Hᴴ·a. That output has one row for each feature, and these are called the matched rows. Their
cross-spectrum is C = Hᴴ·H.

The filters therefore need not be stored with the side information, and each fold may have its own
filters. The rows C^(−1/2)·r are white noise plus a copy of C^(1/2)·s, so they are weighed in the
same way as a side with one row.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from neurosep.arrays import Flags, Floats, divided, standardised
from neurosep.attention.evidence import Envelopes, Evidence, weigh_copies
from neurosep.attention.responses import matched_prior
from neurosep.attention.side import Side
from neurosep.decoding.response import LEAK, Response
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.dsp.whitening import steadied
from neurosep.features.contours import contours, stand_in
from neurosep.features.envelope import COMPRESSION

_WINDOW_SECONDS = 4  # This is far longer than the brain's response and the rows' covariance.
_FLOOR = 0.003  # Below this share of the peak power, the rows hold only rounding errors.


class MatchedRows:
    """MatchedRows whitens a decoder's matched rows, and predicts them from candidate sounds.

    `rows` is (features, frames) at `rate` Hz, and only the `covered` frames count. The features'
    `names` are needed only to derive those features from a candidate's envelope.
    """

    def __init__(
        self, rows: Floats, covered: Flags, rate: float, names: Sequence[str] = ()
    ) -> None:
        self.names, self.rate, self._covered = names, rate, covered
        self._window = fast_length(_WINDOW_SECONDS * rate)
        # Steadying scales each row to unit variance. The rows' sizes are then restored, because
        # they say how much each feature counts.
        sizes = rows.std(axis=1, keepdims=True)
        rows = steadied(rows, rate) * divided(sizes, sizes.max()) * covered
        spectra = stft(rows.T, self._window, self._window // 4)
        powers, self._axes = np.linalg.eigh(spectra @ spectra.conj().mT)
        self._powers = divided(np.maximum(powers, 0), powers.max())  # (bins, axes)
        self._whitening = 1 / np.sqrt(self._powers + _FLOOR)
        # This gives each row unit variance within its own band, over the covered frames.
        scale = np.sqrt(np.sum(rows**2) / max(1, covered.sum()) / self._powers.sum(axis=1).mean())
        self.observed = divided(self._filtered(rows, self._whitening), scale)  # (features, frames)
        self._size = scale * sizes.max()

    @classmethod
    def for_candidates(
        cls, rows: Floats, names: Sequence[str], covered: Flags, rate: float, has_bands: bool
    ) -> Self:
        """Build the rows for candidates that may lack some of the decoder's features.

        The row of each missing feature is added to the row of the most similar available feature.
        """
        nearest = [stand_in(name, has_bands) for name in names]
        kept = list(dict.fromkeys(nearest))
        return cls(np.equal.outer(kept, nearest) @ rows, covered, rate, kept)

    @classmethod
    def of_side(cls, side: Side, times: Floats, rate: float) -> Self:
        """Sample a side's matched rows at these times in the mixture, which are at `rate` Hz."""
        rows = side.at(times)[-len(side.matched) :]
        return cls.for_candidates(rows, side.matched, side.covers(times), rate, has_bands=False)

    def features_of(self, levels: Floats, bands: Floats | None = None) -> Floats:
        """Return the standardised (sounds, features, frames) features of some candidates.

        `levels` holds their (sounds, frames) amplitudes. `bands`, if given, holds their (sounds,
        mel bands, frames) amplitudes.
        """
        # The bands give exactly the kind of envelope that the decoder was trained on.
        if bands is not None:
            levels, bands = np.linalg.norm(bands, axis=1), bands**COMPRESSION
        return standardised(contours(self.names, levels[:, None] ** COMPRESSION, bands, self.rate))

    def copies(self, features: Iterable[Floats]) -> Floats:
        """Predict each sound's contribution to `observed`, as (sounds, features, frames)."""
        return np.array([self._filtered(x, self._powers * self._whitening) for x in features])

    def explained_by(self, envelopes: Floats) -> Floats:
        """Return the part of the rows that is a response to compressed (kinds, frames) envelopes.

        Each feature of each kind gets a weight, by least squares on the whitened rows.
        """
        names = [stand_in(name, has_bands=False) for name in self.names]
        features = standardised(contours(names, envelopes[:, None], None, self.rate))
        picks = np.equal.outer(np.unique(names), names)[..., None]
        each = np.array([pick * own for own in features for pick in picks])
        copies = self.copies(each).reshape(len(each), -1)
        weights = np.linalg.lstsq(copies.T, self.observed.ravel(), rcond=1e-6)[0]
        return self._size * self._filtered(np.tensordot(weights, each, 1), self._powers)

    def _filtered(self, rows: Floats, gains: Floats) -> Floats:
        """Filter (features, frames) by (bins, axes) gains on the cross-spectrum's eigenvectors."""
        window, hop = self._window, self._window // 4
        along_axes = self._axes.conj().mT @ stft(rows.T, window, hop)
        spectra = self._axes @ (gains[..., None] * along_axes)
        return istft(spectra, window, hop, rows.shape[1]).T.astype(float) * self._covered


def weigh_matched(
    rows: Floats, response: Response, covered: Flags, envelopes: Envelopes
) -> Evidence:
    """Compute the evidence from (features, frames) matched rows at the envelopes' times.

    Only the `covered` frames count.
    """
    rate, bands = envelopes.frame_rate, envelopes.bands
    matched = MatchedRows.for_candidates(rows, response.matched, covered, rate, bands is not None)
    copies = _while_attended(matched.copies(matched.features_of(envelopes.levels, bands)))
    sizes = np.sqrt(rate * np.sum(copies**2, axis=(1, 2), keepdims=True) / max(1, covered.sum()))
    prior = matched_prior(response)[None]
    return weigh_copies(matched.observed, divided(copies, sizes)[None], envelopes, prior)


def measured_strength(trials: Iterable[tuple[Floats, Floats]], seconds: float) -> float:
    """Return the z-score that held-out rows reach in one second, as `weigh_matched` counts it.

    Each trial is a pair of (features, frames) observed rows and (sounds, features, frames) copies.
    The first of the sounds was attended. `seconds` is the total duration of the trials.
    """
    product = power = 0.0
    for observed, copies in trials:
        expected = _while_attended(copies)[0]
        expected = divided(expected, expected.std())
        product += float(np.sum(observed * expected))
        power += float(np.sum(expected**2))
    return max(0.0, product / np.sqrt(power * seconds)) if power else 0.0


def _while_attended(copies: Floats) -> Floats:
    """Add to each sound's copy the weaker response to the sounds that are then ignored."""
    return (1 - LEAK) * copies + LEAK * copies.sum(axis=0)
