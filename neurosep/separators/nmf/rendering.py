"""From a segment's fits, and the weights of their components, to its stems."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, Spell
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.spectrogram import Analysis
from neurosep.errors import Message, Parameter
from neurosep.nmf import caution, kernel, refinement
from neurosep.nmf.masks import masked_audio, power_masks, with_complement
from neurosep.nmf.updates import Factors
from neurosep.separators.interface import FOLLOWS_ALL, Rendered, Segment

if TYPE_CHECKING:
    from neurosep.separators.nmf import NMF

_SPEECH = Message(
    "the sources did not come apart, so the target stays close to the mixture: talkers are told "
    "apart by their directions, or by ",
    Parameter("stems", flag="stem"),
)


class Masks(NamedTuple):
    masks: Floats  # (stems but the last, bands, frames)
    factors: Factors  # of the first fit
    groups: Floats  # (stems, K): the probability that each of its components is each stem's
    refinement: float = 0.0


def render(
    nmf: NMF, segment: Segment, audio: Floats, choice: Choice | None, threads: int
) -> Rendered:
    candidates, (fits, is_music) = segment
    analysis = nmf.analysis(candidates.rate)
    spectrum, peak = analysis.levelled_stft(without_offset(audio))
    caveat: str | None = None
    if choice is None:
        found = _blind(candidates, fits, analysis)
    else:
        contrast = refinement.ContrastSettings(
            nmf.contrastive_iterations, nmf.delta, nmf.mu, nmf.beta
        )
        v = analysis.magnitudes(spectrum)
        found = _steered(v, fits, choice, analysis, contrast, threads)
        levels = np.linalg.norm(analysis.by_view(v), axis=0)
        side = choice.decisions[0].side
        mask, kept = caution.tempered(found.masks[0], levels, side, is_music)
        found = found._replace(masks=mask[None])
        if not is_music:
            caveat = _SPEECH
        elif kept < 0.5:
            caveat = FOLLOWS_ALL
    stems = masked_audio(spectrum, peak, found.masks, analysis, len(audio))
    if caveat and np.ptp(found.masks) == 0:
        stems = [found.masks.flat[0] * audio]  # to the sample, and with any offset
    saved = candidates.factors(found.factors, found.groups, analysis.frequencies)
    return Rendered(stems, saved, found.refinement, caveat=caveat)


def _blind(candidates: Candidates, fits: list[Factors], analysis: Analysis) -> Masks:
    groups = [parts.groups for parts in candidates.sets]
    masks = [power_masks(*grouped, analysis) for grouped in zip(fits, groups, strict=True)]
    return Masks(np.mean(masks, axis=0)[:-1], fits[0], groups[0])


def _steered(
    v: Floats,
    fits: list[Factors],
    choice: Choice,
    analysis: Analysis,
    contrast: refinement.ContrastSettings,
    threads: int,
) -> Masks:
    """The mean of the fits' masks, refined as far as the side can be trusted."""

    def mean_mask(weighted: list[tuple[Factors, Floats]]) -> Floats:
        masks = [power_masks(fit, with_complement(p), analysis)[0] for fit, p in weighted]
        return np.mean(masks, axis=0)

    def masks_for(decision: Spell, may_refine: bool) -> Masks:
        weighted = [(fit, p.weights) for fit, p in zip(fits, decision.posteriors, strict=True)]
        mask = mean_mask(weighted)
        trust = 0.0
        if may_refine and (decision.side > 0).any():
            trust = float(np.mean([refinement.trust(decision.side, *fit) for fit in weighted]))
        if trust:
            tiles = kernel.tile(v)
            weighted = [
                refinement.refined(tiles, *fit, decision.side, contrast, threads)
                for fit in weighted
            ]
            mask += trust * (mean_mask(weighted) - mask)
        factors, weights = weighted[0]
        return Masks(mask[None], factors, with_complement(weights), trust)

    if len(choice.decisions) == 1:
        return masks_for(choice.decisions[0], may_refine=contrast.iterations > 0)
    # Across a switch, a row of the side stands for two sounds.
    parts = [masks_for(decision, may_refine=False) for decision in choice.decisions]
    shares = np.array([decision.share for decision in choice.decisions])
    mask = np.einsum("sf,sbf->bf", shares, [part.masks[0] for part in parts])
    return parts[shares.sum(axis=1).argmax()]._replace(masks=mask[None])
