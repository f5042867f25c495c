"""Count how often true solos and wrong solos are set aside as absent from the mixture."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import soundfile as sf
from scipy.signal import fftconvolve

from benchmarks import mixtures
from benchmarks.harness import Table, data
from benchmarks.listeners import stream
from neurosep.arrays import Floats
from neurosep.separators.solos.presence import absent

_RATE = 16_000  # the sampling rate of the talkers and the rooms


def set_aside() -> Table:
    """Count the solos that are set aside, for every pair of talkers and of instruments."""
    voices = [sf.read(file)[0] for file in sorted(data("scenes/talkers").glob("*.flac"))]
    heard = [voice[: 20 * _RATE] / voice.std() for voice in voices]
    solos = [voice[-30 * _RATE :] for voice in voices]
    chorales = (mixtures.scene("quartet", number) for number in range(mixtures.count("quartet")))
    found = {
        "talkers 1–6": [_verdicts(heard[:6], solos[:6], _RATE)],
        "talkers 7–12": [_verdicts(heard[6:], solos[6:], _RATE)],
        "chorales": [_verdicts(list(each.images), each.solos, each.rate) for each in chorales],
    }
    return [("set aside", "true", "true, in a stairway", "one wrong", "both wrong")] + [
        (name, *(f"{np.sum(v)} of {np.size(v)}" for v in zip(*groups, strict=True)))
        for name, groups in found.items()
    ]


def _verdicts(heard: Sequence[Floats], solos: Sequence[Floats], rate: int) -> list[list[bool]]:
    """Return whether each solo is set aside, over all duos of these sources, for each column."""
    echo = mixtures.room("stairs")[0][0, 0]
    dry = [stream(solo, rate) for solo in solos]
    wet = [stream(fftconvolve(solo, echo), rate) for solo in solos]
    columns: list[list[bool]] = [[], [], [], []]
    for a, b in combinations(range(len(heard)), 2):
        mix = stream(heard[a] + heard[b], rate)
        others = [solo for number, solo in enumerate(dry) if number not in (a, b)]
        wrong = [others[(a + b + step) % len(others)] for step in (0, 1)]
        columns[0] += absent(mix, [dry[a], dry[b]])
        columns[1] += absent(mix, [wet[a], wet[b]])
        columns[2] += absent(mix, [dry[a], wrong[0]])[1:]
        columns[3] += absent(mix, wrong)
    return columns
