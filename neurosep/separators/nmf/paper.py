"""The published protocol, in its own order (Cantisani, Essid and Richard, ICASSP 2021).

1. NMF of each instrument's solo gives its dictionary.
2. A backward model is trained from the solos' EEG to their activations. That is
   `neurosep train --feature activations`, and the decoder keeps its dictionary.
3. W starts from the dictionaries, and plain NMF is fitted to the mixture.
4. Contrastive NMF goes on from there, and the decoder is refitted to Hₐ as it does.
5. A Wiener mask from the attended components gives the target.

If every source has a solo, W is held to the dictionaries. Free, its columns drift from one
instrument to the other within twenty iterations, and nothing is separated.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Flags, Floats, divided, unit_rows
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice, refit_targets
from neurosep.attention.sources import WholeSources
from neurosep.dsp.masks import masked_audio, wiener_masks, with_complement
from neurosep.dsp.segments import AudioStream, Span, cut, share_threads
from neurosep.dsp.spectrogram import Analysis, Dictionary
from neurosep.nmf import kernel
from neurosep.nmf.contrastive import rectified
from neurosep.nmf.updates import EPSILON, Factors, Penalty, energies, plain_penalty
from neurosep.separators.interface import Given, Rendered, Segment
from neurosep.separators.nmf import affinity, blind, fitting, starts
from neurosep.settings import Settings, Stage
from neurosep.threads import in_order

# δ, μ and β are absolute, so V's level decides how much they count. With a mean near 1, the paper's
# δ outweighs the divergence, and as rescaling hands each step's gain on to W, Hₐ takes everything.
V_MEAN = 100.0
_REFIT_INTERVAL = 100  # iterations
_NOTHING = 0.02  # of the mixture's power


def propose(
    mixture: AudioStream, spans: Sequence[Span], settings: Settings, given: Given, threads: int
) -> Iterator[Segment]:
    analysis = Analysis(mixture.rate, settings.n_fft, settings.hop_length, banded=False)
    learn = partial(_dictionary, analysis=analysis, settings=settings)
    key = "paper", settings.components, settings.iterations, settings.seed
    dictionaries = [solo.learnt(analysis, learn, key) for solo in given.solos.values()]
    attended = None if dictionaries else 0
    if given.dictionary is not None:  # the decoder is for one instrument, as in the paper
        attended = _likest(given.dictionary, dictionaries)
        dictionaries[attended : attended + 1] = [given.dictionary]
    size = settings.components * settings.sources
    held = size if len(dictionaries) == settings.sources else 0
    workers, threads_each = share_threads(threads, len(spans))

    def fit(part: tuple[Span, Floats]) -> tuple[Floats, Factors]:
        v = V_MEAN * analysis.magnitudes(analysis.levelled_stft(part[1])[0])
        return v, _plain(v, dictionaries, held, part[0], analysis, settings, threads_each)

    fitted = in_order(fit, zip(spans, cut(mixture.blocks(), spans), strict=True), workers)
    offer = partial(_by_solo, given) if given.solos else _by_timbre
    for candidates, (factors,) in offer(fitted, spans, analysis, settings):
        yield Segment(candidates, partial(_render, candidates, factors, attended, held, analysis))


def _dictionary(solo: Floats, analysis: Analysis, settings: Settings) -> Dictionary:
    """Step 1, from a solo's (bins, frames) spectrogram."""
    start = starts.at_random(solo, settings.components, analysis, settings.random(Stage.SOLO))
    fitted = kernel.iterate(kernel.tile(solo), start, plain_penalty(start), settings.iterations)
    return Dictionary(fitted.w, analysis.frequencies)


def _plain(
    v: Floats,
    dictionaries: Sequence[Dictionary],
    held: int,
    span: Span,
    analysis: Analysis,
    settings: Settings,
    threads: int,
) -> Factors:
    """Step 3. Each source has its own block of columns, and one with no solo starts at random."""
    size = settings.components * settings.sources
    start = starts.at_random(v, size, analysis, settings.random(Stage.FIT, span.number, 0))
    for block, known in zip(np.hsplit(start.w, settings.sources), dictionaries, strict=False):
        starts.seed_spectra(block, known, analysis)
    penalty = plain_penalty(start, settings.mu, settings.beta)._replace(held_spectra=held)
    return kernel.iterate(kernel.tile(v), start, penalty, settings.iterations, threads)


