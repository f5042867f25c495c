"""Decide whether a mixture's sources are better separated by their positions or by their sounds.

NMF needs sounds that recur, so talkers are always unmixed spatially. For music, a linear model
predicts what unmixing gains over NMF, with the weights in `fitted/routing.json`.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import weighed
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, pieces
from neurosep.fitted import fitted
from neurosep.spatial import panning, survey, unmixing
from neurosep.spatial.unmixing import PROBE_RATE, Made, Probes

WEIGHTS = fitted("routing")["spatial advantage"]  # in dB, over NMF
# Where notes recur, a smaller advantage than this margin turns out to be a loss as often as a gain.
# Talkers who keep a beat have no recurring notes, so they need no margin.
_MARGIN_DB, _PITCHED = 2.0, 0.65
_VOTERS = 3  # At most this many stretches vote.
_FAINT = 0.01  # as a share of the loudest stretch's power


class Verdict(NamedTuple):
    """A Verdict says whether a mixture is music, and how much spatial unmixing should gain."""

    is_music: bool
    advantage: float  # the expected gain of unmixing over NMF, in dB; infinite for talkers
    probed: dict[range, Made]  # each stretch's trial unmixings, for reuse


def telling_stretches(mixture: AudioStream) -> list[range]:
    """Return the stretches on which to base the choice of a separator.

    These are the loudest stretch in each third of the recording, or the single loudest in a short
    recording. Only stretches whose channels differ are considered.
    """
    stretches = survey.lay_out(mixture)
    grams = []
    for audio in pieces(mixture, stretches):
        # Work one second at a time, as a whole stretch is slow to convert to float64.
        seconds = np.split(audio, range(mixture.rate, len(audio), mixture.rate))
        grams.append(np.sum([unmixing.channel_products(second) for second in seconds], axis=0))
    differ = [unmixing.independent_channels(gram) > 1 for gram in grams]
    powers = np.where(differ, np.trace(grams, axis1=1, axis2=2), 0)
    parts = np.array_split(np.arange(len(stretches)), _VOTERS if len(stretches) >= _VOTERS else 1)
    loudest = [part[powers[part].argmax()] for part in parts]
    return [stretches[number] for number in loudest if powers[number] > _FAINT * powers.max()]


def is_music(mixture: AudioStream, stretches: list[range]) -> bool:
    """Say whether most of these stretches are music."""
    votes: list[bool] = []
    for audio in pieces(mixture, stretches):
        votes.append(music.is_music(audio, mixture.rate))
        if votes.count(votes[-1]) > len(stretches) / 2:
            break
    return sum(votes) > len(votes) / 2


def examine(mixture: AudioStream, stretches: list[range], threads: int) -> Verdict:
    """Judge by a majority of these stretches whether this is music, and what unmixing gains."""
    probed = {}
    are_music = []
    advantages = []
    for stretch, audio in zip(stretches, pieces(mixture, stretches), strict=True):
        probes = Probes(audio, mixture.rate)
        probed[stretch] = probes.made
        are_music.append(music.is_music(probes.slow, PROBE_RATE))
        if are_music[-1]:
            found = cues(probes, threads)
            margin = _MARGIN_DB if found["notes"] > _PITCHED else 0
            advantages.append(weighed(found, WEIGHTS) - margin)
        if are_music.count(are_music[-1]) > len(stretches) / 2:
            break
    is_music = bool(np.mean(are_music) > 0.5)
    return Verdict(is_music, float(np.mean(advantages)) if is_music else np.inf, probed)


def cues(probes: Probes, threads: int) -> dict[str, float]:
    """Return the named inputs of the model that predicts the gain of unmixing over NMF."""
    return {
        "notes": music.notes(probes.slow),  # Recurring notes mislead the filters, but suit NMF.
        "overlap": min(probes.pair(threads).overlap, probes.panned(2).overlap),
        "panning's leak": np.log(panning.leak(panning.unpanned(probes.slow, 2)) + 0.003),
    }
