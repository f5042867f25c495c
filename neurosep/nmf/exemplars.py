"""Learn exemplars, which are a solo's typical spectra and copies of them at nearby pitches."""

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

NOTES = 16  # The spectra are put in this many groups, for side information whose rows follow notes.
_EXEMPLARS = 120  # This gives several exemplars for each note in an instrument's range.
SEMITONES = (-2, -1, 1, 2)  # A copy that is shifted further sounds more like another instrument.
_COPY_PRIOR = 0.1  # A transposed exemplar is only a guess at that note.
_KMEANS_ITERATIONS = 6


class Exemplars(NamedTuple):
    """An Exemplars holds the spectra that describe one source, with a prior for each."""

    spectra: Floats  # (bands, K), magnitudes, with columns that sum to 1
    priors: Floats  # (K,): 1 if heard in the solo, and less for a copy
    notes: Ints  # (K,): the group of each spectrum, from 0 to NOTES − 1

    def likeness(self, spectra: Floats) -> Floats:
        """Return the cosine of each (bands, columns) spectrum with its nearest exemplar."""
        ours = unit_rows(np.sqrt(self.spectra.T))
        return np.max(ours @ unit_rows(np.sqrt(spectra.T)).T, axis=0)


def of_solos(
    solos: Iterable[AudioStream], analysis: Analysis, seed: int, threads: int
) -> list[Exemplars]:
    """Return the exemplars of each solo, reusing any that were learnt for an earlier mixture."""

    def of_one(solo: AudioStream) -> Exemplars:
        rng = random_stream(seed, Stage.SOLO)
        return learn_once(solo, analysis, lambda v: learn(v, analysis, rng), seed)

    return list(in_order(of_one, solos, threads))


def learn(solo: Floats, analysis: Analysis, rng: np.random.Generator) -> Exemplars:
    """Learn exemplars by clustering the frames of a solo's (bands, frames) spectrogram.

    Whole frames keep a note's partials together. NMF would instead learn single partials, from
    which the notes of any instrument can be built.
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
    """Yield each (sources, samples, channels) segment with its sources in the solos' order.

    Sources are paired with solos by all the segments so far. Sources that have no solo come last,
    in their original order.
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
    """Transpose (bands, columns) spectra upwards by a number of semitones."""
    hz = analysis.frequencies
    widths = analysis.widths[:, None]
    places = np.interp(hz * 2 ** (-semitones / 12), hz, np.arange(len(hz)))
    return interpolated((spectra / widths).T, places).T * widths


def _centres(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Cluster unit rows, and return at most `count` unit centres and each row's cluster."""
    clusters, _ = lloyd(rows, rows[rng.permutation(len(rows))[:count]], _KMEANS_ITERATIONS)
    members = (clusters == np.unique(clusters)[:, None]).astype(np.float32)
    return unit_rows(members @ rows), clusters