def _contrastive(
    v: Floats,
    factors: Factors,
    attended: Flags,
    held: int,
    choice: Choice,
    settings: Settings,
    threads: int,
) -> Factors:
    """Step 4."""
    times = choice.candidates.times
    side = choice.side.at(times)
    tiles = kernel.tile(v)
    total = settings.contrastive_iterations
    for done in range(0, total, _REFIT_INTERVAL):
        if done and choice.side.refit:
            targets = refit_targets(side, energies(factors), 1.0 * attended)
            side = choice.side.refit(targets, choice.side.own_times(times))
        penalty = Penalty(rectified(side), attended, settings.delta, settings.mu, settings.beta)
        steps = min(_REFIT_INTERVAL, total - done)
        factors = kernel.iterate(
            tiles, factors, penalty._replace(held_spectra=held), steps, threads
        )
    return factors


def _render(
    candidates: Candidates,
    plain: Factors,
    source: int | None,
    held: int,
    analysis: Analysis,
    audio: Floats,
    choice: Choice | None,
    settings: Settings,
    threads: int,
) -> Rendered:
    """Steps 4 and 5. With no side, this is the paper's baseline of plain NMF.

    `source` is the attended block of columns. If it is None, the side has chosen among the solos.
    """
    spectrum, peak = analysis.levelled_stft(audio)
    factors = plain
    groups = candidates.sets[0].groups
    if choice is not None:
        attended = np.arange(len(plain.h)) // settings.components == source
        if source is None:
            attended = groups[choice.probabilities.mean(axis=1).argmax()] > 0
        v = V_MEAN * analysis.magnitudes(spectrum)
        factors = _contrastive(v, plain, attended, held, choice, settings, threads)
        groups = with_complement(1.0 * attended)
    masks = wiener_masks(factors, groups, analysis)[:-1]
    stems = masked_audio(spectrum, peak, masks, analysis, len(audio))
    saved = candidates.factors(factors.w, factors.h, groups, analysis.frequencies)
    if choice is None:
        return Rendered(stems, saved)
    # These factors have been made to fit the side, so the confidence rests on the plain ones.
    kept = np.sum((plain.w.T @ masks[0]) * plain.h, axis=1)
    shares = divided(kept, energies(plain).sum(axis=1))
    return Rendered(stems, saved, 1.0, shares, _collapse(stems[0], audio))


def _collapse(target: Floats, audio: Floats) -> list[str]:
    whole = np.square(audio, dtype=np.float64).sum()
    return [
        f"contrastive NMF has put nearly {amount} of the mixture in the target; "
        "give a smaller --delta, and a --solo for every source"
        for amount, stem in [("nothing", target), ("all", audio - target)]
        if np.square(stem, dtype=np.float64).sum() < _NOTHING * whole
    ]


def _by_solo(
    given: Given,
    fitted: Iterator[tuple[Floats, Factors]],
    spans: Sequence[Span],
    analysis: Analysis,
    settings: Settings,
) -> Iterator[tuple[Candidates, list[Factors]]]:
    names = given.names(settings.sources)
    blocks = np.arange(settings.components * settings.sources) // settings.components
    owners = np.minimum(blocks, len(names) - 1)
    for span, (_, factors) in zip(spans, fitted, strict=True):
        sources = WholeSources(energies(factors), names, owners)
        yield Candidates.of(span, analysis.rate, analysis.hop_length, [sources]), [factors]


def _by_timbre(
    fitted: Iterator[tuple[Floats, Factors]],
    spans: Sequence[Span],
    analysis: Analysis,
    settings: Settings,
) -> Iterator[tuple[Candidates, list[Factors]]]:
    """Without solos, the baseline clusters the MFCCs of W's columns."""

    def grouped(span: Span, fit: tuple[Floats, Factors]) -> fitting.Fits:
        v, factors = fit
        rng = settings.random(Stage.SPLIT, span.number, 0)
        split = blind.split_by_timbre(factors, analysis, settings.sources, rng)
        (groups,), picture = blind.numbered_alike([factors], [split], v, analysis)
        parts = fitting.as_parts(factors, groups, affinity.coupling(factors, analysis), analysis)
        return fitting.Fits([factors], [parts], picture)

    return fitting.in_one_order(map(grouped, spans, fitted), spans, analysis)


def _likest(wanted: Dictionary, dictionaries: Sequence[Dictionary]) -> int:
    """The dictionary whose spectra pair off best with these, or 0 if there are none."""

    def likeness(other: Dictionary) -> float:
        ours = [np.interp(wanted.frequencies, other.frequencies, w) for w in other.spectra.T]
        cosines = unit_rows(np.sqrt(ours)) @ unit_rows(np.sqrt(wanted.spectra.T + EPSILON)).T
        return float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())

    return int(np.argmax([likeness(other) for other in dictionaries] or [0]))
