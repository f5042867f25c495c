"""Find the sources that have no solo, which together are called "the rest".

Components that were free to learn those sources would also take the notes of the other sources. So
NMF is first fitted to the mixture blindly. Each component then goes to a solo that it resembles, or
else to the rest.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.special import softmax

from neurosep.arrays import Floats, standardised
from neurosep.attention.parts import Parts
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf import exemplars
from neurosep.nmf.exemplars import Exemplars
from neurosep.nmf.masks import power_masks
from neurosep.nmf.updates import Factors
from neurosep.separators.interface import Segment

_MEAN_FIELD_ITERATIONS = 30


def learn(
    v: Floats,
    blind: Segment,
    solos: Sequence[Exemplars],
    analysis: Analysis,
    rng: np.random.Generator,
) -> Exemplars:
    """Learn exemplars for the rest, from the part of the mixture that its components hold.

    `v` is the (views × bands, frames) spectrogram, and `blind` holds the blind fits.
    """
    masks = []
    for factors, parts in _fits(blind):
        likeness = -np.log(1.01 - np.array([solo.likeness(parts.spectra) for solo in solos]))
        fields = np.vstack([standardised(likeness), np.zeros(len(factors.h))])
        groups = softmax(fields, axis=0)
        for _ in range(_MEAN_FIELD_ITERATIONS):
            groups = (groups + softmax(fields + groups @ parts.coupling, axis=0)) / 2
        masks.append(power_masks(factors, groups, analysis)[-1])
    levels = np.linalg.norm(analysis.by_view(v), axis=0)
    return exemplars.learn(np.mean(masks, axis=0) * levels, analysis, rng)


def named(blind: Segment, masks: Floats, names: Sequence[str], analysis: Analysis) -> Segment:
    """Regroup the blind components by how much of each lies under each named source's mask.

    `masks` is (sources, bands, frames).
    """
    sets = []
    for (w, h), parts in _fits(blind):
        spectra = analysis.by_view(w).sum(axis=0)
        under = np.sum(spectra.T @ masks * h, axis=2, dtype=np.float64) + 1e-30
        sets.append(parts._replace(groups=under / under.sum(axis=0), names=tuple(names)))
    return blind._replace(candidates=blind.candidates._replace(sets=sets))


def _fits(blind: Segment) -> list[tuple[Factors, Parts]]:
    return list(zip(blind.fit.factors, cast(list[Parts], blind.candidates.sets), strict=True))
