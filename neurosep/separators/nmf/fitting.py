"""Fitting NMF to each segment of a mixture, several times over."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, interpolated
from neurosep.attention.candidates import Candidates
from neurosep.attention.parts import Parts
from neurosep.dsp.segments import AudioStream, Span, cut, share_threads
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.nmf import kernel
from neurosep.nmf.updates import Factors, energies, plain_penalty, rescaled
from neurosep.separators.interface import Given, Segment
from neurosep.separators.nmf import affinity, blind, rendering, starts
from neurosep.settings import Settings, Stage
from neurosep.threads import in_order

# Of components × sources. Fits of different sizes make different mistakes, which average out.
FIT_SIZES = (1.0, 0.875, 1.25, 1.0, 1.125, 1.0, 0.875, 1.25)
# From noisy to tonal. A component that is one note says more of its source than one of noise does.
_PURITY = ((0.3, 0.7), (0.5, 2.0))
_ON_ALL_FRAMES = 0.1  # the share of the iterations


class Fits(NamedTuple):
    """Of one segment, with the blind sources numbered alike in all."""

    factors: list[Factors]
    sets: list[Parts]
    picture: blind.Picture


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    analysis = Analysis(mixture.rate, settings.n_fft, settings.hop_length)
    workers, threads_each = share_threads(threads, len(spans))

    def fit_segment(part: tuple[Span, Floats]) -> Fits:
        span, audio = part
        v = analysis.magnitudes(analysis.levelled_stft(audio)[0])
        fits = ensemble(v, FIT_SIZES, span, analysis, settings, threads_each, given.dictionary)
        couplings = [affinity.coupling(factors, analysis) for factors in fits]
        rng = settings.random(Stage.SPLIT, span.number)
        groups = [blind.split(coupling, settings.sources, rng) for coupling in couplings]
        groups, picture = blind.numbered_alike(fits, groups, v, analysis)
        grouped = zip(fits, groups, couplings, strict=True)
        purity = float(np.interp(starts.tonality(v, analysis), *_PURITY))
        return Fits(fits, [as_parts(*each, analysis, purity) for each in grouped], picture)

    fitted = in_order(fit_segment, zip(spans, cut(mixture.blocks(), spans), strict=True), workers)
    for candidates, fits in in_one_order(fitted, spans, analysis):
        yield Segment(candidates, partial(rendering.render, candidates, fits, analysis))


def ensemble(
    v: Floats,
    sizes: Sequence[float],
    span: Span,
    analysis: Analysis,
    settings: Settings,
    threads: int,
    dictionary: Dictionary | None = None,
) -> list[Factors]:
    """Plain KL-NMF of a (views × bands, frames) spectrogram, once for each of `sizes`.

    Frames overlap, so a fit learns nearly as much from every other one, in half the time.
    """
    tonal = starts.tonality(v, analysis)
    from_notes = len(sizes) - round(len(sizes) * starts.random_share(tonal))
    halves = [np.ascontiguousarray(v[:, first::2]) for first in (0, 1)]
    half_tiles = [kernel.tile(half) for half in halves]
    tiles = kernel.tile(v)
    last = round(_ON_ALL_FRAMES * settings.iterations + 0.49)
    fits = []
    for number, share in enumerate(sizes):
        size = max(settings.sources, round(share * settings.components * settings.sources))
        rng = settings.random(Stage.FIT, span.number, number)
        first = number % 2
        if number < from_notes:
            start = starts.from_notes(halves[first], size, tonal, analysis, rng)
        else:
            start = starts.at_random(halves[first], size, analysis, rng)
        if dictionary is not None:
            starts.seed_spectra(start.w[:, : size // settings.sources], dictionary, analysis)
        penalty = plain_penalty(start, settings.mu, settings.beta)
        w, h = kernel.iterate(
            half_tiles[first], start, penalty, settings.iterations - last, threads
        )
        h = interpolated(h, (np.arange(v.shape[1]) - first) / 2)
        start = rescaled(w, np.maximum(h, 1e-3 * h.mean(axis=1, keepdims=True)))
        penalty = plain_penalty(start, settings.mu, settings.beta)
        fits.append(kernel.iterate(tiles, start, penalty, last, threads))
    return fits


def as_parts(
    factors: Factors, groups: Floats, coupling: Floats, analysis: Analysis, purity: float = 1.0
) -> Parts:
    return Parts(energies(factors), groups, coupling, analysis.shapes(factors.w), purity)


def in_one_order(
    fitted: Iterator[Fits], spans: Sequence[Span], analysis: Analysis
) -> Iterator[tuple[Candidates, list[Factors]]]:
    """Number each segment's blind sources as the one before does, by the frames that they share."""
    earlier = None
    for span, (fits, sets, picture) in zip(spans, fitted, strict=True):
        if earlier is not None:
            shift = (span.start - spans[span.number - 1].start) // analysis.hop_length
            order = blind.match(picture, earlier[..., shift:])
            sets = [parts._replace(groups=parts.groups[order]) for parts in sets]
            picture = picture[order]
        earlier = picture
        yield Candidates.of(span, analysis.rate, analysis.hop_length, sets), fits
