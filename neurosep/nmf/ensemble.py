"""Fit plain KL-NMF to one spectrogram several times, so that the fits' errors average out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, interpolated
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.nmf import kernel, starts
from neurosep.nmf.updates import Factors, plain_penalty, rescaled

# Each fit's size is this multiple of components × sources. Different sizes make different errors.
FIT_SIZES = (1.0, 0.875, 1.25, 1.0, 1.125, 1.0, 0.875, 1.25)
_ON_ALL_FRAMES = 0.1  # the share of the iterations that use all the frames


class EnsemblePlan(NamedTuple):
    """An EnsemblePlan holds the settings that all the fits of one spectrogram share."""

    sources: int
    components: int  # for each source
    iterations: int
    mu: float = 0.0
    beta: float = 0.0
    dictionary: Dictionary | None = None  # one source's spectra, from which some components start


def fit(
    v: Floats,
    tonality: float,
    analysis: Analysis,
    plan: EnsemblePlan,
    rngs: Sequence[np.random.Generator],
    threads: int,
) -> list[Factors]:
    """Return one fit of a (views × bands, frames) spectrogram for each random generator.

    Most iterations use only every other frame. Frames overlap, so a fit learns nearly as much that
    way, in half the time.
    """
    from_notes = len(rngs) - round(len(rngs) * starts.random_share(tonality))
    halves = [np.ascontiguousarray(v[:, first::2]) for first in (0, 1)]
    half_tiles = [kernel.tile(half) for half in halves]
    tiles = kernel.tile(v)
    on_all = math.ceil(_ON_ALL_FRAMES * plan.iterations)
    fits = []
    for number, rng in enumerate(rngs):
        size = max(plan.sources, round(FIT_SIZES[number] * plan.components * plan.sources))
        first = number % 2
        if number < from_notes:
            start = starts.from_notes(halves[first], size, tonality, analysis, rng)
        else:
            start = starts.at_random(halves[first], size, analysis, rng)
        if plan.dictionary is not None:
            starts.seed_spectra(start.w[:, : size // plan.sources], plan.dictionary, analysis)
        penalty = plain_penalty(start, plan.mu, plan.beta)
        w, h = kernel.iterate(half_tiles[first], start, penalty, plan.iterations - on_all, threads)

        h = interpolated(h, (np.arange(v.shape[1]) - first) / 2)
        start = rescaled(w, np.maximum(h, 1e-3 * h.mean(axis=1, keepdims=True)))
        penalty = plain_penalty(start, plan.mu, plan.beta)
        fits.append(kernel.iterate(tiles, start, penalty, on_all, threads))
    return fits
