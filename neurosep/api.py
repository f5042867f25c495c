"""Separation of a recording that is held in memory."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.side import place_side
from neurosep.decoding.response import Response
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.solo import Solo
from neurosep.errors import InputError
from neurosep.separators import asked_separator
from neurosep.separators.interface import Given
from neurosep.settings import Settings
from neurosep.threads import default_threads

Sounds = Sequence[ArrayLike] | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Separation:
    target: Floats  # float32, in the mixture's shape
    residual: Floats  # the mixture less the target
    p_value: float  # the chance that a side unrelated in time would fit the mixture as well
    confidence: float  # the share of the time in which the target is expected to be right
    separator: str  # what made the candidates
    attention: dict[str, float] | None  # each candidate's probability, if they are whole sources
    side_offset: float  # seconds by which the side was late; 0 unless that was corrected
    side_drift: float  # likewise, in parts per million


def separate(
    audio: ArrayLike,
    rate: int,
    side: ArrayLike,
    *,
    side_rate: float | None = None,
    side_start: float | None = None,
    switch_every: float | Literal["never"] | None = None,
    response: Response | None = None,
    method: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    separator: str = "auto",
    sources: int | None = None,
    stems: Sounds = (),
    stem_rate: int | None = None,
    solos: Sounds = (),
    solo_rate: int | None = None,
) -> Separation:
    """Pull out of `audio`, (samples,) or (samples, channels) at `rate` Hz, what `side` follows.

    `side` is (rows, frames), its transpose, or one row. With no `side_rate` it spans the audio.
    `stems` and `solos` are shaped like `audio`, in any number of channels, at their own rate or
    else at `rate`. Those in a list are named stem_1, solo_1 and so on. `response` is that of
    the `Decoder` that made the side.

    The options are those of `neurosep separate`. Bad input raises ValueError, and weak evidence
    gives a warning.
    """
    mixture = _stream(audio, rate, "the audio")
    alone = _streams(solos, solo_rate or rate, "solo")
    given = Given(
        stems=_streams(stems, stem_rate or rate, "stem"),
        solos={name: Solo(sound) for name, sound in alone.items()},
    )
    counts = len(given.stems), len(given.solos)
    nmf_flags = [f"--method {method}"] if method else []
    separator = asked_separator(separator, bool(given.stems), bool(given.solos), nmf_flags)
    seconds = np.inf if switch_every == "never" else switch_every
    if isinstance(seconds, str):
        raise InputError(f"switch_every is a number of seconds or 'never', not {seconds!r}")
    settings = Settings.choose(
        rate, method, *counts, separator=separator, sources=sources, seed=seed, switch_every=seconds
    )
    offline.check_length(mixture, settings)
    placed = place_side(np.asarray(side), mixture.duration, side_rate, side_start)
    placed = placed._replace(response=response)
    threads = threads or default_threads()
    blocks: list[Floats] = []
    with threadpool_limits(1):
        proposal = offline.propose(mixture, settings, given, threads)
        found = offline.separate(mixture, proposal, placed, settings, threads, blocks.extend)
    assert found is not None
    for warning in proposal.warnings + found.warnings():
        warnings.warn(warning, stacklevel=2)
    target, residual = np.concatenate(blocks, axis=1).reshape(2, *np.shape(audio))
    return Separation(
        target,
        residual,
        found.p_value,
        found.confidence,
        proposal.separator,
        found.attention,
        found.timing.offset,
        1e6 * found.timing.drift,
    )


def _streams(sounds: Sounds, rate: int, kind: str) -> dict[str, AudioStream]:
    if not isinstance(sounds, Mapping):
        sounds = {f"{kind}_{number}": sound for number, sound in enumerate(sounds, 1)}
    return {name: _stream(sound, rate, name) for name, sound in sounds.items()}


def _stream(audio: ArrayLike, rate: int, name: str) -> AudioStream:
    samples = np.asarray(audio, np.float32)
    if samples.ndim not in (1, 2) or not np.isfinite(samples).all() or not samples.any():
        raise InputError(f"{name} must be (samples,) or (samples, channels), finite, not silent")
    return AudioStream.from_array(samples.reshape(len(samples), -1), rate)
