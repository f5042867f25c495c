"""Fitting NMF to each segment of a mixture, several times over."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.parts import Parts
from neurosep.audio.masks import wiener_masks
from neurosep.audio.segments import AudioStream, Span, cut, share_threads
from neurosep.audio.spectrogram import Analysis, Dictionary
from neurosep.candidates.interface import Given, Segment
from neurosep.candidates.nmf import affinity, blind, rendering
from neurosep.nmf import kernel
from neurosep.nmf.updates import Factors, energies, plain_penalty, rescaled
from neurosep.settings import Settings, Stage
from neurosep.threads import in_order


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    banded = settings.method != "paper"
    analysis = Analysis(mixture.rate, settings.n_fft, settings.hop_length, banded)
    workers, threads_each = share_threads(threads, len(spans))

    def fit(part: tuple[Span, Floats]) -> tuple[list[Factors], list[Parts], blind.Picture]:
        return _fit_segment(*part, analysis, settings, threads_each, given.dictionary)

    fitted = in_order(fit, zip(spans, cut(mixture.blocks(), spans), strict=True), workers)
    earlier = None
    for span, (fits, sets, picture) in zip(spans, fitted, strict=True):
        if earlier is not None:
            shift = (span.start - spans[span.number - 1].start) // settings.hop_length
            order = blind.match(picture, earlier[..., shift:])
            sets = [parts._replace(groups=parts.groups[order]) for parts in sets]
            picture = picture[order]
        earlier = picture
        times = span.start / analysis.rate + np.arange(picture.shape[2]) / analysis.frame_rate
        candidates = Candidates(span, times, analysis.frame_rate, sets)
        yield Segment(candidates, partial(rendering.render, candidates, fits, analysis))


def _fit_segment(
    span: Span,
    audio: Floats,
    analysis: Analysis,
    settings: Settings,
    threads: int,
    dictionary: Dictionary | None,
) -> tuple[list[Factors], list[Parts], blind.Picture]:
    """Each fit and its components, with the blind sources numbered alike in all."""
    v = analysis.magnitudes(analysis.levelled_stft(audio)[0])
    tiles = kernel.tile(v)
    fits, sets, pictures = list[Factors](), list[Parts](), list[blind.Picture]()
    for number, size in enumerate(settings.fit_sizes):
        start = _start(v, size, analysis, settings.random(Stage.FIT, span.number, number))
        if dictionary is not None:
            _seed_spectra(start.w[:, : size // settings.sources], dictionary, analysis)
        penalty = plain_penalty(start, settings.mu, settings.beta)
        factors = kernel.iterate(tiles, start, penalty, settings.iterations, threads)
        coupling = affinity.coupling(factors, analysis)
        rng = settings.random(Stage.SPLIT, span.number, number)
        if settings.method == "paper":
            groups = blind.split_by_timbre(factors, analysis, settings.sources, rng)
        else:
            groups = blind.split(coupling, settings.sources, rng)
        picture = blind.picture(wiener_masks(factors, groups, analysis), analysis.by_view(v))
        order = blind.match(picture, np.sum(pictures, axis=0)) if pictures else slice(None)
        spectra = np.linalg.norm(analysis.by_view(factors.w), axis=0)
        spectra = divided(spectra, spectra.sum(axis=0)) + 1e-9
        fits.append(factors)
        sets.append(Parts(energies(factors), groups[order], coupling, spectra))
        pictures.append(picture[order])
    return fits, sets, np.mean(pictures, axis=0)


def _start(v: Floats, size: int, analysis: Analysis, rng: np.random.Generator) -> Factors:
    """Random, but the same in each view, so that a component starts as one sound."""
    spectra = rng.random((len(analysis.widths), size), np.float32) + 0.1
    w = np.tile(spectra, (len(v) // len(spectra), 1))
    return rescaled(w, rng.random((size, v.shape[1]), np.float32) + 0.1)


def _seed_spectra(w: Floats, dictionary: Dictionary, analysis: Analysis) -> None:
    """Overwrite columns of W with the dictionary's spectra, keeping a trace of the random start."""
    for column, known in zip(w.T, dictionary.spectra.T, strict=False):
        bands = np.interp(analysis.frequencies, dictionary.frequencies, known, right=0)
        spectrum = np.resize(bands * analysis.widths, len(column))
        column[:] = 0.02 * column + divided(spectrum, spectrum.sum()) * column.sum()
