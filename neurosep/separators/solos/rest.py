"""Finding the sources that have no solo.

Components that are free to learn them would take the others' notes too. So the mixture is fitted
blindly, and its components go to a solo that they resemble, or else to the rest.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from neurosep.arrays import Floats, standardised
from neurosep.dsp.segments import Span
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf import affinity, starts
from neurosep.nmf.exemplars import Exemplars
from neurosep.nmf.masks import power_masks
from neurosep.separators.nmf import NMF
from neurosep.separators.nmf.fitting import fit_ensemble

_FITS = 4
_MEAN_FIELD_ITERATIONS = 30


def masks(
    v: Floats,
    solos: Sequence[Exemplars],
    nmf: NMF,
    analysis: Analysis,
    span: Span,
    threads: int,
) -> Floats:
    """(solos + 1, bands, frames), with the rest last, from a (views × bands, frames) V."""
    found = []
    tonality = starts.tonality(v, analysis)
    for factors in fit_ensemble(nmf, v, tonality, analysis, span, _FITS, threads):
        shapes = analysis.shapes(factors.w)
        likeness = -np.log(1.01 - np.array([solo.likeness(shapes) for solo in solos]))
        fields = np.vstack([standardised(likeness), np.zeros(len(factors.h))])
        coupling = affinity.coupling(factors, analysis)
        groups = softmax(fields, axis=0)
        for _ in range(_MEAN_FIELD_ITERATIONS):
            groups = (groups + softmax(fields + groups @ coupling, axis=0)) / 2
        found.append(power_masks(factors, groups, analysis))
    return np.mean(found, axis=0)
