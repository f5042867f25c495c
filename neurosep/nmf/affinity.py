"""Estimate from their sound which NMF components come from the same source.

The estimate serves as the prior when components are grouped.
"""

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, centred, correlations, divided, standardised, unit_rows
from neurosep.dsp.mel import mfccs
from neurosep.dsp.spectrogram import Analysis
from neurosep.fitted import fitted
from neurosep.nmf.updates import Factors

# Each weight is the log-prior, in nats, that a pair gains from being in one group for each standard
# deviation of a cue. The weights hold for K = 32.
WEIGHTS = fitted("affinity")
_STEPS_PER_OCTAVE, _OCTAVES, _LOWEST_HZ = 24, 7, 55
_NEAR_STEPS = np.r_[-8:-1, 2:9]  # from a semitone to a major third, up or down


def coupling(factors: Factors, analysis: Analysis) -> Floats:
    """Return the (K, K) log-prior that each pair of components gains from sharing a group."""
    weighted = sum(WEIGHTS[name] * cue for name, cue in cues(factors, analysis).items())
    return np.asarray(weighted) * 32 / len(factors.h)


def cues(factors: Factors, analysis: Analysis) -> dict[str, Floats]:
    """Return each cue's (K, K) similarity between the components, by the cue's name.

    The cues compare spectra and time courses, and also pan positions if there are two views.
    """
    views = analysis.by_view(factors.w.astype(np.float64))
    likenesses = _spectral(np.linalg.norm(views, axis=0), analysis) | _temporal(factors.h)
    found = {name: _standardised(likeness) for name, likeness in likenesses.items()}
    if len(views) == 2:
        angles, weights = np.arctan2(*views), unit_rows(np.hypot(*views).T).T ** 2
        pan = np.sum(weights * angles, axis=0)
        width = np.sqrt(np.sum(weights * (angles - pan) ** 2, axis=0))
        # Pan stays in radians, so that it has no effect when all the sources share one position.
        found |= {"pan": _balanced(_nearness(pan)), "width": _standardised(_nearness(width))}
    return found


def _spectral(w: Floats, analysis: Analysis) -> dict[str, Floats]:
    shares = divided(w, w.sum(axis=0))
    timbres = unit_rows(centred(mfccs(w, analysis.frequencies).T).T)
    return {
        "timbre": timbres @ timbres.T,
        "transposition": _transposition(shares, analysis),
        # Register counts against a pair, to remove the part of timbre that is only pitch.
        "register": _nearness(np.log(analysis.frequencies + 50) @ shares),
        "peakiness": _nearness(np.abs(np.diff(shares, axis=0)).sum(axis=0)),
    }


def _transposition(shares: Floats, analysis: Analysis) -> Floats:
    """Return how closely each spectrum matches each other one, moved by a few semitones."""
    hz = _LOWEST_HZ * 2 ** (np.arange(_OCTAVES * _STEPS_PER_OCTAVE + 1) / _STEPS_PER_OCTAVE)
    tops = analysis.edges[1:] * analysis.rate / analysis.n_fft
    steps = np.diff([np.interp(hz, tops, below) for below in np.cumsum(shares.T, axis=1)])
    rows = unit_rows(np.maximum(steps, 0) ** 0.7)
    return np.max([rows @ np.roll(rows, shift, axis=1).T for shift in _NEAR_STEPS], axis=0)


def _temporal(h: Floats) -> dict[str, Floats]:
    levels = np.sqrt(h.astype(np.float64))
    changes = levels[:, 2:] - levels[:, :-2]
    handovers = correlations(np.maximum(changes, 0), np.maximum(-changes, 0))
    rises = np.maximum(changes, 0) ** 2
    powers = unit_rows(levels**4)
    modulations = np.sqrt(unit_rows(np.abs(fft.rfft(centred(levels)))))
    rhythms = modulations - modulations.mean(axis=0)
    return {
        "succession": handovers + handovers.T,
        "rhythm": correlations(rhythms, rhythms),
        "onsets": correlations(rises, rises),
        "turns": -np.sqrt(powers @ powers.T),
        "together": correlations(levels, levels),  # An instrument's notes take turns.
        "attack": _nearness(np.mean(standardised(np.diff(levels)) ** 3, axis=1)),
    }


def _nearness(values: Floats) -> Floats:
    return -np.abs(values[:, None] - values)


def _balanced(likeness: Floats) -> Floats:
    """Subtract each component's mean similarity, or the prior would favour one large group."""
    others = 1 - np.eye(len(likeness))
    means = np.sum(likeness * others, axis=1) / (len(likeness) - 1)
    return (likeness - means - means[:, None] + means.mean()) * others


def _standardised(likeness: Floats) -> Floats:
    balanced = _balanced(likeness)
    return balanced / max(balanced.std(), 1e-6)
