"""Run `trf`, from a table of trials to a folder of temporal response functions."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import Outcome, Stopwatch
from neurosep.jobs.production import produce
from neurosep.jobs.trials import Recipes, TrialFiles
from neurosep.pipelines.trf import Trf, TrfSettings, fit
from neurosep.pipelines.trials import Trial
from neurosep.progress import Track
from neurosep.study.responses import ROLES

_WEIGHTS, _SCORES = "trf.csv", "channels.csv"
_OWN_COLUMNS = ("role", "channel", "lag_ms", "weight", "feature", "correlation")


def trf(
    manifest: Path,
    rows: Sequence[Trial],
    settings: TrfSettings,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Fit temporal response functions, and write their weights and each channel's correlation."""
    watch = Stopwatch()
    by = settings.by
    column = by and (f"{by}_input" if by.casefold() in _OWN_COLUMNS else by)

    def work(folder: ResultFolder) -> Report:
        folder.claim([_WEIGHTS, _SCORES], overwrite)
        results = fit(rows, TrialFiles(), settings, track, manifest)
        _write(folder, results, column)
        watch.lap("trf")
        return {"by": column} | next(iter(results.values())).report

    return produce(output, Recipes("trf", manifest, asdict(settings)).of(rows), work, watch)


def _write(folder: ResultFolder, results: dict[str, Trf], by: str | None) -> None:
    """Write the tables of weights and of correlations, without channels that were never usable."""
    channels = [
        ([label] if by else [], result, number, name)
        for label, result in results.items()
        for number, name in enumerate(result.channels)
        if np.isfinite(result.weights[:, number]).all()
    ]
    first = [by] if by else []
    weights = (
        [*label, role, name, f"{lag:.10g}", f"{weight:.6g}", feature]
        for label, result, number, name in channels
        for feature, by_role in result.by_feature.items()
        for role, by_lag in zip(ROLES, by_role[:, number], strict=False)
        for lag, weight in zip(result.lags, by_lag, strict=True)
    )
    header = [*first, "role", "channel", "lag_ms", "weight", "feature"]
    write_csv(folder.staged(_WEIGHTS), header, weights)
    scores = ([*label, name, f"{x.correlations[n]:.4f}"] for label, x, n, name in channels)
    write_csv(folder.staged(_SCORES), [*first, "channel", "correlation"], scores)
