"""Whether a side follows the mixture at all: its fit, against its fit at every shift in time."""

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, standardised
from neurosep.attention.candidates import Candidates
from neurosep.attention.evidence import COMPRESSION
from neurosep.attention.groups import whitened_side
from neurosep.attention.responses import FLAT, SHAPES
from neurosep.attention.timing import STATED_PRIOR
from neurosep.dsp.whitening import whitened


def shift_scores(side: Floats, candidates: Candidates) -> Floats:
    """Σⱼ log meanₖ exp(2zⱼₖ) at each circular shift of a (rows, frames) side, in a segment's core.

    The side's own shape was learnt at no shift, and would favour that. So all count alike here.
    """
    span, sets, frame_rate = candidates.span, candidates.sets, candidates.frame_rate
    envelopes = candidates.envelopes
    mixture = envelopes.sum(axis=0)
    if len(side) > 1:
        sounds = np.vstack([*(each.energies for each in sets), mixture])
        shapes = [FLAT]
    else:
        parts = [] if sets[0].names else [sets[0].energies]
        sounds = np.vstack([envelopes, *parts, mixture]) ** COMPRESSION
        shapes = SHAPES
    heard = whitened(sounds[:, span.core], frame_rate)
    spectra = fft.rfft(np.vstack([heard.rows(heard.gain(x.attended)) for x in shapes])).conj()
    scores = np.zeros(span.core.stop - span.core.start)
    for row in fft.rfft(whitened_side(side[:, span.core], frame_rate).rows()):
        z = standardised(fft.irfft(row * spectra, len(scores)))
        scores += np.log(np.mean(np.exp(2 * z), axis=0))
    return scores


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
