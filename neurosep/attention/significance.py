"""Whether a side follows the mixture at all: its fit, against its fit at every shift in time."""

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

    Here zⱼₖ says how well the side's row j fits the sound k.
    """
    core = candidates.span.core
    scores = np.zeros(core.stop - core.start)
    spectra = _matched_spectra if side.matched else _cross_spectra
    for cross_spectra in spectra(side, candidates):
        z = standardised(fft.irfft(cross_spectra, len(scores)))
        scores += np.log(np.mean(np.exp(2 * z), axis=0))
    return scores


def _cross_spectra(side: Side, candidates: Candidates) -> Iterator[Complexes]:
    """Yield (sounds, bins) for each of the side's rows.

    The side's own shape was learnt at no shift, and would favour that. So all count alike here.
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
    """Yield (sounds, bins) once, as matched rows count together."""
    core = candidates.span.core
    matched = MatchedRows.of_side(side, candidates.times[core], candidates.frame_rate)
    copies = matched.copies(matched.features_of(_envelopes(candidates)[:, core]))
    yield np.sum(fft.rfft(matched.observed) * fft.rfft(copies).conj(), axis=1)


def _envelopes(candidates: Candidates) -> Floats:
    """Return (sounds, frames): those of the sources, of any mere parts, and of the mixture."""
    first, envelopes = candidates.sets[0], candidates.envelopes
    return np.vstack([envelopes, *([] if first.names else [first.energies]), envelopes.sum(axis=0)])


def p_value(scores: Floats, log_searched: float | None = None) -> float:
    """The share of all shifts, zero included, that fit as well as zero, with the search paid for.

    The stated timing and the search divide the chance of an error between them, by their prior.
    Shifts are too few to test a search, but noise reaches a likelihood ratio L at most once in L.
    `log_searched` is the log of that ratio, if the timing was corrected.
    """
    share = float(np.mean(scores >= scores[0]))
    if log_searched is not None:
        return max(share, float(np.exp(-max(0.0, log_searched))))
    return min(1.0, share / STATED_PRIOR)
