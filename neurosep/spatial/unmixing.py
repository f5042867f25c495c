"""The sources of a stretch of audio, with the window that suits the room.

A window must outlast the room's echoes, but a long one leaves few frames to learn from. So windows
are tried at a low sample rate, and the one whose sources overlap least is used at the full rate.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import soxr

from neurosep.arrays import Complexes, Floats, correlations, divided, interpolated, log_range
from neurosep.dsp import music
from neurosep.dsp.stft import fast_length, istft, magnitudes, stft
from neurosep.dsp.wiener import wiener_filter
from neurosep.spatial import angular, iva, panning, products, turning
from neurosep.spatial.leakage import without_leakage

_WINDOWS = (0.064, 0.128, 0.256, 0.512, 1.024, 2.048)  # seconds
PROBE_RATE = music.RATE
_FIRST_WINDOW = 0.512  # in the middle of the range, so that the search is short
_NO_WINDOW = 0.0  # panning is undone sample by sample
_LEAST_WINDOWS = 8  # that a stretch must hold, end to end
_OVERLAP_SECONDS = 0.064  # the window at which all probes are compared
_INDEPENDENT = 1e-5  # of the strongest direction's power; below it lies rounding or dither
# Sources that have come apart overlap less than this. Unpanning a real room leaves twice as much.
CLEAN_OVERLAP = 0.35
# Two talkers with no echo overlap nearly this much. A small step down to it is the last that pays.
_DRY_OVERLAP, _SMALL_STEP = 0.22, 0.75
_PANNING_FAVOUR = 1.5  # filters can lower the overlap further, but only by splitting sources up
_BINS_AT_ONCE = 32
_PARTIAL_HZ = 30  # the width of a voice's partial, as its pitch glides within a window
_ONE_SOURCE = 0.5  # outputs that overlap and correlate more than this are one source and its echo


class Probe(NamedTuple):
    """What an unmixing at a low sample rate has shown."""

    window: float  # seconds
    activity: Floats  # (sources, frames): when each is heard, for another fit to start from
    overlap: float  # the mean cosine between the outputs' spectrograms
    share: float  # the faintest output's, of their power
    dynamics: float  # the steadiest output's, as the logarithm of its loud over its soft moments
    same: list[tuple[int, int]]  # outputs that rise and fall together, as one talker's two do


Made = dict[tuple[float, int, int], Probe]  # by window, dimensions and sources


class Probes:
    """Of one stretch of (samples, channels). Each is made once, to route, count and unmix alike."""

    def __init__(self, audio: Floats, rate: int, made: Made | None = None) -> None:
        peak = max(audio.max(), -audio.min())
        self.slow = divided(
            soxr.resample(np.ascontiguousarray(audio), rate, PROBE_RATE, "LQ"), peak
        )
        self.dimensions = independent_channels(channel_products(self.slow))
        seconds = len(audio) / rate
        fitting = [window for window in _WINDOWS if window <= seconds / _LEAST_WINDOWS]
        self.windows = fitting or [_WINDOWS[0]]
        self.made = {} if made is None else made

    def at(self, window: float, dimensions: int, sources: int, seed: int, threads: int) -> Probe:
        """The stretch must have `dimensions` independent channels, or more."""
        key = window, dimensions, sources
        if key not in self.made:
            n_fft = fast_length(window * PROBE_RATE)
            if dimensions == sources:
                found = _by_filters(self.slow, PROBE_RATE, n_fft, sources, None, threads)
            else:
                found = _by_masks(self.slow, PROBE_RATE, n_fft, dimensions, sources, None, seed)
            self.made[key] = _probe(window, *found)
        return self.made[key]

    def pair(self, threads: int) -> Probe:
        """Two sources, at the first window that is tried."""
        return self.at(min(_FIRST_WINDOW, self.windows[-1]), 2, 2, 0, threads)

    def panned(self, sources: int) -> Probe:
        key = _NO_WINDOW, sources, sources
        if key not in self.made:
            self.made[key] = _probe(_NO_WINDOW, panning.unpanned(self.slow, sources), np.zeros(0))
        return self.made[key]


def channel_products(audio: Floats) -> Floats:
    """(samples, channels) to the channels' inner products, in float64."""
    exact = audio.astype(np.float64)
    return exact.T @ exact


