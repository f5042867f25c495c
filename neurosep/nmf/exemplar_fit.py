"""Explain a mixture by its sources' exemplars, using KL-NMF in which W is nearly fixed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints, interpolated, unit_rows
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf.exemplars import NOTES, Exemplars
from neurosep.nmf.updates import Factors

# Compression gives more weight to the weak partials that tell instruments apart.
_COMPRESSION = 0.8
_ON_ALL, _ON_KEPT, _ADAPTING = 12, 6, 22  # iterations
_KEPT = 120  # exemplars of each source
_SPARSITY = 0.1  # This gently favours few notes at a time.
_FLOOR = 0.002  # This share of the mixture's mean spectrum is added to every exemplar.
_LEAST = np.float32(1e-8)


class ExemplarFit(NamedTuple):
    """An ExemplarFit holds fitted factors, and the source and note of each component."""

    factors: Factors  # of the compressed spectrogram
    notes: Ints  # (K,): the source's index × NOTES, plus the note's index

    @property
    def groups(self) -> Floats:
        """Return a (sources, K) array that is 1 where a component belongs to a source."""
        owners = self.notes // NOTES
        return (owners == np.unique(owners)[:, None]).astype(np.float32)

    def masks(self, analysis: Analysis) -> Floats:
        """Return (sources, bands, frames) power masks that sum to 1 over the sources."""
        w, h = self.factors
        models = (analysis.by_view(w[:, own] @ h[own]) for own in self.groups > 0)
        powers = np.array([np.sum(x ** (2 / _COMPRESSION), axis=0) for x in models]) + 1e-30
        return powers / powers.sum(axis=0)


def fit(v: Floats, sources: Sequence[Exemplars], analysis: Analysis) -> ExemplarFit:
    """Fit the sources' exemplars to a (views × bands, frames) spectrogram.

    Each source keeps the exemplars that it uses most, and these then adapt to the mixture. W's
    columns sum to 1 throughout.
    """
    v = v**_COMPRESSION
    views = len(analysis.by_view(v))
    w = np.tile(np.hstack([each.spectra for each in sources]) ** _COMPRESSION, (views, 1))
    w = w / w.sum(axis=0) + _FLOOR * v.sum(axis=1, keepdims=True) / v.sum()
    priors = np.concatenate([each.priors for each in sources])
    notes = np.concatenate([each.notes + NOTES * number for number, each in enumerate(sources)])
    h = np.outer(priors / priors.sum(), v[:, ::2].sum(axis=0))
    # The full set of exemplars is slow to fit, and every other frame shows which are needed.
    found = _iterate(
        v[:, ::2].copy(), ExemplarFit(Factors(w / w.sum(axis=0), h), notes), _ON_ALL, views
    )
    (w, h), notes = _most_used(found)
    h = interpolated(h, np.arange(v.shape[1]) / 2)
    found = _iterate(v, ExemplarFit(Factors(w, h), notes), _ON_KEPT, views)
    return _iterate(v, found, _ADAPTING, views, adapt=True)


def _iterate(
    v: Floats, start: ExemplarFit, iterations: int, views: int, adapt: bool = False
) -> ExemplarFit:
    """Run the multiplicative updates of the activations.

    With `adapt`, the spectra also move towards the mixture's own notes, room and microphone.
    """
    w, h = start.factors
    groups = start.groups
    rows = [slice(own[0], own[-1] + 1) for own in map(np.flatnonzero, groups)]
    shapes = unit_rows(w.T)
    same_note = [(shapes[own] @ shapes[own].T) ** 4 for own in rows]
    for iteration in range(iterations):
        h = np.maximum(h * (w.T @ (v / (w @ h))), _LEAST)
        for own, likeness in zip(rows, same_note, strict=True):
            h[own] = _sharpened(h[own], likeness)
        if adapt:
            # The solo's spectrum counts as much as an exemplar's mean activation.
            anchor = h.sum() / len(h)
            w = w * (v / (w @ h) @ h.T) + anchor * start.factors.w
            w /= w.sum(axis=0)
        elif views > 1 and iteration % 2:
            w = _panned(w, v / (w @ h) @ h.T, h.sum(axis=1), groups, views)
    return ExemplarFit(Factors(w, h), start.notes)


def _sharpened(h: Floats, same_note: Floats) -> Floats:
    """Move a source's activation in each frame towards the note that it already plays most.

    A source plays few notes at once, so this passes a wrongly assigned note on to another source.
    """
    sharp = h * (same_note @ h) ** _SPARSITY
    return np.maximum(sharp * (h.sum(axis=0) / sharp.sum(axis=0)), _LEAST)


def _panned(w: Floats, rise: Floats, use: Floats, groups: Floats, views: int) -> Floats:
    """Apply NMF's update of W, restricted to one gain for each source in each view.

    `rise` is RHᵀ, where R is V / WH, and `use` holds the sums of H's rows.
    """
    by_view = w.reshape(views, -1, w.shape[1])
    heard = (by_view * rise.reshape(by_view.shape)).sum(axis=1) @ groups.T
    modelled = (by_view.sum(axis=1) * use) @ groups.T
    gains = np.maximum(heard / modelled, 0.1) @ groups
    moved = np.maximum(by_view * gains[:, None], 1e-12).reshape(w.shape)
    return moved / moved.sum(axis=0)


def _most_used(found: ExemplarFit) -> ExemplarFit:
    w, h = found.factors
    use = h.sum(axis=1)
    ranked = (own[np.argsort(-use[own])] for own in map(np.flatnonzero, found.groups))
    kept = np.concatenate([own[:_KEPT] for own in ranked])
    return ExemplarFit(Factors(w[:, kept], h[kept]), found.notes[kept])
