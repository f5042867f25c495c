"""Run `test`, from a table of trials and saved decoders to a folder of scores."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from neurosep.files.inputs import about
from neurosep.files.results.decoders import load_decoder
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report
from neurosep.files.tables.writing import write_records
from neurosep.jobs.common import Outcome, Stopwatch
from neurosep.jobs.production import produce
from neurosep.jobs.trials import Recipes, TrialFiles
from neurosep.pipelines.test import DECISION_COLUMNS, score
from neurosep.pipelines.trials import Trial
from neurosep.progress import Track


def test(
    manifest: Path,
    rows: Sequence[Trial],
    windows: Sequence[float],
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Score the trials in decision windows of these lengths in seconds, and write the tables."""
    watch = Stopwatch()

    def work(folder: ResultFolder) -> Report:
        folder.claim(["trials.csv", "decisions.csv"], overwrite)
        with about(manifest):
            load = cache(load_decoder)
            decoders = [load(row.decoder) if row.decoder else None for row in rows]
            scores = score(rows, TrialFiles(), decoders, windows, track)
        write_records(folder.staged("trials.csv"), scores.trials, [])
        write_records(folder.staged("decisions.csv"), scores.decisions, DECISION_COLUMNS)
        watch.lap("test")
        return scores.report

    return produce(output, Recipes("test", manifest, {"windows": windows}).of(rows), work, watch)
