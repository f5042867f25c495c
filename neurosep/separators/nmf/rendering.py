"""Make a segment's stems from its NMF fits and the weights of their components."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats, correlations, divided, interpolated
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, Spell
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.spectrogram import Analysis
from neurosep.errors import Message, Parameter
from neurosep.features.envelope import COMPRESSION
from neurosep.nmf import kernel, refinement
from neurosep.nmf.masks import masked_audio, power_masks, with_complement
from neurosep.nmf.updates import Factors
from neurosep.separators.interface import Rendered, Segment

if TYPE_CHECKING:
    from neurosep.separators.nmf import NMF

# This is a correlation with the mixture's envelope. One of two equally loud sources reaches 0.6 to
# 0.9.
_STRONG = 0.3
# As the correlation of the two masks rises through this range, the weight of the guide track's mask
# rises from 0 to the given maximum.
_AGREEING, _MOST_GUIDED = (0.2, 0.5), 0.6
_BY_DIRECTION = Message(
    "To separate talkers, use a recording in which they come from different directions, or give "
    "their own tracks with ",
    Parameter("stems", flag="stem"),
    ".",
)
_NOT_APART = Message(
    "The sources did not come apart, so the target is the mixture. ", _BY_DIRECTION
)
_HARDLY_APART = Message("The target still holds much of the mixture. ", _BY_DIRECTION)


class Masks(NamedTuple):
    """Masks holds the masks of a segment's stems, and the factors that may be saved with them."""

    masks: Floats  # (all stems but the last, bands, frames)
    factors: Factors  # of the first fit
    groups: Floats  # (stems, K): the probability that each component belongs to each stem
    refinement: float = 0.0


def render(
    nmf: NMF, segment: Segment, audio: Floats, choice: Choice | None, threads: int
) -> Rendered:
    """Mask the segment's (samples, channels) audio to give the target, or the blind sources.

    NMF hardly separates talkers. So if speech is steered by side information that is not a guide
    track, the result carries a warning or a caveat.
    """
    candidates, (fits, is_music) = segment
    analysis = nmf.analysis(candidates.rate)
    spectrum, peak = analysis.levelled_stft(without_offset(audio))
    caveat: str | None = None
    warnings: list[str] = []
    if choice is None:
        found = _blind(candidates, fits, analysis)
    else:
        contrast = refinement.ContrastSettings(
            nmf.contrastive_iterations, nmf.delta, nmf.mu, nmf.beta
        )
        v = analysis.magnitudes(spectrum)
        found = _steered(v, fits, choice, analysis, contrast, threads)
        if choice.side.shares:
            found = found._replace(masks=_with_guide(found.masks[0], v, choice, analysis)[None])
        elif not is_music and _is_strong(choice):
            warnings = [_HARDLY_APART]
        elif not is_music:
            caveat = _NOT_APART
    stems = masked_audio(spectrum, peak, found.masks, analysis, len(audio))
    saved = candidates.factors(found.factors, found.groups, analysis.frequencies)
    return Rendered(stems, saved, found.refinement, warnings=warnings, caveat=caveat)


def _with_guide(mask: Floats, v: Floats, choice: Choice, analysis: Analysis) -> Floats:
    """Average a (bands, frames) mask with the guide track's own mask, as far as they agree.

    The masks agree if the guide track holds the source's actual sound, and not if it is only a
    hummed tune.
    """
    side = choice.side
    assert side.shares
    values, hz = side.shares
    frames = np.rint(side.own_times(choice.candidates.times) * side.rate).astype(int)
    bands = np.interp(analysis.frequencies, hz, np.arange(len(hz)))
    guided = interpolated(values.take(frames, axis=1, mode="clip").T.astype(np.float32), bands).T
    is_known = np.outer(analysis.frequencies <= hz[-1], side.covers(choice.candidates.times))
    loudness = np.linalg.norm(analysis.by_view(v), axis=0) * is_known + 1e-12
    (ours, both), (_, theirs) = np.cov(mask.ravel(), guided.ravel(), aweights=loudness.ravel())
    weight = np.interp(divided(both, np.sqrt(ours * theirs)), _AGREEING, (0, _MOST_GUIDED))
    return (mask + weight * is_known * (guided - mask)).astype(np.float32)


def _is_strong(choice: Choice) -> bool:
    """Return whether the side information is strong enough for NMF to use on speech.

    Speech has no recurring notes, so NMF separates talkers only a little, and only if the side
    information correlates strongly with the mixture's envelope.
    """
    mixture = choice.candidates.envelopes.sum(axis=0)
    side = choice.decisions[0].side.sum(axis=0, keepdims=True)
    return bool(correlations(side, np.array([mixture, mixture**COMPRESSION])).max() > _STRONG)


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
    """Return the mean of the fits' masks, refined as far as the side can be trusted."""

    def mean_mask(weighted: list[tuple[Factors, Floats]]) -> Floats:
        masks = [power_masks(fit, with_complement(p), analysis)[0] for fit, p in weighted]
        return np.mean(masks, axis=0)

    def masks_for(decision: Spell, may_refine: bool) -> Masks:
        weighted = [(fit, p.weights) for fit, p in zip(fits, decision.posteriors, strict=True)]
        mask = mean_mask(weighted)
        trust = 0.0
        if may_refine and choice.side.shares:  # The rows describe the attended source itself.
            trust = 1.0
        elif may_refine and (decision.side > 0).any():
            trust = float(np.mean([refinement.trust(decision.side, *fit) for fit in weighted]))
        if trust:
            tiles = kernel.tile(v)
            weighted = [
                refinement.refined(tiles, *fit, decision.side, contrast, threads)
                for fit in weighted
            ]
            mask += (
                trust * choice.side.covers(choice.candidates.times) * (mean_mask(weighted) - mask)
            )
        factors, weights = weighted[0]
        return Masks(mask[None], factors, with_complement(weights), trust)

    if len(choice.decisions) == 1:
        return masks_for(choice.decisions[0], may_refine=contrast.iterations > 0)
    # Across a switch, one row of the side describes two sources, so the masks are not refined.
    parts = [masks_for(decision, may_refine=False) for decision in choice.decisions]
    shares = np.array([decision.share for decision in choice.decisions])
    mask = np.einsum("sf,sbf->bf", shares, [part.masks[0] for part in parts])
    return parts[shares.sum(axis=1).argmax()]._replace(masks=mask[None])
