"""Separation of a recording that is held in memory."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.separation import pipeline
from neurosep.separation.fitting import analysis_for, fit_mixture
from neurosep.separation.segments import Mixture
from neurosep.separation.settings import Settings
from neurosep.separation.side import place_side
from neurosep.threads import default_threads


@dataclass(frozen=True)
class Separation:
    target: Floats  # float32, in the mixture's shape
    residual: Floats  # the mixture less the target
    p_value: float  # the chance that a side unrelated in time would fit the mixture as well


def separate(
    audio: ArrayLike,
    rate: int,
    side: ArrayLike,
    *,
    side_rate: float | None = None,
    side_start: float | None = None,
    method: str = "evidence",
    seed: int = 0,
    threads: int | None = None,
) -> Separation:
    """Pull out of `audio`, (samples,) or (samples, channels), the source that `side` follows.

    `side` is (rows, frames), its transpose, or one row. With no `side_rate` it spans the audio.
    The options are those of `neurosep separate`. Bad input raises ValueError, and a side that
    fits no better than chance gives a warning.
    """
    samples, settings = np.asarray(audio, np.float32), Settings.choose(rate, method, seed=seed)
    if samples.ndim not in (1, 2) or not np.isfinite(samples).all() or not samples.any():
        raise InputError("the audio must be (samples,) or (samples, channels), finite, not silent")
    mixture = Mixture(lambda: iter([samples.reshape(len(samples), -1)]), rate, len(samples))
    pipeline.check_length(mixture, settings)
    placed = place_side(np.asarray(side), mixture.duration, side_rate, side_start)
    threads = threads or default_threads()
    with threadpool_limits(1):
        segments = list(fit_mixture(mixture, settings, threads))
        verdict = pipeline.judge(segments, placed, analysis_for(rate, settings))
        blocks = pipeline.render(mixture, segments, settings, threads, (placed, verdict))
        target, residual = np.concatenate(list(blocks), axis=1).reshape(2, *samples.shape)
    for warning in verdict.warnings():
        warnings.warn(warning, stacklevel=2)
    return Separation(target, residual, verdict.p_value)
