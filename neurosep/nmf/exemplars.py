"""A source as its solo shows it: typical spectra, and copies of them at the pitches around."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats, Ints, divided, interpolated, unit_rows
from neurosep.clustering.starts import lloyd
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.solo import learn_once, without_pauses
from neurosep.dsp.spectrogram import Analysis
from neurosep.seeds import Stage, random_stream
from neurosep.threads import in_order

NOTES = 16  # groups of spectra, for a side whose rows follow notes
_EXEMPLARS = 120  # several for each note of an instrument's range
SEMITONES = (-2, -1, 1, 2)  # further off, a copy sounds more like another instrument
_COPY_PRIOR = 0.1  # a transposed exemplar is only a guess at that note
_KMEANS_ITERATIONS = 6


class Exemplars(NamedTuple):
    spectra: Floats  # (bands, K), magnitudes, with columns that sum to 1
    priors: Floats  # (K,): 1 if heard in the solo, and less for a copy
    notes: Ints  # (K,), below NOTES

    def likeness(self, spectra: Floats) -> Floats:
        """For each column of (bands, columns), its cosine with the nearest exemplar."""
        ours = unit_rows(np.sqrt(self.spectra.T))
        return np.max(ours @ unit_rows(np.sqrt(spectra.T)).T, axis=0)


def of_solos(
    solos: Iterable[AudioStream], analysis: Analysis, seed: int, threads: int
) -> list[Exemplars]:
    def of_one(solo: AudioStream) -> Exemplars:
        rng = random_stream(seed, Stage.SOLO)
        return learn_once(solo, analysis, lambda v: learn(v, analysis, rng), seed)

    return list(in_order(of_one, solos, threads))


def learn(solo: Floats, analysis: Analysis, rng: np.random.Generator) -> Exemplars:
    """From a (bands, frames) spectrogram.

    Whole frames keep a note's partials together, where NMF would learn partials that any
    instrument's notes can be built from.
    """
    frames = without_pauses(solo)
    frames = divided(frames, frames.sum(axis=0))
    nearest = _centres(unit_rows(np.sqrt(frames.T)), _EXEMPLARS, rng)[1]
    heard = frames @ (nearest[:, None] == np.unique(nearest)).astype(np.float32)
    copies = [shifted(heard, semitones, analysis) for semitones in SEMITONES]
    spectra = np.hstack([heard, *copies]).astype(np.float32) + np.float32(1e-12)
    spectra /= spectra.sum(axis=0)
    priors = np.where(np.arange(spectra.shape[1]) < heard.shape[1], 1, _COPY_PRIOR)
    notes = np.argmax(_centres(unit_rows(heard.T), NOTES, rng)[0] @ spectra, axis=0)
    return Exemplars(spectra, priors.astype(np.float32), notes)


def in_order_of_solos(
    segments: Iterable[Floats], solos: Sequence[Exemplars], analysis: Analysis
) -> Iterator[Floats]:
    """Pair (sources, samples, channels) with the solos, by all that has been heard so far.

    The sources that are left over come last, in their own order.
    """
    matched = heard = np.zeros(())
    for images in segments:
        peak = np.abs(images).max()
        spectrograms = [analysis.levels(divided(image, peak), analysis.n_fft) for image in images]
        matches = [[solo.likeness(v) @ v.sum(axis=0) for v in spectrograms] for solo in solos]
        matched = matched + np.array(matches)
        heard = heard + np.array([v.sum() for v in spectrograms])
        order = linear_sum_assignment(divided(matched, heard), maximize=True)[1]
        others = np.delete(images, order, axis=0)
        yield np.concatenate([images[order], others])


def shifted(spectra: Floats, semitones: float, analysis: Analysis) -> Floats:
    hz = analysis.frequencies
    widths = analysis.widths[:, None]
    places = np.interp(hz * 2 ** (-semitones / 12), hz, np.arange(len(hz)))
    return interpolated((spectra / widths).T, places).T * widths


def _centres(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Of unit rows: at most `count` centres at unit length, and each row's cluster."""
    clusters, _ = lloyd(rows, rows[rng.permutation(len(rows))[:count]], _KMEANS_ITERATIONS)
    members = (clusters == np.unique(clusters)[:, None]).astype(np.float32)
    return unit_rows(members @ rows), clusters
