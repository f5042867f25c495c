"""Separation of a recording that is held in memory."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.side import place_side
from neurosep.attention.summary import summarise
from neurosep.decoding.response import Response
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.separators import all_options, auto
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
    came_apart: bool  # if not, the target is close to the mixture
    sources_found: int  # how many sources became candidates
    directions: dict[str, dict[str, list[float]]]  # of the spatial separator's, as in a report
    times: Floats  # (seconds,): the start of each
    # (seconds,) for each whole source: its probability. For mere parts, only the target's.
    attention_over_time: dict[str, Floats]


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
    sources: int | Literal["auto"] | None = None,
    stems: Sounds = (),
    stem_rate: int | None = None,
    solos: Sounds = (),
    solo_rate: int | None = None,
    **options: Any,
) -> Separation:
    """Pull out of a mixture the source that a side follows.

    Parameters
    ----------
    audio : (samples,) or (samples, channels)
    rate : its sample rate, in Hz
    side : (rows, frames), its transpose, or one row, which rises and falls with the source
    side_rate : in Hz; by default the side spans the audio
    side_start : the time in the side at which the audio starts, in seconds
    switch_every : the mean seconds between switches of attention; by default it is inferred
    response : that of the `Decoder` which made the side
    method : "paper" for the published method
    seed : of all random choices
    threads : by default the cores, up to 8
    separator : "spatial" or "nmf"; by default the audio decides
    sources : how many the mixture holds; by default they are counted, as far as can be
    stems : this mixture's sources, to choose among; those in a list are named stem_1 and so on
    solos : other material from each source, to learn its sound; named likewise
    stem_rate, solo_rate : in Hz; by default the mixture's
    **options : a separator's own, named after its flags; NMF's are `components`, `iterations`,
        `contrastive_iterations`, `delta`, `mu`, `beta`, `n_fft` and `hop_length`

    Bad input raises ValueError, and weak evidence gives a warning.
    """
    if unknown := options.keys() - all_options().keys():
        raise TypeError(f"separate() got an unexpected keyword argument {min(unknown)!r}")
    seconds = math.inf if switch_every == "never" else switch_every
    if isinstance(seconds, str):
        raise InputError(f"switch_every is a number of seconds or 'never', not {seconds!r}")
    options |= {"method": method, "seed": seed, "sources": None if sources == "auto" else sources}
    options |= {"stems": stems, "solos": solos}
    threads = threads or default_threads()

    with _keywords_for_flags(), threadpool_limits(1):
        mixture = _stream(audio, rate, "the audio")
        given = _given(options, rate, {"stems": stem_rate, "solos": solo_rate})
        separators = auto.set_up(separator, given, rate)
        offline.check(mixture, separators)
        seconds = offline.switching(separators[0], seconds)
        placed = place_side(np.asarray(side), mixture.duration, side_rate, side_start)

        chosen, _, notices = auto.route(separators, separator, mixture, threads)
        proposal = offline.propose(mixture, chosen, threads)
        attention = offline.attend(proposal, chosen, placed._replace(response=response), seconds)
        blocks, summaries = [], []
        for part in offline.render(proposal, chosen, attention, threads):
            blocks.append(part.stems)
            summaries.append(part.summary)

    found = summarise(summaries, *attention)
    for warning in notices + placed.warnings() + found.warnings():
        warnings.warn(warning, stacklevel=2)
    target, residual = np.concatenate(blocks, axis=1).reshape(2, *np.shape(audio))
    return Separation(
        target,
        residual,
        found.p_value,
        found.confidence,
        chosen.name,
        found.attention,
        found.timing.offset,
        1e6 * found.timing.drift,
        found.caveat is None,
        chosen.source_count,
        chosen.directions,
        found.times,
        found.by_second,
    )


@contextmanager
def _keywords_for_flags() -> Iterator[None]:
    """A message that names --side-rate names side_rate here."""
    keywords = {option.flag: name for name, option in all_options().items()}

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return keywords.get(name, name)

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"--([a-z-]+)", keyword, str(error))) from None


def _given(options: dict[str, Any], rate: int, rates: dict[str, int | None]) -> dict[str, Any]:
    """The options that are set, with any arrays of sound as named streams."""
    given = {}
    for name, value in options.items():
        option = all_options()[name]
        if option.kind is not Mapping:
            given[name] = value
        elif len(value):
            if not isinstance(value, Mapping):
                value = {f"{option.flag}_{n}": sound for n, sound in enumerate(value, 1)}
            own_rate = rates.get(name) or rate
            given[name] = {
                key: _stream(sound, own_rate, key, option.may_be_silent)
                for key, sound in value.items()
            }
    return {name: value for name, value in given.items() if value is not None}


def _stream(audio: ArrayLike, rate: int, name: str, may_be_silent: bool = False) -> AudioStream:
    samples = np.asarray(audio, np.float32)
    has_sound = samples.size > 0 if may_be_silent else samples.any()
    if samples.ndim not in (1, 2) or not np.isfinite(samples).all() or not has_sound:
        raise InputError(f"{name} must be (samples,) or (samples, channels), finite, not silent")
    return AudioStream.from_array(samples.reshape(len(samples), -1), rate)
