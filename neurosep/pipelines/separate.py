"""Split a mixture into the attended target and the residual, steered by side information.

The candidate sources (`Proposals`) are made from the audio alone, so the listeners in a batch can
share them. The side information then decides which set of candidates is used, and `steer` makes the
target and the residual.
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
    """A Separation holds the audio and the findings that `neurosep.separate` returns.

    Attributes
    ----------
    target : ndarray of float32
        The estimate of the attended source. It has the same shape as the mixture.
    residual : ndarray of float32
        The mixture minus the target. It has the same shape as the mixture.
    p_value : float
        The probability that side information with no relation in time to the mixture would fit the
        mixture as well as the given side information does.
    confidence : float
        The share of the time, from 0 to 1, in which the target is expected to be the right source.
    separator : str
        The name of the separator that made the candidate sources, such as "spatial" or "nmf".
    attention : dict of str to float, or None
        The probability that each source is attended, averaged over time, by the source's name. It
        is None if the candidates are parts of sources, such as NMF components.
    side_offset : float
        The number of seconds by which the side information was late. A negative value means that it
        was early. The value is 0 unless the timing was corrected.
    side_drift : float
        The rate at which the side information fell further behind the audio, in parts per million.
        The value is 0 unless the drift was corrected.
    came_apart : bool
        Whether the sources could be separated. If False, the target is the mixture.
    sources_found : int
        The number of sources that became candidates.
    directions : dict
        The direction of each source that the spatial separator found, by the source's name. A
        direction is a dictionary of two lists, with one value for each channel: "delays_ms" holds
        the delays after the earliest channel, and "levels_db" holds the levels relative to the
        loudest channel. The dictionary is empty for other separators, and if solos name the
        sources.
    times : ndarray of shape (n_seconds,)
        The time at which each second of the mixture starts, in seconds.
    attention_over_time : dict of str to ndarray of shape (n_seconds,)
        The probability that each source is attended in the second that starts at each of `times`.
        If the candidates are parts of sources, the only key is "target", and its values are the
        probability that the target is right.
    """

    target: Floats
    residual: Floats
    p_value: float
    confidence: float
    separator: str
    attention: dict[str, float] | None
    side_offset: float
    side_drift: float
    came_apart: bool
    sources_found: int
    directions: dict[str, dict[str, list[float]]]
    times: Floats
    attention_over_time: dict[str, Floats]


class Steered(NamedTuple):
    """A Steered result holds the findings of one separation, but not its audio."""

    report: Report  # the findings of report.json
    attention: AttentionSummary | None  # None if there was no side information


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
    """Extract from an audio mixture the source that the side information follows.

    Side information is a signal that rises and falls with the wanted source, such as the source's
    envelope decoded from a listener's EEG. The command ``neurosep separate`` runs the same code,
    and the keywords are named after its flags.

    Parameters
    ----------
    audio : array-like of shape (n_samples,) or (n_samples, n_channels)
        The mixture. Its samples must be finite, and must not all be zero.
    rate : int
        The sampling rate of `audio`, in Hz.
    side : array-like of shape (n_frames,), (n_rows, n_frames) or (n_frames, n_rows)
        The side information. The longer axis is time, and NaN marks a missing frame. Pass the
        output of `Decoder.decode` unchanged, because that array carries further evidence which a
        slice or a copy loses. To skip its beginning, use `side_start`.
    side_rate : float, default=None
        The frame rate of `side`, in Hz. If None, the side information is taken to last exactly as
        long as the mixture. For a guide track, None means the rate of the mixture.
    side_start : float, default=None
        The time in the side information at which the mixture starts, in seconds. It needs
        `side_rate`, unless `side` is a guide track. If None, both start together, except that a
        guide track is lined up with the mixture automatically.
    side_is_audio : bool, default=False
        Whether `side` is a guide track, which is an audio recording of the wanted part. If True,
        `side` has the shape (n_samples,) or (n_samples, n_channels).
    switch_every : float or "never", default=None
        The mean time between switches of attention, in seconds. "never" means that the listener
        attends to one source throughout. If None, the time is inferred.
    response : Response, default=None
        The `Decoder.response` of the decoder that made `side`. It describes how strongly the
        decoder's output follows the sound. Give it to steer as the command does with ``--eeg``.
    method : {"evidence", "paper"}, default=None
        "paper" runs contrastive NMF as it was published. None means "evidence", which is neurosep's
        own method.
    seed : int, default=0
        The seed for all random choices.
    threads : int, default=None
        The number of threads. If None, one thread is used for each core, up to 8.
    separator : {"auto", "stems", "ensemble", "spatial", "nmf"}, default="auto"
        The separator that makes the candidate sources. With "auto", it is chosen to suit the
        mixture and the other arguments. "stems" needs the argument `stems`.
    sources : int or "auto", default=None
        The number of sources in the mixture, from 2 to 8. With None or "auto", the sources are
        counted, as far as that is possible.
    stems : list or dict of array-like, default=()
        The separate sources of this mixture, if you have them. The target is then chosen among
        these stems. Each has the shape (n_samples,) or (n_samples, n_channels). A dictionary gives
        their names, and those in a list are named "stem_1", "stem_2" and so on.
    stem_rate : int, default=None
        The sampling rate of `stems`, in Hz. If None, it is the rate of the mixture.
    solos : list or dict of array-like, default=()
        Other recordings of each source alone, from which the sound of the source is learnt. They
        take the same form as `stems`, and those in a list are named "solo_1", "solo_2" and so on.
    solo_rate : int, default=None
        The sampling rate of `solos`, in Hz. If None, it is the rate of the mixture.
    **options : dict
        The separator's own options, which are named after its flags. NMF takes the following. The
        paper's method has other defaults, which are given in brackets.

        * ``components`` is the number of NMF components for each source. The default is 16.
        * ``iterations`` is the number of iterations of plain NMF. The default is 100 (200).
        * ``contrastive_iterations`` is the number of iterations of contrastive NMF. The default is
          50 (400), and 0 turns this refinement off.
        * ``delta`` is the weight of the contrastive term. The default is 0.003 (1e4). The weight is
          relative to the gradient of the divergence, except in the paper's method.
        * ``mu`` and ``beta`` are the weights of the sparsity penalties on the activations H and on
          the spectra W. The default for each is 0 (10).
        * ``n_fft`` is the length of the STFT window, in samples. By default the window lasts about
          0.14 s (1024 samples).
        * ``hop_length`` is the number of samples between STFT frames. The default is a quarter of
          the window (half of the window).

    Returns
    -------
    result : Separation
        The target, the residual, and the findings on which source is attended.

    Raises
    ------
    ValueError
        If an input is unusable, or if the options do not go together.
    TypeError
        If no separator has an option of the given name.

    Warns
    -----
    UserWarning
        If the evidence for the target is weak, or if the timing of the side information had to be
        corrected.
    """
    if unknown := options.keys() - all_options().keys():
        raise TypeError(f"separate() got an unexpected keyword argument {min(unknown)!r}")
    seconds = math.inf if switch_every == "never" else switch_every
    if isinstance(seconds, str):
        raise InputError(
            f"The value of switch_every must be a number of seconds or 'never', not {seconds!r}."
        )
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
            sound = _stream(side, round(side_rate or rate), "the side information")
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
    """Pass each segment's target and residual to `write` in turn, and return the findings.

    `weighed` comes from `Proposals.settle`. The findings describe its first set of candidates,
    which is the best one.
    """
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
    """Return the options that are set, with any arrays of audio turned into named streams."""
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
        raise InputError(
            f"The array for {name} must have the shape (samples,) or (samples, channels), must "
            "hold only finite numbers, and must not be silent."
        )
    return AudioStream.from_array(samples.reshape(len(samples), -1), rate)
