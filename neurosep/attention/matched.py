"""Each second's evidence for each source, from a decoder that filters the sound as well as the EEG.

Such a decoder holds that its filtered EEG a is the filtered features H·s of the attended sound, in
white noise. All that a says about s is then in the output of the matched filter, r = Hᴴ·a, which
has one row for each feature. The cross-spectrum of those rows is C = Hᴴ·H.

So the filters need not travel with the side, and each fold may have its own. The rows C^(−1/2)·r
are white noise plus a copy of C^(1/2)·s, and are weighed just as a side of one row is.
"""

import numpy as np
from scipy import fft

from neurosep.arrays import Complexes, Flags, Floats, divided
from neurosep.attention.evidence import COMPRESSION, Envelopes, Evidence, weigh_copies
from neurosep.attention.responses import STRENGTH_PRIOR
from neurosep.decoding.response import LEAK
from neurosep.dsp.whitening import flattening, steadied
from neurosep.features.contours import contours

_MEMORY_SECONDS = 0.5  # The brain's response, and so the covariance of the rows, lasts no longer.


def weigh_matched(
    rows: Floats, features: tuple[str, ...], covered: Flags, envelopes: Envelopes
) -> Evidence:
    """Weigh the (features, frames) rows at the envelopes' times, of which the `covered` count."""
    frame_rate, frames = envelopes.frame_rate, len(covered)
    # Steadying brings each row to unit variance, but their sizes say how much each feature counts.
    rows = steadied(rows, frame_rate) * rows.std(axis=1, keepdims=True) * covered
    length = 2 * fft.next_fast_len(frames // 2 + round(4 * _MEMORY_SECONDS * frame_rate))
    spectra = fft.rfft(rows, length)
    powers, axes = np.linalg.eigh(_cross_spectrum(spectra, frame_rate) / max(1, covered.sum()))
    whitening = flattening(np.maximum(powers, 0))

    def filtered(spectra: Complexes, gains: Floats) -> Floats:
        """Apply the (bins, axes) gains along the cross-spectrum's axes, to (..., rows, bins)."""
        matrices = (axes * gains[:, None]) @ axes.conj().mT
        return fft.irfft(np.einsum("fij,...jf->...if", matrices, spectra))[..., :frames] * covered

    heard = fft.rfft(contours(envelopes.levels**COMPRESSION, features), length)
    alone = filtered(heard, powers * whitening)  # (sources, rows, frames)
    copies = (1 - LEAK) * alone + LEAK * alone.sum(axis=0)
    sizes = np.sqrt(frame_rate / frames * np.sum(copies**2, axis=(1, 2), keepdims=True))
    observed = filtered(spectra, whitening)
    return weigh_copies(observed, divided(copies, sizes)[None], envelopes, STRENGTH_PRIOR[None])


def _cross_spectrum(spectra: Complexes, frame_rate: float) -> Complexes:
    """Return the (bins, rows, rows) cross-spectrum, smoothed by a Gaussian window on the lags."""
    covariances = fft.irfft(np.einsum("if,jf->fij", spectra, spectra.conj()), axis=0)
    lags = fft.fftfreq(len(covariances), frame_rate / len(covariances))  # in seconds
    window = np.exp(-((lags / _MEMORY_SECONDS) ** 2) / 2)
    return fft.rfft(covariances * window[:, None, None], axis=0)
