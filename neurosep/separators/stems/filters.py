"""Fit the filters that make the stems add up to the mixture, in each frequency bin."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp.stft import istft, stft

_OVERLAP = 4
_RIDGE, _FLOOR = 1e-5, 1e-8  # as shares of a stem's power in the bin, and of its mean power
_SHARED_RIDGE = 1e-6  # as a share of the mixture's power in the bin
_REFITS = 2
# Cells whose unexplained sound is under this share of the bin's mean power all count alike.
_QUIET = 1e-2
# A filter becomes a single gain if, in a typical bin, the two differ by less than this share of the
# filtered stem's power.
_FLAT = 0.01
# A gain counts as amplified bleed if it is this many median deviations above the stem's usual gain.
_BLEED_SPREADS = 6


class Filters(NamedTuple):
    """Filters holds the spectra of a mixture and its stems, and the weights between them."""

    n_fft: int
    samples: int
    heard: Complexes  # (bins, channels, frames)
    given: Complexes  # (bins, all the stems' channels, frames)
    gram: Complexes  # (bins, all the stems' channels, all the stems' channels)
    weights: Complexes  # (bins, all the stems' channels, channels)
    owned: list[slice]  # each stem's channels

    @classmethod
    def fit(
        cls, audio: Floats, stems: Sequence[Floats], n_fft: int, bins: int | None = None
    ) -> Self:
        """Fit the filters by least squares, in the lowest `bins` frequency bins or in all.

        The mixture `audio` and each stem are (samples, channels), and may differ in their channels.
        """
        y, x = (stft(each, n_fft, n_fft // _OVERLAP, bins) for each in (audio, np.hstack(stems)))
        gram = x @ x.conj().mT
        widths = [stem.shape[1] for stem in stems]
        owned = [slice(end - n, end) for n, end in zip(widths, np.cumsum(widths), strict=True)]
        first = cls(n_fft, len(audio), y, x, gram, _solve(gram, x @ y.conj().mT, 0.0), owned)
        return first._refitted(np.ones((len(y), 1), np.float32))

    def images(self) -> Floats:
        """Return the filtered stems as (stems, samples, the mixture's channels)."""
        spectra = (self.weights[:, own].mT @ self.given[:, own] for own in self.owned)
        hop = self.n_fft // _OVERLAP
        return np.array([istft(spectrum, self.n_fft, hop, self.samples) for spectrum in spectra])

    def beside_a_rest(self) -> Self:
        """Refit the filters for a mixture in which some source has no stem.

        Plain least squares would amplify that source's bleed in a stem until the bleed stood in for
        the source. So a time-frequency cell counts for less, the louder the unexplained sound is in
        it. In the first round, the whole mixture counts as unexplained.
        """
        other = _cell_powers(self.heard)
        quiet = _QUIET * other.mean(axis=1, keepdims=True) + 1e-12
        fitted = self
        for _ in range(_REFITS):
            fitted = fitted._refitted(quiet / (other + quiet))
            weights = np.concatenate([fitted._tamed(own) for own in self.owned], axis=1)
            fitted = fitted._replace(weights=weights.astype(np.complex64))
            other = _cell_powers(self.heard - fitted.weights.mT @ self.given)
        return fitted

    def _refitted(self, trust: Floats) -> Self:
        """Refit the filters, with each cell weighted by the (bins, frames) array `trust`."""
        x, y = self.given, self.heard
        # Where several stems hold the same sound, the stem that has it at its usual gain takes it.
        usual = np.empty(x.shape[1])
        for own in self.owned:
            usual[own] = self._median(self._gains(self.weights[:, own], own), own)
        ridge = np.outer(np.sum(trust * _cell_powers(y), axis=1), _SHARED_RIDGE / usual)
        weighted = x * trust[:, None]
        return self._replace(weights=_solve(weighted @ x.conj().mT, weighted @ y.conj().mT, ridge))

    def _tamed(self, own: slice) -> Complexes:
        """Return a stem's weights, with any gain that is far above its usual gain lowered.

        Weights that are nearly the same in all bins are made exactly the same.
        """
        weights = self.weights[:, own]
        gains = self._gains(weights, own)
        usual = self._median(gains, own)
        flat = np.broadcast_to(
            np.apply_along_axis(self._median, 0, weights.real, own), weights.shape
        )
        if self._median(self._gains(weights - flat, own), own) < _FLAT * usual:
            return flat
        excess = np.log(gains / usual)
        is_bleed = excess > _BLEED_SPREADS * self._median(np.abs(excess), own)
        return weights * np.exp(-excess * is_bleed / 2)[:, None, None]

    def _gains(self, weights: Complexes, own: slice) -> Floats:
        """Return the (bins,) power gain that these weights apply to a stem."""
        placed = np.sum(weights * (self.gram[:, own, own] @ weights.conj()), axis=(1, 2)).real
        return np.maximum(divided(placed, self._powers(own)), 1e-12)

    def _median(self, by_bin: Floats, own: slice) -> float:
        """Return the median over the bins, weighted by the stem's power in each bin."""
        order = np.argsort(by_bin)
        below = np.cumsum(self._powers(own)[order])
        return float(by_bin[order[np.searchsorted(below, below[-1] / 2)]])

    def _powers(self, own: slice) -> Floats:
        return np.trace(self.gram[:, own, own], axis1=1, axis2=2).real


def _solve(gram: Complexes, products: Complexes, ridge: Floats | float) -> Complexes:
    powers = np.diagonal(gram, axis1=1, axis2=2).real.astype(np.float64)
    diagonal = ridge + _RIDGE * powers + _FLOOR * powers.mean(axis=0) + 1e-20
    weights = np.linalg.solve(gram + np.eye(gram.shape[1]) * diagonal[:, None], products)
    return weights.conj().astype(np.complex64)


def _cell_powers(spectrum: Complexes) -> Floats:
    """Return (bins, frames) powers smoothed over time, as one cell may be weak by chance."""
    return uniform_filter1d(np.sum(np.abs(spectrum) ** 2, axis=1), 3).clip(0)
