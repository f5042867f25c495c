"""A segment's mask for the attended source, by either method."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, correlations
from neurosep.nmf import kernel
from neurosep.nmf.contrastive import rectified
from neurosep.nmf.spectrogram import Analysis
from neurosep.nmf.updates import Factors, Penalty
from neurosep.separation import evidence, refinement
from neurosep.separation.attention import Stretch, tally_seconds
from neurosep.separation.fitting import Segment
from neurosep.separation.grouping import attended_probability
from neurosep.separation.masks import wiener_masks, with_complement
from neurosep.separation.settings import Settings, Stage
from neurosep.separation.side import Refit

_REFIT_INTERVAL = 100  # iterations, as in the paper
_SWITCH_SECONDS = 1.0  # over which the mask passes from one source to the other


class Steered(NamedTuple):
    mask: Floats  # (bands, frames)
    factors: Factors  # of the first fit
    attended: Floats  # (K,), the probability that each of its components is the target's
    refinement: float  # the share of the mask that comes from contrastive NMF


class Steering(NamedTuple):
    analysis: Analysis
    settings: Settings
    threads: int
    refit: Refit | None

    def by_evidence(
        self, segment: Segment, v: Floats, side: Floats, stretches: list[Stretch]
    ) -> Steered:
        parts = [self._stretch(segment, v, side, stretch) for stretch in stretches]
        if len(parts) == 1:
            return parts[0]
        shares = np.zeros((len(parts), len(segment.times)), np.float32)
        for share, stretch in zip(shares, stretches, strict=True):
            share[stretch.frames] = 1
        shares = uniform_filter1d(shares, round(_SWITCH_SECONDS * self.analysis.frame_rate) + 1)
        mask = np.einsum("sf,sbf->bf", shares, [part.mask for part in parts])
        return parts[shares.sum(axis=1).argmax()]._replace(mask=mask)

    def by_paper(self, segment: Segment, v: Floats, side: Floats) -> Steered:
        """The first K / sources components are attended, whatever they have learnt so far."""
        settings, factors, tiles = self.settings, segment.fits[0].factors, kernel.tile(v)
        attended = np.arange(len(factors.h)) < settings.components
        total = settings.contrastive_iterations
        for done in range(0, total, _REFIT_INTERVAL):
            if done and self.refit:
                side = self.refit(_targets(side, factors, attended * 1.0), segment.times)
            penalty = Penalty(rectified(side), attended, settings.delta, settings.mu, settings.beta)
            steps = min(_REFIT_INTERVAL, total - done)
            factors = kernel.iterate(tiles, factors, penalty, steps, self.threads)
        return Steered(self._mask(factors, attended * 1.0), factors, attended * 1.0, 1.0)

    def _stretch(self, segment: Segment, v: Floats, side: Floats, stretch: Stretch) -> Steered:
        memberships = self._group(segment, side, stretch)
        if self.refit:
            targets = _targets(side, segment.fits[0].factors, memberships[0])
            side = self.refit(targets, segment.times)
            memberships = self._group(segment, side, stretch)
        grouped = [(fit.factors, p) for fit, p in zip(segment.fits, memberships, strict=True)]
        mask = np.mean([self._mask(*fit) for fit in grouped], axis=0)
        whole = stretch.frames == slice(0, None)
        trust = 0.0
        if whole and self.settings.contrastive_iterations and (side > 0).any():
            trust = float(np.mean([refinement.trust(side, *fit) for fit in grouped]))
        if trust:
            tiles = kernel.tile(v)
            grouped = [
                refinement.refined(tiles, *fit, side, self.settings, self.threads)
                for fit in grouped
            ]
            mask += trust * (np.mean([self._mask(*fit) for fit in grouped], axis=0) - mask)
        return Steered(mask, *grouped[0], trust)

    def _group(self, segment: Segment, side: Floats, stretch: Stretch) -> list[Floats]:
        own = tally_seconds(segment, side, self.analysis.frame_rate)
        rng = self.settings.random(Stage.GROUP, segment.span.number, stretch.frames.start)
        return [
            attended_probability(
                evidence.weigh(tally.total(stretch.seconds).plus(borrowed)), fit.coupling, rng
            )
            for fit, tally, borrowed in zip(segment.fits, own, stretch.borrowed, strict=True)
        ]

    def _mask(self, factors: Factors, attended: Floats) -> Floats:
        return wiener_masks(factors, with_complement(attended), self.analysis)[0]


def _targets(side: Floats, factors: Factors, attended: Floats) -> Floats:
    """What each row should have decoded: the attended envelope, or its likeliest activation."""
    if len(side) == 1:
        return attended[None] @ evidence.energies(factors)
    return factors.h[np.argmax((1 + correlations(side, factors.h)) * attended, axis=1)]
