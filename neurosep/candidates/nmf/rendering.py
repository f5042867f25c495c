"""From a segment's fits, and the weights of their components, to its stems."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, Decision, refit_targets
from neurosep.audio.masks import filtered, wiener_masks, with_complement
from neurosep.audio.spectrogram import Analysis
from neurosep.candidates.interface import Rendered
from neurosep.candidates.nmf import refinement
from neurosep.nmf import kernel
from neurosep.nmf.contrastive import rectified
from neurosep.nmf.updates import Factors, Penalty, energies
from neurosep.settings import Settings

_REFIT_INTERVAL = 100  # iterations, as in the paper


class Masks(NamedTuple):
    masks: Floats  # (stems but the last, bands, frames)
    factors: Factors  # of the first fit
    groups: Floats  # (stems, K): the probability that each of its components is each stem's
    refinement: float = 0.0
    shares: Floats | None = None


def render(
    candidates: Candidates,
    fits: list[Factors],
    analysis: Analysis,
    audio: Floats,
    choice: Choice | None,
    settings: Settings,
    threads: int,
) -> Rendered:
    spectrum, peak = analysis.levelled_stft(audio)
    if choice is None:
        found = _blind(candidates, fits, analysis)
    else:
        steer = _by_paper if settings.method == "paper" else _by_evidence
        found = steer(analysis.magnitudes(spectrum), fits, choice, analysis, settings, threads)
    spectra = (filtered(spectrum, mask, analysis) for mask in found.masks)
    stems = [peak * analysis.istft(part, len(audio)) for part in spectra]
    saved = found.factors._asdict() | {"groups": found.groups, "times": candidates.times}
    if candidates.span.number == 0:
        saved["frequencies"] = analysis.frequencies
    return Rendered(stems, saved, found.refinement, found.shares)


def _blind(candidates: Candidates, fits: list[Factors], analysis: Analysis) -> Masks:
    groups = [parts.groups for parts in candidates.sets]
    masks = [wiener_masks(*grouped, analysis) for grouped in zip(fits, groups, strict=True)]
    return Masks(np.mean(masks, axis=0)[:-1], fits[0], groups[0])


def _by_evidence(
    v: Floats,
    fits: list[Factors],
    choice: Choice,
    analysis: Analysis,
    settings: Settings,
    threads: int,
) -> Masks:
    """The mean of the fits' masks, refined as far as the side can be trusted."""

    def mean_mask(weighted: list[tuple[Factors, Floats]]) -> Floats:
        return np.mean([_target_mask(*fit, analysis) for fit in weighted], axis=0)

    def masks_for(decision: Decision, may_refine: bool) -> Masks:
        weighted = [(fit, p.weights) for fit, p in zip(fits, decision.posteriors, strict=True)]
        mask = mean_mask(weighted)
        trust = 0.0
        if may_refine and (decision.side > 0).any():
            trust = float(np.mean([refinement.trust(decision.side, *fit) for fit in weighted]))
        if trust:
            tiles = kernel.tile(v)
            weighted = [
                refinement.refined(tiles, *fit, decision.side, settings, threads)
                for fit in weighted
            ]
            mask += trust * (mean_mask(weighted) - mask)
        factors, weights = weighted[0]
        return Masks(mask[None], factors, with_complement(weights), trust)

    if len(choice.decisions) == 1:
        return masks_for(choice.decisions[0], may_refine=settings.contrastive_iterations > 0)
    # Across a switch, a row of the side stands for two sounds.
    parts = [masks_for(decision, may_refine=False) for decision in choice.decisions]
    shares = np.array([decision.share for decision in choice.decisions])
    mask = np.einsum("sf,sbf->bf", shares, [part.masks[0] for part in parts])
    return parts[shares.sum(axis=1).argmax()]._replace(masks=mask[None])


def _by_paper(
    v: Floats,
    fits: list[Factors],
    choice: Choice,
    analysis: Analysis,
    settings: Settings,
    threads: int,
) -> Masks:
    """The first K / sources components are attended, whatever they have learnt so far."""
    times = choice.candidates.times
    side = choice.side.at(times)
    tiles = kernel.tile(v)
    factors = fits[0]
    attended = np.arange(len(factors.h)) < settings.components
    weights = attended.astype(float)
    total = settings.contrastive_iterations
    for done in range(0, total, _REFIT_INTERVAL):
        if done and choice.side.refit:
            side = choice.side.refit(refit_targets(side, energies(factors), weights), times)
        penalty = Penalty(rectified(side), attended, settings.delta, settings.mu, settings.beta)
        steps = min(_REFIT_INTERVAL, total - done)
        factors = kernel.iterate(tiles, factors, penalty, steps, threads)
    mask = _target_mask(factors, weights, analysis)
    # These factors have been made to fit the side, so the confidence rests on the blind ones.
    w, h = fits[0]
    shares = divided(np.sum((w.T @ mask) * h, axis=1), energies(fits[0]).sum(axis=1))
    return Masks(mask[None], factors, with_complement(weights), 1.0, shares)


def _target_mask(factors: Factors, weights: Floats, analysis: Analysis) -> Floats:
    return wiener_masks(factors, with_complement(weights), analysis)[0]
