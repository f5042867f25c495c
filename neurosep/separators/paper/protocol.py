"""Follow the published protocol step by step (Cantisani, Essid and Richard, ICASSP 2021).

1. NMF of each instrument's solo gives that instrument's dictionary.
2. A backward model is trained to predict the solos' activations from the EEG of listening to them.
   `neurosep train --feature activations` does this, and the decoder keeps its dictionary.
3. W starts from the dictionaries, and plain NMF is fitted to the mixture.
4. Contrastive NMF continues from that fit, and the decoder is refitted to Hₐ along the way.
5. A Wiener mask from the attended components gives the target.

If every source has a solo, W stays fixed at the dictionaries. If W were free, its columns would
drift from one instrument to the other within twenty iterations, and nothing would be separated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Flags, Floats, divided, unit_rows
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, refit_targets
from neurosep.attention.parts import Parts
from neurosep.attention.sources import WholeSources
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.segments import AudioStream, Span, each_segment
from neurosep.dsp.solo import learn_once
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.errors import Message, Parameter
from neurosep.nmf import affinity, blind, kernel, starts
from neurosep.nmf.contrastive import rectified
from neurosep.nmf.masks import masked_audio, power_masks, with_complement
from neurosep.nmf.updates import EPSILON, Factors, Penalty, energies, plain_penalty
from neurosep.seeds import Stage, random_stream
from neurosep.separators.interface import Rendered, Segment
from neurosep.separators.nmf.fitting import Grouped, in_one_order

if TYPE_CHECKING:
    from neurosep.separators.paper import Paper

# δ, μ and β are absolute, so the level of V decides how much they count. If V had a mean near 1,
# the paper's δ would outweigh the divergence. Rescaling passes each step's gain on to W, so Hₐ
# would then take the whole mixture.
V_MEAN = 100.0
_REFIT_INTERVAL = 100  # iterations
_NOTHING = 0.02  # as a share of the mixture's power


class PlainFit(NamedTuple):
    """A PlainFit holds the plain NMF of one segment, from which contrastive NMF continues."""

    factors: Factors
    # This is the index of the attended block of W's columns. If it is None, the side information
    # chooses among the solos.
    attended: int | None
    held: int  # the number of W's first columns that stay fixed at their dictionaries


def propose(
    paper: Paper, mixture: AudioStream, spans: Sequence[Span], threads: int
) -> Iterator[Segment]:
    """Learn the solos' dictionaries, and fit plain NMF to each span (steps 1 and 3)."""
    analysis = paper.analysis(mixture.rate)
    learn = partial(_dictionary, paper, analysis)
    key = paper.name, paper.components, paper.iterations, paper.seed
    dictionaries = [learn_once(solo, analysis, learn, key) for solo in paper.solos.values()]
    attended = None if dictionaries else 0
    if paper.dictionary is not None:  # As in the paper, the decoder is for one instrument.
        attended = _likest(paper.dictionary, dictionaries)
        dictionaries[attended : attended + 1] = [paper.dictionary]
    size = paper.components * paper.source_count
    held = size if len(dictionaries) == paper.source_count else 0

    def fit(span: Span, audio: Floats, threads: int) -> tuple[Floats, Factors]:
        """Return the span's spectrogram and its plain NMF.

        Each source has its own block of W's columns. A source with no solo starts at random.
        """
        v = V_MEAN * analysis.spectrogram(audio)
        rng = random_stream(paper.seed, Stage.FIT, span.number, 0)
        start = starts.at_random(v, size, analysis, rng)
        for block, known in zip(np.hsplit(start.w, paper.source_count), dictionaries, strict=False):
            starts.seed_spectra(block, known, analysis)
        penalty = plain_penalty(start, paper.mu, paper.beta)._replace(held_spectra=held)
        return v, kernel.iterate(kernel.tile(v), start, penalty, paper.iterations, threads)

    fitted = each_segment(fit, mixture, spans, threads)
    offer = _by_solo if paper.solos else _by_timbre
    for candidates, (factors,) in offer(paper, fitted, spans, analysis):
        yield Segment(candidates, PlainFit(factors, attended, held))


