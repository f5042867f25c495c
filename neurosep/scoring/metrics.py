"""Compute SI-SDR, and BSS Eval's SDR, SIR and SAR (Vincent, Gribonval and Févotte, 2006).

All four are ratios of the energies of projections, so they need only correlations, which are summed
block by block. Each channel has its own distortion filter, and the channels' energies are summed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.linalg import toeplitz

from neurosep.arrays import Floats

TAPS = 512  # The distortion filter has this length in BSS Eval.
_CEILING = 1e15  # A perfect estimate scores 150 dB, because JSON has no infinity.


class ReferenceSums(NamedTuple):
    """ReferenceSums holds the correlations and energies from which every metric is computed.

    The signals are numbered with the references first, followed by the estimates.
    """

    lagged: Floats  # (channels, references, signals, TAPS): Σₜ reference(t − lag) · signal(t)
    energies: Floats  # (signals,)

    def si_sdr(self, reference: int, estimate: int) -> float:
        """Return the scale-invariant SDR in dB of one signal against one reference, by index."""
        wanted = self.lagged[:, reference, estimate, 0].sum() ** 2 / self.energies[reference]
        return _decibels(wanted, self.energies[estimate] - wanted)

    def bss_eval(self, estimate: int) -> tuple[float, float, float]:
        """Return a signal's SDR, SIR and SAR in dB, with the first reference as the target."""
        target = sum(_projected(channel[:1], estimate) for channel in self.lagged)
        sources = sum(_projected(channel, estimate) for channel in self.lagged)
        whole = self.energies[estimate]
        return (
            _decibels(target, whole - target),
            _decibels(target, sources - target),
            _decibels(sources, whole - sources),
        )


def correlate(blocks: Iterable[Floats], references: int) -> ReferenceSums:
    """Sum the correlations of the references with every signal, at lags up to `TAPS` samples.

    Each block is (signals, samples, channels), and its first `references` signals are the
    references.
    """
    lagged, energies, past = np.zeros(()), np.zeros(()), None
    for block in blocks:
        signals = np.ascontiguousarray(block.transpose(2, 0, 1), np.float64)
        if past is None:
            past = np.zeros((len(signals), references, TAPS - 1))
        extended = np.concatenate([past, signals[:, :references]], axis=2)
        size = fft.next_fast_len(extended.shape[2], real=True)
        products = fft.rfft(extended, size)[:, :, None] * fft.rfft(signals, size)[:, None].conj()
        lagged = lagged + fft.irfft(products, size)[..., TAPS - 1 :: -1]
        energies = energies + np.sum(signals**2, axis=(0, 2))
        past = extended[..., 1 - TAPS :]
    return ReferenceSums(lagged, energies)


def _projected(lagged: Floats, estimate: int) -> float:
    """Return the energy of the estimate's projection onto all delays of these references."""
    heard = [i for i in range(len(lagged)) if lagged[i, i, 0] > 0]
    if not heard:
        return 0.0
    gram = np.block([[toeplitz(lagged[i, j], lagged[j, i]) for j in heard] for i in heard])
    # This keeps the system solvable if one reference repeats another.
    gram[np.diag_indices_from(gram)] *= 1 + 1e-14
    products = lagged[heard, estimate].ravel()
    return float(products @ np.linalg.solve(gram, products))


def _decibels(wanted: float, unwanted: float) -> float:
    if wanted <= unwanted / _CEILING:
        return -10 * float(np.log10(_CEILING))
    return 10 * float(np.log10(wanted / max(unwanted, wanted / _CEILING)))
