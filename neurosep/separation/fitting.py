"""Everything that can be known about a mixture without the side, so that listeners can share it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats, divided
from neurosep.nmf import kernel
from neurosep.nmf.spectrogram import Analysis, Dictionary
from neurosep.nmf.updates import Factors, plain_penalty, rescaled
from neurosep.separation import affinity, blind
from neurosep.separation.masks import wiener_masks
from neurosep.separation.segments import Mixture, Span, cut, lay_out
from neurosep.separation.settings import Settings, Stage
from neurosep.threads import in_order

_MOST_SEGMENTS_AT_ONCE = 4  # each holds several copies of its spectrogram


class Fit(NamedTuple):
    factors: Factors
    coupling: Floats  # (K, K), the prior
    groups: Floats  # (sources, K), a blind guess, numbered alike in all fits and segments


class Segment(NamedTuple):
    span: Span
    times: Floats  # of the frames, in seconds
    fits: list[Fit]


def analysis_for(rate: int, settings: Settings) -> Analysis:
    return Analysis(rate, settings.n_fft, settings.hop_length, banded=settings.method != "paper")


def share_threads(threads: int, segments: int) -> tuple[int, int]:
    """Segments to work on at once, and threads for each."""
    workers = min(threads, segments, _MOST_SEGMENTS_AT_ONCE)
    return workers, threads // workers


def levelled_stft(audio: Floats, analysis: Analysis) -> tuple[Complexes, float]:
    """The STFT of the audio at a peak of 1, where float32 can square it, and the true peak."""
    peak = float(np.abs(audio).max())
    return analysis.stft(divided(audio, np.array(peak, np.float32))), peak


def fit_mixture(
    mixture: Mixture, settings: Settings, threads: int, dictionary: Dictionary | None = None
) -> Iterator[Segment]:
    analysis, spans = analysis_for(mixture.rate, settings), lay_out(mixture, settings.hop_length)
    workers, threads_each = share_threads(threads, len(spans))

    def fit(part: tuple[Span, Floats]) -> tuple[Segment, blind.Picture]:
        return _fit_segment(*part, analysis, settings, threads_each, dictionary)

    earlier, earlier_start = None, 0
    for segment, picture in in_order(fit, cut(mixture, spans), workers):
        if earlier is not None:
            shift = (segment.span.start - earlier_start) // settings.hop_length
            order = blind.match(picture, earlier[..., shift:])
            fits = [fit._replace(groups=fit.groups[order]) for fit in segment.fits]
            segment, picture = segment._replace(fits=fits), picture[order]
        earlier, earlier_start = picture, segment.span.start
        yield segment


def _fit_segment(
    span: Span,
    audio: Floats,
    analysis: Analysis,
    settings: Settings,
    threads: int,
    dictionary: Dictionary | None,
) -> tuple[Segment, blind.Picture]:
    v = analysis.magnitudes(levelled_stft(audio, analysis)[0])
    tiles, fits, pictures = kernel.tile(v), [], list[blind.Picture]()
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
        fits.append(Fit(factors, coupling, groups[order]))
        pictures.append(picture[order])
    times = span.start / analysis.rate + np.arange(v.shape[1]) / analysis.frame_rate
    return Segment(span, times, fits), np.mean(pictures, axis=0)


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
