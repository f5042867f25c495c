"""Fit NMF to each segment of a mixture, and guess which components belong together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.attention.candidates import Candidates
from neurosep.attention.parts import Parts
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, Span, each_segment
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf import affinity, blind, ensemble, starts
from neurosep.nmf.updates import Factors, energies
from neurosep.seeds import Stage, random_stream
from neurosep.separators.interface import Segment

if TYPE_CHECKING:
    from neurosep.separators.nmf import NMF

# This maps the tonality, from noisy to tonal, to the purity of the components. A component that is
# one note says more about its source than a noisy component does.
_PURITY = ((0.3, 0.7), (0.5, 2.0))


class SegmentFits(NamedTuple):
    """SegmentFits holds the NMF fits of one segment, and whether the segment is music."""

    factors: list[Factors]
    is_music: bool


class Grouped(NamedTuple):
    """A Grouped holds one segment's fits, with the blind sources in the same order in each."""

    fit: Any  # This becomes `Segment.fit`.
    sets: list[Parts]
    picture: blind.Picture


def propose(
    nmf: NMF, mixture: AudioStream, spans: Sequence[Span], threads: int
) -> Iterator[Segment]:
    """Yield a segment for each span, whose candidates are the components of several fits."""
    analysis = nmf.analysis(mixture.rate)

    def fit(span: Span, audio: Floats, threads: int) -> Grouped:
        v = analysis.spectrogram(audio)
        tonality = starts.tonality(v, analysis)
        fits = fit_ensemble(nmf, v, tonality, analysis, span, len(ensemble.FIT_SIZES), threads)
        couplings = [affinity.coupling(factors, analysis) for factors in fits]
        rng = random_stream(nmf.seed, Stage.SPLIT, span.number)
        groups = [blind.split(coupling, nmf.source_count, rng) for coupling in couplings]
        groups, picture = blind.numbered_alike(fits, groups, v, analysis)
        purity = float(np.interp(tonality, *_PURITY))
        sets = [
            Parts(energies(factors), own, coupling, analysis.shapes(factors.w), purity)
            for factors, own, coupling in zip(fits, groups, couplings, strict=True)
        ]
        return Grouped(SegmentFits(fits, music.is_music(audio, mixture.rate)), sets, picture)

    for candidates, fits in in_one_order(
        each_segment(fit, mixture, spans, threads), spans, analysis
    ):
        yield Segment(candidates, fits)


def fit_ensemble(
    nmf: NMF, v: Floats, tonality: float, analysis: Analysis, span: Span, fits: int, threads: int
) -> list[Factors]:
    """Return `fits` NMF fits of the (views × bands, frames) spectrogram `v` of one span."""
    plan = ensemble.EnsemblePlan(
        nmf.source_count, nmf.components, nmf.iterations, nmf.mu, nmf.beta, nmf.dictionary
    )
    rngs = [random_stream(nmf.seed, Stage.FIT, span.number, number) for number in range(fits)]
    return ensemble.fit(v, tonality, analysis, plan, rngs, threads)


def in_one_order(
    fitted: Iterator[Grouped], spans: Sequence[Span], analysis: Analysis
) -> Iterator[tuple[Candidates, Any]]:
    """Yield each segment's candidates and fit, with the blind sources in a consistent order.

    Each segment's sources are matched to those of the previous segment, over the frames that the
    two segments share.
    """
    earlier = None
    for span, (fits, sets, picture) in zip(spans, fitted, strict=True):
        if earlier is not None:
            shift = (span.start - spans[span.number - 1].start) // analysis.hop_length
            order = blind.match(picture, earlier[..., shift:])
            sets = [parts._replace(groups=parts.groups[order]) for parts in sets]
            picture = picture[order]
        earlier = picture
        yield Candidates.of(span, analysis.rate, analysis.hop_length, sets), fits
