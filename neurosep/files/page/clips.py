"""Cut short excerpts of a separation, for listening in a browser."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile as sf
import soxr

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import cut
from neurosep.files.audio.reading import open_audio

_SECONDS = 12
_RATE = 44_100  # MP3 supports only a few sampling rates.
_PEAK = 0.9


class Clips(NamedTuple):
    """Clips hold one excerpt of the mixture and of the target as MP3, which every browser plays.

    Both have the same gain, so their levels can be compared.
    """

    mixture: bytes
    target: bytes
    start: float  # in seconds


def clips_of(folder: Path) -> Clips:
    """Return clips from the middle of the stems in a job's folder.

    The mixture is the sum of the target and the residual, so its own file is not needed.
    """
    stems = [
        open_audio(folder / f"{name}.wav", may_be_silent=True) for name in ("target", "residual")
    ]
    rate = stems[0].rate
    samples = min(stem.samples for stem in stems)
    length = min(samples, _SECONDS * rate)
    start = (samples - length) // 2
    target, residual = (
        next(cut(stem.blocks(), [range(start, start + length)]))[:, :2] for stem in stems
    )
    pair = np.array([target + residual, target])
    mixture, target = _PEAK * divided(pair, np.abs(pair).max())
    return Clips(_mp3(mixture, rate), _mp3(target, rate), start / rate)


def _mp3(audio: Floats, rate: int) -> bytes:
    encoded = io.BytesIO()
    sf.write(encoded, soxr.resample(audio, rate, _RATE), _RATE, format="MP3")
    return encoded.getvalue()
