"""Short excerpts of a separation, to be heard in a browser."""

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
_RATE = 44_100  # MP3 has only a few
_PEAK = 0.9


class Clips(NamedTuple):
    """MP3, which every browser plays. Both are at one gain, so their levels can be compared."""

    mixture: bytes
    target: bytes
    start: float  # in seconds


def clips_of(folder: Path) -> Clips:
    """From the middle of a job's stems. The mixture is their sum, so it need not be at hand."""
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
