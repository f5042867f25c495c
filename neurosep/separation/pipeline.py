"""From a mixture's fits to its stems, segment by segment."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats
from neurosep.errors import InputError
from neurosep.nmf.spectrogram import Analysis
from neurosep.nmf.updates import Factors
from neurosep.separation import attention, evidence
from neurosep.separation.fitting import Segment, analysis_for, levelled_stft, share_threads
from neurosep.separation.masks import filtered, wiener_masks
from neurosep.separation.segments import Mixture, Span, cut, join, lay_out
from neurosep.separation.settings import Settings
from neurosep.separation.side import Refit, Side
from neurosep.separation.steering import Steering
from neurosep.threads import in_order

SIGNIFICANCE = 0.05
_LEAST_FRAMES = 20  # with fewer shifts than this, no p-value can fall below 0.05


class Verdict(NamedTuple):
    """What the side says about the whole recording."""

    p_value: float
    segment_p_values: list[float]
    stretches: list[list[attention.Stretch]]  # for each segment
    switches: list[float]  # times at which attention seems to move to another source
    times: Floats  # the start of each second or so
    support: Floats  # that second's log-likelihood ratio, for the followed group over the others

    def warnings(self) -> list[str]:
        if self.p_value < SIGNIFICANCE:
            return []
        return [
            f"the side fits this mixture no better than chance (p = {self.p_value:.2f}), "
            "so the target may be any source, or a blend of them"
        ]


class Rendered(NamedTuple):
    """What a segment's stems were made from."""

    segment: Segment
    factors: Factors
    groups: Floats  # (stems, K)
    refinement: float
    level: float = 1.0  # of the segment, which its factors do not show


def check_length(mixture: Mixture, settings: Settings) -> None:
    least = max(settings.n_fft, _LEAST_FRAMES * settings.hop_length)
    shortest = min(span.stop - span.start for span in lay_out(mixture, settings.hop_length))
    if mixture.samples < least:
        raise InputError(
            f"the mixture lasts {mixture.duration:.3g} s, which is too short to analyse; "
            f"it needs {least / mixture.rate:.2f} s"
        )
    if shortest < least:
        raise InputError("the window or hop is too long for segments of about 25 s; shorten it")


def judge(segments: Iterable[Segment], side: Side, analysis: Analysis) -> Verdict:
    """Weigh the side against fits that have never seen it, pooling over segments."""
    scores = []

    def tallied(segment: Segment) -> attention.Tallied:
        rows, fits = side.at(segment.times), [fit.factors for fit in segment.fits]
        scores.append(evidence.shift_scores(rows, fits, segment.span.core, analysis.frame_rate))
        return attention.tallied(segment, rows, analysis)

    courses = list(attention.follow(map(tallied, segments)))
    return Verdict(
        p_value=evidence.p_value(np.sum(scores, axis=0)),
        segment_p_values=list(map(evidence.p_value, scores)),
        stretches=[course.stretches for course in courses],
        switches=attention.distinct([time for course in courses for time in course.switches]),
        times=np.concatenate([course.times for course in courses]),
        support=np.concatenate([course.support for course in courses]),
    )


def render(
    mixture: Mixture,
    segments: Sequence[Segment],
    settings: Settings,
    threads: int,
    steer: tuple[Side, Verdict] | None = None,
    refit: Refit | None = None,
    observe: Callable[[Rendered], object] = lambda rendered: None,
) -> Iterator[Floats]:
    """Consecutive (stems, samples, channels) blocks: target and residual, or the blind sources."""
    analysis, spans = analysis_for(mixture.rate, settings), lay_out(mixture, settings.hop_length)
    workers, threads_each = share_threads(threads, len(spans))
    steering = Steering(analysis, settings, threads_each, refit)

    def masks(segment: Segment, spectrum: Complexes) -> tuple[Floats, Rendered]:
        """A mask for every stem but the last, which is what the others leave."""
        if steer is None:
            each = [wiener_masks(fit.factors, fit.groups, analysis) for fit in segment.fits]
            first = segment.fits[0]
            return np.mean(each, axis=0)[:-1], Rendered(segment, first.factors, first.groups, 0.0)
        v, side = analysis.magnitudes(spectrum), steer[0].at(segment.times)
        if settings.method == "paper":
            found = steering.by_paper(segment, v, side)
        else:
            found = steering.by_evidence(segment, v, side, steer[1].stretches[segment.span.number])
        groups = np.stack([found.attended, 1 - found.attended])
        return found.mask[None], Rendered(segment, found.factors, groups, found.refinement)

    def stems(part: tuple[tuple[Span, Floats], Segment]) -> tuple[Floats, Rendered]:
        (_, audio), segment = part
        spectrum, peak = levelled_stft(audio, analysis)
        chosen, rendered = masks(segment, spectrum)
        parts = [peak * analysis.istft(filtered(spectrum, m, analysis), len(audio)) for m in chosen]
        level = peak * float(np.abs(spectrum[:, 0]).mean())
        return np.stack([*parts, audio - sum(parts)]), rendered._replace(level=level)

    def observed() -> Iterator[Floats]:
        parts = zip(cut(mixture, spans), segments, strict=True)
        for part, rendered in in_order(stems, parts, workers):
            observe(rendered)
            yield part

    return join(observed(), spans)
