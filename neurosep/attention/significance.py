"""Test whether the side information follows the mixture, by comparing it with shifted copies."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from neurosep.arrays import Complexes, Floats, standardised
from neurosep.attention.candidates import Candidates
from neurosep.attention.evidence import COMPRESSION
from neurosep.attention.groups import whitened_side
from neurosep.attention.matched import MatchedRows
from neurosep.attention.responses import FLAT, SHAPES
from neurosep.attention.side import Side
from neurosep.attention.timing import STATED_PRIOR
from neurosep.dsp.whitening import whitened


def shift_scores(side: Side, candidates: Candidates) -> Floats:
    """Return Σⱼ log meanₖ exp(2zⱼₖ) at each circular shift of the side, in a segment's core.

    Here zⱼₖ is the z-score for how well row j of the side fits sound k.
    """
    core = candidates.span.core
    scores = np.zeros(core.stop - core.start)
    spectra = _matched_spectra if side.matched else _cross_spectra
    for cross_spectra in spectra(side, candidates):
        z = standardised(fft.irfft(cross_spectra, len(scores)))
        scores += np.log(np.mean(np.exp(2 * z), axis=0))
    return scores


def _cross_spectra(side: Side, candidates: Candidates) -> Iterator[Complexes]:
    """Yield the (sounds, bins) cross-spectra with each of the side's rows.

    All the fixed shapes count equally here. The shape that was inferred for this side was learnt
    without any shift, so it would favour a shift of zero.
    """
    core, frame_rate = candidates.span.core, candidates.frame_rate
    if len(side.rows) > 1:
        parts = [each.energies for each in candidates.sets]
        sounds, shapes = np.vstack([*parts, candidates.envelopes.sum(axis=0)]), [FLAT]
    else:
        sounds, shapes = _envelopes(candidates) ** COMPRESSION, SHAPES
    heard = whitened(sounds[:, core], frame_rate)
    spectra = fft.rfft(np.vstack([heard.rows(heard.gain(x.attended)) for x in shapes])).conj()
    for row in fft.rfft(whitened_side(side.at(candidates.times)[:, core], frame_rate).rows()):
        yield row * spectra


def _matched_spectra(side: Side, candidates: Candidates) -> Iterator[Complexes]:
    """Yield one array of (sounds, bins) cross-spectra, summed over all the matched rows."""
    core = candidates.span.core
    matched = MatchedRows.of_side(side, candidates.times[core], candidates.frame_rate)
    copies = matched.copies(matched.features_of(_envelopes(candidates)[:, core]))
    yield np.sum(fft.rfft(matched.observed) * fft.rfft(copies).conj(), axis=1)


def _envelopes(candidates: Candidates) -> Floats:
    """Return the (sounds, frames) envelopes of the sources, of any parts, and of the mixture."""
    first, envelopes = candidates.sets[0], candidates.envelopes
    return np.vstack([envelopes, *([] if first.names else [first.energies]), envelopes.sum(axis=0)])


def p_value(scores: Floats, log_searched: float | None = None) -> float:
    """Return the p-value of the side's fit, allowing for the search over timings.

    The p-value starts from the share of all shifts, including zero, that score at least as well as
    zero. The stated timing and the search divide the error rate between them, by their prior
    probabilities.

    There are too few shifts to test a search. However, noise reaches a likelihood ratio of L with a
    probability of at most 1/L. `log_searched` is the log of that ratio, if the timing was
    corrected.
    """
    share = float(np.mean(scores >= scores[0]))
    if log_searched is not None:
        return max(share, float(np.exp(-max(0.0, log_searched))))
    return min(1.0, share / STATED_PRIOR)
