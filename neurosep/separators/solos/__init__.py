"""Solos as the key to a mixture: each source that has one is a candidate, and the rest another."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice
from neurosep.attention.sources import WholeSources
from neurosep.dsp.masks import masked_audio
from neurosep.dsp.segments import AudioStream, Span, cut, join, share_threads
from neurosep.dsp.solo import Solo
from neurosep.dsp.spectrogram import Analysis
from neurosep.separators import spatial, whole
from neurosep.separators.interface import Given, Rendered, Segment
from neurosep.separators.nmf import paper
from neurosep.separators.solos import exemplars, fitting, rest
from neurosep.separators.solos.exemplars import NOTES, Exemplars
from neurosep.settings import Settings, Stage
from neurosep.spatial import tracking
from neurosep.threads import in_order


def objection(mixture: AudioStream, settings: Settings, given: Given) -> str | None:
    return None if given.solos else ""


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    if settings.method == "paper":
        return paper.propose(mixture, spans, settings, given, threads)
    analysis = Analysis(mixture.rate, settings.n_fft, settings.hop_length)
    names = given.names(settings.sources)

    def learn(solo: Solo) -> Exemplars:
        rng = settings.random(Stage.SOLO)
        return solo.learnt(analysis, lambda v: exemplars.learn(v, analysis, rng), settings.seed)

    solos = list(in_order(learn, given.solos.values(), threads))
    # Where the channels tell all the sources apart, they do it far better than timbre can.
    enough = settings.sources <= mixture.channels or settings.separator == "spatial"
    if enough and settings.separator != "nmf" and not spatial.objection(mixture, settings, given):
        images = cut(tracking.follow(mixture, settings.sources, settings.seed, threads), spans)
        blocks = join(_in_the_solos_order(images, solos, analysis), spans)
        return whole.offer(blocks, names, spans, mixture.rate, settings.hop_length)

    workers, threads_each = share_threads(threads, len(spans))

    def segment(part: tuple[Span, Floats]) -> Segment:
        return _by_timbre(*part, solos, names, analysis, settings, threads_each)

    return in_order(segment, zip(spans, cut(mixture.blocks(), spans), strict=True), workers)


def _by_timbre(
    span: Span,
    audio: Floats,
    solos: list[Exemplars],
    names: Sequence[str],
    analysis: Analysis,
    settings: Settings,
    threads: int,
) -> Segment:
    v = analysis.magnitudes(analysis.levelled_stft(audio)[0])
    levels = np.linalg.norm(analysis.by_view(v), axis=0)
    first_pass = None
    if len(solos) < len(names):  # what a first pass leaves serves as the rest's solo
        first_pass = rest.masks(v, solos, span, analysis, settings, threads)
        rng = settings.random(Stage.SOLO, span.number)
        solos = [*solos, exemplars.learn(first_pass[-1] * levels, analysis, rng)]
    found = fitting.fit(v, solos, analysis)
    masks = found.masks(analysis)
    if first_pass is not None:
        masks = (masks + first_pass) / 2

    # Each note takes its share of its source's envelope.
    parts = np.arange(len(names) * NOTES)
    notes = ((found.notes == parts[:, None]) @ found.factors.h).reshape(len(names), NOTES, -1)
    envelopes = np.einsum("sbt,bt->st", masks, levels, dtype=np.float64)[:, None]
    energies = divided(notes, notes.sum(axis=1, keepdims=True)) * envelopes
    sources = WholeSources(energies.reshape(len(parts), -1), names, parts // NOTES)
    candidates = Candidates.of(span, analysis.rate, analysis.hop_length, [sources])
    saved = candidates.factors(*found.factors, found.groups, analysis.frequencies)
    return Segment(candidates, partial(_render, masks, saved, analysis))


def _render(
    masks: Floats,
    factors: dict[str, Floats],
    analysis: Analysis,
    audio: Floats,
    choice: Choice | None,
    settings: Settings,
    threads: int,
) -> Rendered:
    spectrum, peak = analysis.levelled_stft(audio)
    wanted = masks[:-1]
    if choice is not None:
        weights = choice.probabilities
        wanted = np.einsum("st,sbt->bt", np.float32(weights), masks)[None]
        attended = np.mean(weights, axis=1) @ factors["groups"]
        factors = factors | {"groups": np.stack([attended, 1 - attended])}
    stems = masked_audio(spectrum, peak, wanted, analysis, len(audio))
    return Rendered(stems, factors)


def _in_the_solos_order(
    segments: Iterator[Floats], solos: list[Exemplars], analysis: Analysis
) -> Iterator[Floats]:
    """Pair (sources, samples, channels) with the solos, by all that has been heard so far."""
    matched = heard = np.zeros(())
    for images in segments:
        peak = np.abs(images).max()
        spectrograms = [analysis.levels(divided(image, peak), analysis.n_fft) for image in images]
        matches = [[solo.likeness(v) @ v.sum(axis=0) for v in spectrograms] for solo in solos]
        matched = matched + np.array(matches)
        heard = heard + np.array([v.sum() for v in spectrograms])
        order = linear_sum_assignment(divided(matched, heard), maximize=True)[1]
        others = np.delete(images, order, axis=0)
        yield np.array([*images[order], *([others.sum(axis=0)] if len(others) else [])])
