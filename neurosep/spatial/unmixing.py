"""Unmix the sources in a stretch of audio, with an STFT window that suits the room.

A window must outlast the room's echoes, but a long window leaves few frames to learn from. Several
windows are therefore tried at a low sampling rate, and each trial is called a probe. The window
whose outputs overlap least is then used at the full rate.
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
_FIRST_WINDOW = 0.512  # This is in the middle of the range, so that the search is short.
_NO_WINDOW = 0.0  # Panning is undone sample by sample, so it needs no window.
_LEAST_WINDOWS = 8  # A stretch must be at least this many windows long.
_OVERLAP_SECONDS = 0.064  # All probes are compared at this window.
# Below this share of the strongest direction's power, there is only rounding or dither.
_INDEPENDENT = 1e-5
# Well separated sources overlap less than this. In a real room, undoing only the panning leaves
# twice as much overlap.
CLEAN_OVERLAP = 0.35
# Even two talkers with no echo overlap nearly this much. Once a longer window brings only a small
# step down to this level, the search stops.
_DRY_OVERLAP, _SMALL_STEP = 0.22, 0.75
# Undoing the panning is favoured, as filters can lower the overlap further only by splitting
# sources.
_PANNING_FAVOUR = 1.5
_BINS_AT_ONCE = 32
_PARTIAL_HZ = 30  # A voice's partial is this wide, because its pitch glides within a window.
_ONE_SOURCE = 0.5  # Outputs that overlap and correlate more than this are one source and its echo.


class Probe(NamedTuple):
    """A Probe holds the results of one trial unmixing at a low sampling rate."""

    window: float  # seconds
    activity: Floats  # (sources, frames): when each source is active, as a start for another fit
    overlap: float  # the mean cosine between the outputs' spectrograms
    share: float  # the faintest output's share of the total power
    dynamics: float  # the log-ratio of loud to soft moments, for the steadiest output
    # These pairs of outputs rise and fall together, as two outputs of the same talker do.
    same: list[tuple[int, int]]


Made = dict[tuple[float, int, int], Probe]  # The key is (window, dimensions, sources).


class Probes:
    """Probes makes and caches the trial unmixings of one stretch of (samples, channels) audio.

    Each probe is made only once, and serves for choosing the separator, counting and unmixing.
    """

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
        """Return the probe for this window, in seconds, and this number of sources.

        The stretch must have at least `dimensions` independent channels.
        """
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
        """Return the probe for two sources, at the first window that the search tries."""
        return self.at(min(_FIRST_WINDOW, self.windows[-1]), 2, 2, 0, threads)

    def panned(self, sources: int) -> Probe:
        """Return the probe that only undoes a panning, with one real matrix for all frequencies."""
        key = _NO_WINDOW, sources, sources
        if key not in self.made:
            self.made[key] = _probe(_NO_WINDOW, panning.unpanned(self.slow, sources), np.zeros(0))
        return self.made[key]


def channel_products(audio: Floats) -> Floats:
    """Return the (channels, channels) inner products of (samples, channels) audio, in float64."""
    exact = audio.astype(np.float64)
    return exact.T @ exact


def independent_channels(gram: Floats) -> int:
    """Count the independent channels, given the result of `channel_products`.

    Copies, inverted copies and silent channels do not count.
    """
    powers = np.linalg.eigvalsh(gram)
    return int(np.sum(powers > _INDEPENDENT * powers[-1]))


def unmix(
    audio: Floats, rate: int, sources: int, seed: int, threads: int, made: Made, may_be_panned: bool
) -> Floats:
    """Unmix (samples, channels) audio into (sources, samples, channels) images of still sources.

    Sound that belongs to no source, such as diffuse noise, is left out. `made` holds the probes
    that have already been made for this stretch.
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
    """Unmix (samples, channels) audio into (2, samples, channels) images while the head turns."""
    peak = np.abs(audio).max()
    images = turning.unmix(audio / peak, rate)
    return peak * without_leakage(images, rate, turning.WINDOW_SECONDS, threads)


