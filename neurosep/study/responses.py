"""Average a study's temporal response functions, and choose the channel and lags to draw."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.study import statistics
from neurosep.study.contrasts import DETAILED_GROUPS
from neurosep.study.labels import listener_column
from neurosep.study.statistics import Estimate

ROLES = ("attended", "ignored")
_PEAKS_MS = ((70, 140), (140, 260))  # where N1 and P2 lie


class TrfRecord(NamedTuple):
    """A TrfRecord holds the responses to one feature, as read from a folder that `trf` wrote."""

    name: str
    report: dict[str, Any]
    labels: list[str]
    channels: list[str]
    lags_ms: Floats
    weights: Floats  # (labels, roles, channels, lags), with NaN where there is none
    feature: str | None = None  # named only if the folder has several


class MeanResponse(NamedTuple):
    """A MeanResponse holds a temporal response function that is averaged and ready to draw."""

    title: str | None  # None if the study has only this one
    record: TrfRecord
    models: int  # the number of models in the mean
    weights: Floats  # (roles, channels, lags)
    channel: int  # the channel with the largest response to all roles together
    courses: list[list[Estimate]]  # at that channel, for each role and lag
    peaks: list[int]  # the indices of the lags at which scalp maps are drawn

    @property
    def unit(self) -> str:
        """Return the physical unit of the weights, or "recorded units" if it is not known."""
        return str(self.record.report.get("unit") or "recorded units")


def mean_responses(records: Sequence[TrfRecord]) -> Iterator[MeanResponse]:
    """Yield the responses to draw, averaged across listeners.

    Models that were fitted by another column, such as a condition, are yielded one by one unless
    there are more than DETAILED_GROUPS of them.
    """
    for record in records:
        by = record.report.get("by")
        titles = [record.name] if len({each.name for each in records}) > 1 else []
        titles += [record.feature] if record.feature else []
        if by and not listener_column([by]) and len(record.labels) <= DETAILED_GROUPS:
            for label, own in zip(record.labels, record.weights, strict=True):
                yield _mean(", ".join([*titles, f"{by}: {label}"]), record, own[None])
        else:
            yield _mean(", ".join(titles) or None, record, record.weights)


def _mean(title: str | None, record: TrfRecord, weights: Floats) -> MeanResponse:
    counts = np.isfinite(weights).sum(axis=0)
    mean = np.nansum(weights, axis=0) / np.where(counts, counts, np.nan)
    mean = mean[counts.any(axis=(1, 2))]
    # We choose the channel by the sum of the roles, so as not to favour a difference between them.
    both = np.nan_to_num(mean).sum(axis=0)
    channel = int(np.argmax(np.sum(both**2, axis=1) * counts[0, :, 0]))
    courses = [
        [statistics.estimate(values[np.isfinite(values)].tolist()) for values in by_lag]
        for by_lag in weights[:, : len(mean), channel].transpose(1, 2, 0)
    ]
    strength = np.sum(both**2, axis=0)
    spans = ((record.lags_ms >= low) & (record.lags_ms < high) for low, high in _PEAKS_MS)
    peaks = [int(np.argmax(np.where(span, strength, -1))) for span in spans if span.any()]
    peaks = peaks or [int(strength.argmax())]
    return MeanResponse(title, record, len(weights), mean, channel, courses, peaks)
