"""A source as its solo shows it: typical spectra, and copies of them at the pitches around."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints, divided, interpolated, unit_rows
from neurosep.dsp.solo import without_pauses
from neurosep.dsp.spectrogram import Analysis

NOTES = 16  # groups of spectra, for a side whose rows follow notes
_EXEMPLARS = 120
_SEMITONES = (-2, -1, 1, 2)  # further off, a copy sounds more like another instrument
_COPY_PRIOR = 0.1
_KMEANS_ITERATIONS = 5


class Exemplars(NamedTuple):
    spectra: Floats  # (bands, K), magnitudes, with columns that sum to 1
    priors: Floats  # (K,): 1 if heard in the solo, and less for a copy
    notes: Ints  # (K,), below NOTES

    def likeness(self, spectra: Floats) -> Floats:
        """For each column of (bands, columns), its cosine with the nearest exemplar."""
        ours = unit_rows(np.sqrt(self.spectra.T)) * self.priors[:, None] ** 0.01
        return np.max(ours @ unit_rows(np.sqrt(spectra.T)).T, axis=0)


def learn(solo: Floats, analysis: Analysis, rng: np.random.Generator) -> Exemplars:
    """From a (bands, frames) spectrogram.

    Whole frames keep a note's partials together, where NMF would learn partials that any
    instrument's notes can be built from.
    """
    frames = without_pauses(solo)
    frames = divided(frames, frames.sum(axis=0))
    nearest = _centres(unit_rows(np.sqrt(frames.T)), _EXEMPLARS, rng)[1]
    heard = frames @ (nearest[:, None] == np.unique(nearest)).astype(np.float32)
    copies = [_shifted(heard, semitones, analysis) for semitones in _SEMITONES]
    spectra = np.hstack([heard, *copies]).astype(np.float32) + np.float32(1e-12)
    spectra /= spectra.sum(axis=0)
    priors = np.where(np.arange(spectra.shape[1]) < heard.shape[1], 1, _COPY_PRIOR)
    notes = np.argmax(_centres(unit_rows(heard.T), NOTES, rng)[0] @ spectra, axis=0)
    return Exemplars(spectra, priors.astype(np.float32), notes)


def _shifted(spectra: Floats, semitones: int, analysis: Analysis) -> Floats:
    hz = analysis.frequencies
    widths = analysis.widths[:, None]
    places = np.interp(hz * 2 ** (-semitones / 12), hz, np.arange(len(hz)))
    return interpolated((spectra / widths).T, places).T * widths


def _centres(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Spherical k-means of unit rows: at most `count` centres, and each row's nearest."""
    centres = rows[rng.permutation(len(rows))[:count]]
    for _ in range(_KMEANS_ITERATIONS):
        nearest = np.argmax(rows @ centres.T, axis=1)
        centres = unit_rows((nearest == np.unique(nearest)[:, None]).astype(np.float32) @ rows)
    return centres, np.argmax(rows @ centres.T, axis=1)
