"""`separate`: from a mixture and a side to the target and the residual.

A batch's listeners share the `Proposals`, which are made without the side. A side then settles
which of them is used, and `steer` makes the stems.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.side import Side, place_side
from neurosep.attention.summary import AttentionSummary, summarise
from neurosep.decoding.response import Response
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.results.reports import Report
from neurosep.pipelines import sides, warn
from neurosep.pipelines.estimates import with_evidence
from neurosep.pipelines.rivals import Contender, Proposals, render
from neurosep.progress import Track, untracked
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
    came_apart: bool  # if not, the target is the mixture
    sources_found: int  # how many sources became candidates
    directions: dict[str, dict[str, list[float]]]  # of the spatial separator's, as in a report
    times: Floats  # (seconds,): the start of each
    # (seconds,) for each whole source: its probability. For mere parts, only the target's.
    attention_over_time: dict[str, Floats]


class Steered(NamedTuple):
    report: Report  # the findings of report.json
    attention: AttentionSummary | None  # None if there was no side


def separate(
    audio: ArrayLike,
    rate: int,
    side: ArrayLike,
    *,
    side_rate: float | None = None,
    side_start: float | None = None,
    side_is_audio: bool = False,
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
    side_is_audio : True if the side is a recording of the part, such as a guide track. It is then
        (samples,) or (samples, channels) at `side_rate`, or else at the mixture's rate.
    switch_every : the mean seconds between switches of attention; by default it is inferred
    response : that of the `Decoder` which made the side
    method : "paper" for the published method
    seed : of all random choices
    threads : by default the cores, up to 8
    separator : "ensemble", "spatial" or "nmf"; by default the audio decides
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

    with threadpool_limits(1):
        mixture = _stream(audio, rate, "the audio")
        given = _given(options, rate, {"stems": stem_rate, "solos": solo_rate})
        separators = auto.set_up(separator, given, rate)
        offline.check(mixture, separators)
        offline.switching(separators[0], seconds)
        if side_is_audio:
            sound = _stream(side, round(side_rate or rate), "the side")
            guide = sides.from_audio(sound, mixture, side_start, seed)
            placed = guide.side
            warn(guide.warnings)
        else:
            rows, response = with_evidence(side, response)
            placed = place_side(rows, mixture.duration, side_rate, side_start, response)
        weighed = Proposals(mixture, separators, separator, threads).settle(placed, seconds)
        blocks: list[Floats] = []
        report, found = steer(weighed, lambda part: blocks.append(part.stems), threads)
    assert found
    warn(report["warnings"])
    target, residual = np.concatenate(blocks, axis=1).reshape(2, *np.shape(audio))
    same = ("p_value", "confidence", "separator", "attention", "came_apart", "sources_found")
    return Separation(
        target=target,
        residual=residual,
        side_offset=found.timing.offset,
        side_drift=1e6 * found.timing.drift,
        directions=report["directions"],
        times=found.times,
        attention_over_time=found.by_second,
        **{name: report[name] for name in same},
    )


def steer(
    weighed: Sequence[Contender],
    write: Callable[[offline.Part], None],
    threads: int,
    track: Track = untracked,
) -> Steered:
    """Hand each segment's stems to `write` as they come. The findings are of the first set."""
    (separator, reason, warnings, _), proposal, attention, _ = weighed[0]
    summaries, refinements = [], []
    parts = render(weighed, threads)
    for part in track(parts, "separating", len(proposal.spans)):
        write(part)
        summaries.append(part.summary)
        refinements.append(part.rendered.refinement)
    report = {
        "separator": separator.name,
        "separator_reason": reason,
        "sources_found": separator.source_count,
        "directions": separator.directions,
        **dict.fromkeys(["p_value", "confidence", "attention", "attended"]),
        "duration": proposal.mixture.duration,
        "warnings": list(warnings),
    }
    if not attention:
        return Steered(report, None)
    side, found = attention.given.side, summarise(summaries, attention.given, attention.steering)
    report["warnings"] = warnings + side.warnings() + found.warnings()
    return Steered(report | _evidence(side, found, refinements), found)


def _evidence(side: Side, found: AttentionSummary, refinements: list[float]) -> Report:
    segments = [
        {
            "start": round(segment.start, 2),
            "end": round(segment.end, 2),
            "p_value": segment.p_value,
            "confidence": round(segment.confidence, 4),
            "attended": _likeliest(segment.attention),
            "refinement": round(refinement, 3),
        }
        for segment, refinement in zip(found.segments, refinements, strict=True)
    ]
    return {
        "came_apart": found.caveat is None,
        "p_value": found.p_value,
        "confidence": found.confidence,
        "attention": found.attention,
        "attended": _likeliest(found.attention),
        "side_rows": len(side.rows),
        "side_rate": side.rate,
        "side_offset": round(found.timing.offset, 3),
        "side_drift": round(1e6 * found.timing.drift, 1),
        "switches": np.round(found.switches, 2).tolist(),
        "evidence": {
            "segments": segments,
            "times": found.times.round(2).tolist(),
            "support": found.support.round(3).tolist(),
        },
    }


def _likeliest(attention: dict[str, float] | None) -> str | None:
    return max(attention, key=lambda name: attention[name]) if attention else None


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