def render(
    paper: Paper, segment: Segment, audio: Floats, choice: Choice | None, threads: int
) -> Rendered:
    """Run contrastive NMF on a segment, and mask out the target (steps 4 and 5).

    Without side information, the result is the paper's baseline of plain NMF.
    """
    candidates, (plain, source, held) = segment
    analysis = paper.analysis(candidates.rate)
    spectrum, peak = analysis.levelled_stft(without_offset(audio))
    factors = plain
    groups = candidates.sets[0].groups
    if choice is not None:
        if source is None:
            attended = groups[choice.probabilities.mean(axis=1).argmax()] > 0
        else:
            attended = np.arange(len(plain.h)) // paper.components == source
        v = V_MEAN * analysis.magnitudes(spectrum)
        factors = _contrastive(paper, v, plain, attended, held, choice, threads)
        groups = with_complement(1.0 * attended)
    masks = power_masks(factors, groups, analysis)[:-1]
    stems = masked_audio(spectrum, peak, masks, analysis, len(audio))
    saved = candidates.factors(factors, groups, analysis.frequencies)
    if choice is None:
        return Rendered(stems, saved)
    # The contrastive factors were made to fit the side, so the confidence uses the plain factors.
    kept = np.sum((plain.w.T @ masks[0]) * plain.h, axis=1)
    shares = divided(kept, energies(plain).sum(axis=1))
    return Rendered(stems, saved, 1.0, shares, _collapse(stems[0], audio))


def _dictionary(paper: Paper, analysis: Analysis, solo: Floats) -> Dictionary:
    """Learn a dictionary by NMF of a solo's (bins, frames) spectrogram."""
    rng = random_stream(paper.seed, Stage.SOLO)
    start = starts.at_random(solo, paper.components, analysis, rng)
    fitted = kernel.iterate(kernel.tile(solo), start, plain_penalty(start), paper.iterations)
    return Dictionary(fitted.w, analysis.frequencies)


def _contrastive(
    paper: Paper,
    v: Floats,
    factors: Factors,
    attended: Flags,
    held: int,
    choice: Choice,
    threads: int,
) -> Factors:
    times = choice.candidates.times
    side = choice.side.at(times)
    tiles = kernel.tile(v)
    total = paper.contrastive_iterations
    for done in range(0, total, _REFIT_INTERVAL):
        if done and choice.side.refit:
            targets = refit_targets(side, energies(factors), 1.0 * attended)
            side = choice.side.refit(targets, choice.side.own_times(times))
        penalty = Penalty(rectified(side), attended, paper.delta, paper.mu, paper.beta)
        steps = min(_REFIT_INTERVAL, total - done)
        factors = kernel.iterate(
            tiles, factors, penalty._replace(held_spectra=held), steps, threads
        )
    return factors


def _collapse(target: Floats, audio: Floats) -> list[str]:
    """Return a warning if the target holds nearly all or nearly none of the mixture."""
    whole = np.square(audio, dtype=np.float64).sum()
    return [
        Message(
            f"Contrastive NMF has put nearly {amount} of the mixture in the target. Give a "
            "smaller ",
            Parameter("delta"),
            ", and give ",
            Parameter("solos", flag="solo"),
            " for every source.",
        )
        for amount, stem in [("none", target), ("all", audio - target)]
        if np.square(stem, dtype=np.float64).sum() < _NOTHING * whole
    ]


def _by_solo(
    paper: Paper,
    fitted: Iterator[tuple[Floats, Factors]],
    spans: Sequence[Span],
    analysis: Analysis,
) -> Iterator[tuple[Candidates, list[Factors]]]:
    names = paper.source_names
    blocks = np.arange(paper.components * paper.source_count) // paper.components
    owners = np.minimum(blocks, len(names) - 1)
    for span, (_, factors) in zip(spans, fitted, strict=True):
        sources = WholeSources(energies(factors), names, owners)
        yield Candidates.of(span, analysis.rate, analysis.hop_length, [sources]), [factors]


def _by_timbre(
    paper: Paper,
    fitted: Iterator[tuple[Floats, Factors]],
    spans: Sequence[Span],
    analysis: Analysis,
) -> Iterator[tuple[Candidates, list[Factors]]]:
    """Group the components by the MFCCs of their spectra, as the baseline does without solos."""

    def grouped(span: Span, fit: tuple[Floats, Factors]) -> Grouped:
        v, factors = fit
        rng = random_stream(paper.seed, Stage.SPLIT, span.number, 0)
        split = blind.split_by_timbre(factors, analysis, paper.source_count, rng)
        (groups,), picture = blind.numbered_alike([factors], [split], v, analysis)
        coupling = affinity.coupling(factors, analysis)
        parts = Parts(energies(factors), groups, coupling, analysis.shapes(factors.w))
        return Grouped([factors], [parts], picture)

    return in_one_order(map(grouped, spans, fitted), spans, analysis)


def _likest(wanted: Dictionary, dictionaries: Sequence[Dictionary]) -> int:
    """Return the index of the dictionary that best matches `wanted`, or 0 if there is none."""

    def likeness(other: Dictionary) -> float:
        ours = [np.interp(wanted.frequencies, other.frequencies, w) for w in other.spectra.T]
        cosines = unit_rows(np.sqrt(ours)) @ unit_rows(np.sqrt(wanted.spectra.T + EPSILON)).T
        return float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())

    return int(np.argmax([likeness(other) for other in dictionaries] or [0]))
