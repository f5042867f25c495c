"""How well a decoder does on held-out data: for its report, and for the attention table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding import scores
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.training import Training, Trial
from neurosep.files.csv_output import write_records
from neurosep.files.results import Report
from neurosep.jobs.common import with_carried
from neurosep.jobs.trials import TrialRow

_COLUMNS = ["trial", "eeg", "window", *scores.WindowScore._fields]


def assess(
    training: Training, trials: Sequence[Trial], rows: Sequence[TrialRow], windows: Sequence[float]
) -> tuple[Report, list[Report]]:
    """The report's findings, and the rows of the attention table."""
    shifted, attention, model = [], list[Report](), training.model
    for row, trial, decoded in zip(rows, trials, training.cross_validated(trials), strict=True):
        shifted.append(scores.shifted_correlations(decoded, trial.target))
        attention += _attention(row, trial, decoded, windows)
    correlation, chance = scores.against_chance(np.mean(shifted, axis=0))
    findings = {
        "trials": len(rows),
        "channels": model.weights.shape[1],
        "correlation": correlation,
        "chance": chance,
        "held_out_by": "time" if training.plan.by_time else "stimulus",
        "ridge": model.ridge,
        "band": model.preprocessing and list(model.preprocessing.band),
        "attention": [_pooled(attention, w) for w in sorted({r["window"] for r in attention})],
        "warnings": _warnings(correlation, chance),
    }
    return findings, attention


def write_attention(path: Path, attention: list[Report]) -> None:
    write_records(path, attention, _COLUMNS)


def _attention(
    row: TrialRow, trial: Trial, decoded: Floats, windows: Sequence[float]
) -> Iterator[Report]:
    if trial.ignored is None:
        return
    for seconds in windows:
        if score := scores.by_window(decoded, trial.target, trial.ignored, round(seconds * RATE)):
            own = dict(zip(_COLUMNS, [row.name, str(row.eeg), seconds, *score], strict=True))
            yield with_carried(own, row.carried)


def _pooled(attention: list[Report], seconds: float) -> Report:
    rows = [row for row in attention if row["window"] == seconds]
    counts = [row["windows"] for row in rows]
    accuracy = np.average([row["accuracy"] for row in rows], weights=counts)
    return {"window": seconds, "windows": sum(counts), "accuracy": float(accuracy)}


def _warnings(correlation: float, chance: float) -> list[str]:
    if correlation > chance:
        return []
    return [
        f"the decoder does no better than chance (r = {correlation:.3f}); "
        "check the timing and the pairing of EEG and sound"
    ]
