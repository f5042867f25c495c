"""Whether a mixture's channels tell its sources apart."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, cut
from neurosep.spatial import panning, tracking, unmixing
from neurosep.spatial.unmixing import Probes

_VOTERS = 3  # stretches
_FAINT = 0.01  # of the loudest stretch's power
# Sources in one place overlap more than this, at a window that outlasts the room's echoes.
_WINDOWS, _DISTINCT_OVERLAP = (0.512, 1.024), 0.72
_DRY_LEAK = 0.05  # panned sources that leak more than this are wide, or have reverberation
_LEAST_SHARE = 0.02  # of the power; an output with less is an effect or noise, and not a source


def telling_stretches(mixture: AudioStream) -> list[range]:
    """The loudest of each third, or of a short recording, of those whose channels differ."""
    stretches = tracking.lay_out(mixture)
    grams = []
    for audio in cut(mixture.blocks(), stretches):
        # By the second, as a whole stretch is slow to copy into float64.
        seconds = np.split(audio, range(mixture.rate, len(audio), mixture.rate))
        grams.append(np.sum([unmixing.channel_products(second) for second in seconds], axis=0))
    differ = [unmixing.independent_channels(gram) > 1 for gram in grams]
    powers = np.where(differ, np.trace(grams, axis1=1, axis2=2), 0)
    parts = np.array_split(np.arange(len(stretches)), _VOTERS if len(stretches) >= _VOTERS else 1)
    loudest = [part[powers[part].argmax()] for part in parts]
    return [stretches[number] for number in loudest if powers[number] > _FAINT * powers.max()]


def examine(
    mixture: AudioStream, stretches: list[range], threads: int
) -> tuple[str | None, dict[range, Probes]]:
    """The objection that most of the stretches have, if any, and the probes that were made."""
    probed = {}
    votes = []
    for stretch, audio in zip(stretches, cut(mixture.blocks(), stretches), strict=True):
        probed[stretch] = Probes(audio, mixture.rate)
        votes.append(_objection_to(probed[stretch], threads))
        if votes.count(votes[-1]) > len(stretches) / 2:
            break
    reasons = [vote for vote in votes if vote]
    return reasons[-1] if len(reasons) > len(votes) / 2 else None, probed


def _objection_to(probes: Probes, threads: int) -> str | None:
    slow = probes.slow
    unpanned = probes.unpanned(2)
    is_panned = _are_distinct(unpanned, unmixing.CLEAN_OVERLAP)
    # Instruments in two registers overlap little even if they have not come apart.
    if is_panned and panning.leak(unpanned) < _DRY_LEAK:
        return None
    if music.has_notes(slow, unmixing.PROBE_RATE):  # they mislead the filters, and suit NMF
        return "the mixture sounds like music"
    if is_panned:
        return None
    for window in _WINDOWS:
        window = min(window, probes.windows[-1])
        images = probes.at(window, dimensions=2, sources=2, seed=0, threads=threads).sources
        if _are_distinct(images, unmixing.CLEAN_OVERLAP):  # even if the talkers keep a beat
            return None
        if music.has_beat(slow, unmixing.PROBE_RATE):
            return "the mixture sounds like music"
        if not _are_distinct(images, _DISTINCT_OVERLAP):
            return "the sources seem to share a place"
    return None


def _are_distinct(images: Floats, most_overlap: float) -> bool:
    powers = np.sum(images**2, axis=(1, 2))
    return powers.min() > _LEAST_SHARE * powers.sum() and unmixing.overlap(images) < most_overlap
