"""Divide a mixture among its sources, using exemplar spectra from their solos."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice
from neurosep.attention.sources import WholeSources
from neurosep.dsp.offsets import SOURCES_OWN, without_offset
from neurosep.dsp.segments import (
    AudioStream,
    Span,
    each_segment,
    pieces,
)
from neurosep.dsp.spectrogram import Analysis
from neurosep.nmf import exemplar_fit, exemplars
from neurosep.nmf.exemplars import NOTES
from neurosep.nmf.masks import masked_audio, with_complement
from neurosep.seeds import Stage, random_stream
from neurosep.separators.interface import Rendered, Segment
from neurosep.separators.solos import rest

if TYPE_CHECKING:
    from neurosep.separators.solos import Solos


class Divided(NamedTuple):
    """A Divided holds the masks of one segment's sources, and the fit that gave them."""

    masks: Floats  # (sources, bands, frames)
    found: exemplar_fit.ExemplarFit
    analysis: Analysis


def propose(
    options: Solos, mixture: AudioStream, spans: Sequence[Span], threads: int
) -> Iterator[Segment]:
    """Yield a segment for each span, by fitting the solos' exemplars to the mixture.

    If some source has no solo, a blind NMF first supplies exemplars for the rest.
    """
    analysis = options.analysis(mixture.rate)
    names = options.source_names
    solos = exemplars.of_solos(options.solos.values(), analysis, options.seed, threads)

    def offer(span: Span, v: Floats, found: exemplar_fit.ExemplarFit) -> Segment:
        masks = found.masks(analysis)
        levels = np.linalg.norm(analysis.by_view(v), axis=0)
        sources = _by_note(found, np.einsum("sbt,bt->st", masks, levels, dtype=np.float64), names)
        candidates = Candidates.of(span, analysis.rate, analysis.hop_length, [sources])
        return Segment(candidates, Divided(masks, found, analysis))

    def divide(span: Span, audio: Floats, threads: int) -> Segment:
        v = analysis.spectrogram(audio)
        return offer(span, v, exemplar_fit.fit(v, solos, analysis))

    def divide_with_rest(blind: Segment, audio: Floats) -> Segment:
        span, v = blind.candidates.span, analysis.spectrogram(audio)
        rng = random_stream(options.seed, Stage.SOLO, span.number)
        found = exemplar_fit.fit(v, [*solos, rest.learn(v, blind, solos, analysis, rng)], analysis)
        if options.only_name:
            return rest.named(blind, found.masks(analysis), names, analysis)
        return offer(span, v, found)

    if len(solos) == len(names):
        return each_segment(divide, mixture, spans, threads)
    fitted = options.unaided.propose(mixture, spans, threads)
    return map(divide_with_rest, fitted, pieces(mixture, spans))


def render(segment: Segment, audio: Floats, choice: Choice | None) -> Rendered:
    """Mask the (samples, channels) audio to give the target, or the blind sources."""
    masks, found, analysis = segment.fit
    wanted, groups = masks[:-1], found.groups
    if choice is not None:
        wanted = np.einsum("st,sbt->bt", np.float32(choice.probabilities), masks)[None]
        groups = with_complement(choice.probabilities.mean(axis=1) @ groups)
    spectrum, peak = analysis.levelled_stft(without_offset(audio, SOURCES_OWN))
    stems = masked_audio(spectrum, peak, wanted, analysis, len(audio))
    return Rendered(stems, segment.candidates.factors(found.factors, groups, analysis.frequencies))


def _by_note(found: exemplar_fit.ExemplarFit, envelopes: Floats, names: list[str]) -> WholeSources:
    """Split each source's envelope, a row of (sources, frames), among the source's notes."""
    parts = np.arange(len(names) * NOTES)
    notes = ((found.notes == parts[:, None]) @ found.factors.h).reshape(len(names), NOTES, -1)
    energies = divided(notes, notes.sum(axis=1, keepdims=True)) * envelopes[:, None]
    return WholeSources(energies.reshape(len(parts), -1), names, parts // NOTES)
