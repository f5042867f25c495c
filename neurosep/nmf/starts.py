"""Choose the starting point of an NMF fit, from harmonic notes or at random.

From a random start, NMF gives one component to notes that often sound together, even if different
instruments play them. A component that starts as one harmonic series, with little between its
partials, stays one note. So the more tonal the mixture is, the more components start as notes.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from neurosep.arrays import Floats, divided
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.nmf.updates import Factors, rescaled

_PITCHES = 440 * 2 ** ((np.arange(28, 97, 0.5) - 69) / 12)  # E1 to C7, in quarter tones
_DETUNING = 0.008  # as a share of a partial's frequency
_FLOOR = 0.002  # as a share of the mean spectrum, between the partials
_SALIENCE_ITERATIONS = 12
# Once a pitch is chosen, the salience at and next to it is multiplied by the first factor, and its
# own salience by the second as well. A loud note may still get two components.
_LEFT_NEARBY, _LEFT_AT_PITCH = 0.15, 0.3
# The two shares below change as the tonality rises from that of drums or distortion to that of
# winds and strings.
_TONALITY = (0.2, 0.7)
_RANDOM_FITS = (0.5, 0.0)  # the share of fits that start at random
_PERCUSSIVE = (0.3, 0.05)  # the share of a fit's components that start broad


def tonality(v: Floats, analysis: Analysis) -> float:
    """Return the share of a (views × bands, frames) spectrogram that lies in narrow peaks."""
    levels = analysis.by_view(v[:, ::8]).sum(axis=0)
    return float(1 - np.minimum(levels, median_filter(levels, (15, 1))).sum() / levels.sum())


def random_share(tonal: float) -> float:
    """Return the share of the fits that should start at random, for this tonality."""
    return float(np.interp(tonal, _TONALITY, _RANDOM_FITS))


def at_random(v: Floats, size: int, analysis: Analysis, rng: np.random.Generator) -> Factors:
    """Return random factors with `size` components for the spectrogram `v`.

    A component has the same spectrum in every view, so that it starts as one sound.
    """
    spectra = rng.random((len(analysis.widths), size), np.float32) + 0.1
    w = np.tile(spectra, (len(v) // len(spectra), 1))
    return rescaled(w, rng.random((size, v.shape[1]), np.float32) + 0.1)


def from_notes(
    v: Floats, size: int, tonal: float, analysis: Analysis, rng: np.random.Generator
) -> Factors:
    """Return factors that start as harmonic series at the most salient pitches of `v`.

    A few of the `size` components start as broad spectra instead, for percussion and other sound.
    """
    levels = analysis.by_view(v).sum(axis=0)
    mean = gaussian_filter1d(levels.mean(axis=1), 8)[:, None]
    mean /= mean.sum()
    percussive = round(size * np.interp(tonal, _TONALITY, _PERCUSSIVE))
    colours = gaussian_filter1d(rng.standard_normal((len(mean), percussive)), 25, axis=0)
    broad = mean * np.exp(10 * colours)
    broad /= broad.sum(axis=0)
    series = _harmonic_series(analysis)
    salience = _salience(levels[:, ::2], np.hstack([series, broad]))[: len(_PITCHES)]
    salience *= np.exp(0.2 * rng.standard_normal(len(salience)))  # The noise makes the fits differ.
    pitches = []
    for _ in range(size - percussive):
        pitch = salience.argmax()
        pitches.append(pitch)
        salience[max(0, pitch - 1) : pitch + 2] *= _LEFT_NEARBY
        salience[pitch] *= _LEFT_AT_PITCH
    spectra = np.hstack([series[:, pitches] + _FLOOR * mean, broad])
    spectra *= rng.uniform(0.75, 1.25, spectra.shape)
    w = np.tile(spectra.astype(np.float32), (len(v) // len(spectra), 1))
    return rescaled(w, rng.random((size, v.shape[1]), np.float32) + 0.5)


def seed_spectra(w: Floats, dictionary: Dictionary, analysis: Analysis) -> None:
    """Overwrite W's first columns with the dictionary's spectra, plus a trace of the old values."""
    for column, known in zip(w.T, dictionary.spectra.T, strict=False):
        bands = np.interp(analysis.frequencies, dictionary.frequencies, known, right=0)
        spectrum = np.resize(bands * analysis.widths, len(column))
        column[:] = 0.02 * column + divided(spectrum, spectrum.sum()) * column.sum()


@lru_cache(maxsize=4)
def _harmonic_series(analysis: Analysis) -> Floats:
    """Return (bands, pitches) harmonic spectra that fall as 1/n and sum to 1."""
    spacing = analysis.rate / analysis.n_fft
    hz = spacing * np.arange(analysis.edges[-1])[:, None]
    partial = np.maximum(np.round(hz / _PITCHES), 1)
    width = np.hypot(0.8 * spacing, _DETUNING * partial * _PITCHES)
    peaks = np.exp(-0.5 * ((hz - partial * _PITCHES) / width) ** 2) / partial
    series = analysis.pooled(peaks) + 1e-9
    return series / series.sum(axis=0)


def _salience(levels: Floats, spectra: Floats) -> Floats:
    """Return the norm of each fixed spectrum's activation, after a few NMF updates."""
    w = spectra.astype(np.float32) + np.float32(1e-7)
    h = np.ones((w.shape[1], levels.shape[1]), np.float32)
    for _ in range(_SALIENCE_ITERATIONS):
        h = np.maximum(h * (w.T @ (levels / (w @ h))), 1e-9)
    return np.linalg.norm(h, axis=1)