def independent_channels(gram: Floats) -> int:
    """From `channel_products`. Copies, inverted copies and silent channels do not count."""
    powers = np.linalg.eigvalsh(gram)
    return int(np.sum(powers > _INDEPENDENT * powers[-1]))


def unmix(
    audio: Floats, rate: int, sources: int, seed: int, threads: int, made: Made, may_be_panned: bool
) -> Floats:
    """(samples, channels) to each source as the microphones hear it, (sources, samples, channels).

    What belongs to no source, such as diffuse noise, is left out.
    """
    probes = Probes(audio, rate, dict(made))
    dimensions = min(probes.dimensions, sources)
    if dimensions < 2:  # silence, or one source alone
        return np.stack([audio, *[np.zeros_like(audio)] * (sources - 1)])
    best = _best_probe(probes, dimensions, sources, seed, threads)
    panned_below = min(CLEAN_OVERLAP, _PANNING_FAVOUR * best.overlap)
    may_be_panned &= dimensions == sources
    is_panned = may_be_panned and probes.panned(sources).overlap < panned_below
    peak = np.abs(audio).max()
    audio = audio / peak
    n_fft = fast_length(best.window * rate)
    if dimensions < sources:
        images, _ = _by_masks(audio, rate, n_fft, dimensions, sources, best.activity, seed)
        images = _refiltered(images, audio, n_fft)
    elif is_panned:
        images = panning.unpanned(audio, sources)
    else:
        images, _ = _by_filters(audio, rate, n_fft, sources, best.activity, threads)
        _merge(images, best.same)
        images = without_leakage(images, rate, best.window, threads)
    images *= peak
    return images


def unmix_turning(audio: Floats, rate: int, threads: int) -> Floats:
    """The same for two sources, while the head turns."""
    peak = np.abs(audio).max()
    images = turning.unmix(audio / peak, rate)
    return peak * without_leakage(images, rate, turning.WINDOW_SECONDS, threads)


def _merge(images: Floats, same: list[tuple[int, int]]) -> None:
    for kept, merged in same:
        images[kept] += images[merged]
        images[merged] = 0


def _best_probe(probes: Probes, dimensions: int, sources: int, seed: int, threads: int) -> Probe:
    """Step from window to window while the overlap falls."""
    windows = probes.windows
    first = min(_WINDOWS.index(_FIRST_WINDOW), len(windows) - 1)
    best = probes.at(windows[first], dimensions, sources, seed, threads)
    for onwards in (windows[first + 1 :], windows[:first][::-1]):
        for window in onwards:
            tried = probes.at(window, dimensions, sources, seed, threads)
            if tried.overlap >= best.overlap:
                break
            is_levelling_off = _SMALL_STEP * best.overlap < tried.overlap < _DRY_OVERLAP
            best = tried
            if is_levelling_off and window > _FIRST_WINDOW:
                break
        if best.window != windows[first]:
            break
    return best


def followed(slow: Floats) -> tuple[Probe, Floats]:
    """The probe of two sources while the head turns, and their images, at PROBE_RATE."""
    images = turning.unmix(slow, PROBE_RATE)
    return _probe(turning.WINDOW_SECONDS, images, np.zeros(0)), images