def _merge(images: Floats, same: list[tuple[int, int]]) -> None:
    for kept, merged in same:
        images[kept] += images[merged]
        images[merged] = 0


def _best_probe(probes: Probes, dimensions: int, sources: int, seed: int, threads: int) -> Probe:
    """Return the best probe, found by stepping from window to window while the overlap falls."""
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
    """Unmix audio at PROBE_RATE while the head turns, and return the probe and the two images."""
    images = turning.unmix(slow, PROBE_RATE)
    return _probe(turning.WINDOW_SECONDS, images, np.zeros(0)), images


def _probe(window: float, images: Floats, activity: Floats) -> Probe:
    """Measure how well (sources, samples, channels) images at PROBE_RATE are separated."""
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
    """Return the sources' images and their activity, found by independent vector analysis."""
    spectrum, covariance, weights = _analysed(audio, rate, n_fft)
    whiten, colour = products.whitening(covariance, sources)
    cells = products.outer_products(spectrum, whiten)
    if activity is None:
        # Start from the powers of the whitened channels.
        powers: Floats = np.tensordot(weights, cells, 1)[:: sources + 1]
        # The update for two sources is exact, so it needs fewer iterations.
        iterations = 12 if sources == 2 else 40
    else:
        powers = _stretched(activity, cells.shape[2])
        iterations = 3 if sources == 2 else 15
    filters, powers = iva.demixing(cells, weights, powers, iterations, threads)
    del cells  # The cells take as much memory as the spectrum.
    demixing = (filters @ whiten).astype(np.complex64)
    mixing = (colour @ np.linalg.inv(filters)).astype(np.complex64)  # from outputs to microphones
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
    """Return the sources' images and their activity, found by clustering directions.

    Linear filters cannot separate more sources than there are channels, so this uses masks.
    """
    spectrum, covariance, weights = _analysed(audio, rate, n_fft)
    whiten, _ = products.whitening(covariance, dimensions)
    cells = products.directions(products.outer_products(spectrum, whiten))
    start = activity
    if start is None:
        start = angular.best_start(cells, weights, sources, np.random.default_rng(seed))
    fit = angular.fit(cells, weights, _stretched(start, cells.shape[2]))
    del cells
    masks = fit.masks
    # A probe keeps its plain masks, because their overlap is used to judge the window.
    if activity is not None:
        masks = angular.with_neighbours(fit, max(3, int(_PARTIAL_HZ * n_fft / rate)))
    images = [
        istft(spectrum * masks[:, source, None], n_fft, n_fft // 4, len(audio))
        for source in range(sources)
    ]
    return np.array(images), fit.activity


def _refiltered(images: Floats, audio: Floats, n_fft: int) -> Floats:
    """Improve rough (sources, samples, channels) images by a Wiener filter estimated from them."""
    hop = n_fft // 2
    mixture = stft(audio, n_fft, hop)
    spectra = [stft(image, n_fft, hop) for image in images]
    for start in range(0, len(mixture), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        rough = [spectrum[bins] for spectrum in spectra]
        powers = np.array([np.sum(np.abs(part) ** 2, axis=1) for part in rough]) + 1e-20
        covariances = np.array([products.covariances(part) for part in rough])
        edges = np.arange(len(rough[0]) + 1)  # Each bin is a band of its own.
        filtered = wiener_filter(mixture[bins], powers / powers.sum(axis=0), covariances, edges)
        for part, better in zip(rough, filtered, strict=True):
            part[:] = better
    return np.array([istft(spectrum, n_fft, hop, len(audio)) for spectrum in spectra])


def _analysed(audio: Floats, rate: int, n_fft: int) -> tuple[Complexes, Complexes, Floats]:
    """Return the spectrum, and each bin's covariance and weight."""
    spectrum = stft(audio, n_fft, n_fft // 4)
    covariance = products.covariances(spectrum)
    return spectrum, covariance, products.bin_weights(covariance, np.fft.rfftfreq(n_fft, 1 / rate))


def _stretched(rows: Floats, frames: int) -> Floats:
    return interpolated(rows, np.linspace(0, rows.shape[1] - 1, frames))