def _probe(window: float, images: Floats, activity: Floats) -> Probe:
    """From (sources, samples, channels) at PROBE_RATE."""
    n_fft = fast_length(_OVERLAP_SECONDS * PROBE_RATE)
    spectrograms = np.array([magnitudes(image, n_fft, n_fft // 2) for image in images])
    rows = spectrograms.reshape(len(images), -1)
    gram = (rows @ rows.T).astype(float)
    powers = np.diag(gram)
    cosines = divided(gram, np.sqrt(powers[:, None] * powers))
    envelopes = spectrograms.sum(axis=1)
    likeness = np.minimum(cosines, correlations(envelopes, envelopes))
    pairs = list(combinations(range(len(images)), 2))
    return Probe(
        window,
        activity,
        overlap=float(np.mean([cosines[pair] for pair in pairs])),
        share=float(divided(powers.min(), powers.sum())),
        dynamics=float(log_range(envelopes, 0.1, 0.9).min()),
        same=[pair for pair in pairs if likeness[pair] > _ONE_SOURCE][::-1],
    )


def _by_filters(
    audio: Floats, rate: int, n_fft: int, sources: int, activity: Floats | None, threads: int
) -> tuple[Floats, Floats]:
    """The sources and their activity, by independent vector analysis."""
    spectrum, covariance, weights = _analysed(audio, rate, n_fft)
    whiten, colour = products.whitening(covariance, sources)
    cells = products.outer_products(spectrum, whiten)
    if activity is None:
        powers: Floats = np.tensordot(weights, cells, 1)[:: sources + 1]  # of the whitened channels
        iterations = 12 if sources == 2 else 40  # a pair's update is exact, and so needs fewer
    else:
        powers = _stretched(activity, cells.shape[2])
        iterations = 3 if sources == 2 else 15
    filters, powers = iva.demixing(cells, weights, powers, iterations, threads)
    del cells  # as large as the spectrum
    demixing = (filters @ whiten).astype(np.complex64)
    mixing = (colour @ np.linalg.inv(filters)).astype(np.complex64)  # back to the microphones
    images = np.empty((sources, *audio.shape), np.float32)
    heard = np.empty_like(spectrum)
    for source, image in enumerate(images):
        iva.project(spectrum, demixing[:, source].copy(), mixing[:, :, source].copy(), heard)
        image[:] = istft(heard, n_fft, n_fft // 4, len(audio))
    return images, powers


def _by_masks(
    audio: Floats,
    rate: int,
    n_fft: int,
    dimensions: int,
    sources: int,
    activity: Floats | None,
    seed: int,
) -> tuple[Floats, Floats]:
    """The same by clustering directions, as no filter can null more sources than channels."""
    spectrum, covariance, weights = _analysed(audio, rate, n_fft)
    whiten, _ = products.whitening(covariance, dimensions)
    cells = products.directions(products.outer_products(spectrum, whiten))
    start = activity
    if start is None:
        start = angular.best_start(cells, weights, sources, np.random.default_rng(seed))
    fit = angular.fit(cells, weights, _stretched(start, cells.shape[2]))
    del cells
    masks = fit.masks
    if activity is not None:  # A probe keeps its plain masks, whose overlap judges the window.
        masks = angular.with_neighbours(fit, max(3, int(_PARTIAL_HZ * n_fft / rate)))
    images = [
        istft(spectrum * masks[:, source, None], n_fft, n_fft // 4, len(audio))
        for source in range(sources)
    ]
    return np.array(images), fit.activity


def _refiltered(images: Floats, audio: Floats, n_fft: int) -> Floats:
    """Better (sources, samples, channels), from a Wiener filter that the rough ones describe."""
    hop = n_fft // 2
    mixture = stft(audio, n_fft, hop)
    spectra = [stft(image, n_fft, hop) for image in images]
    for start in range(0, len(mixture), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        rough = [spectrum[bins] for spectrum in spectra]
        powers = np.array([np.sum(np.abs(part) ** 2, axis=1) for part in rough]) + 1e-20
        covariances = np.array([products.covariances(part) for part in rough])
        edges = np.arange(len(rough[0]) + 1)  # each bin is a band
        filtered = wiener_filter(mixture[bins], powers / powers.sum(axis=0), covariances, edges)
        for part, better in zip(rough, filtered, strict=True):
            part[:] = better
    return np.array([istft(spectrum, n_fft, hop, len(audio)) for spectrum in spectra])


def _analysed(audio: Floats, rate: int, n_fft: int) -> tuple[Complexes, Complexes, Floats]:
    """The spectrum, and each bin's covariance and weight."""
    spectrum = stft(audio, n_fft, n_fft // 4)
    covariance = products.covariances(spectrum)
    return spectrum, covariance, products.bin_weights(covariance, np.fft.rfftfreq(n_fft, 1 / rate))


def _stretched(rows: Floats, frames: int) -> Floats:
    return interpolated(rows, np.linspace(0, rows.shape[1] - 1, frames))
