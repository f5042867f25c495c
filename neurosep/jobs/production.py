"""Make a job's result all at once, or skip the job if its result is up to date."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from neurosep.files.results.folders import Marker, commit_together, result_folder
from neurosep.files.results.reports import Report
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, as_printed


def produce(
    output: Path,
    recipe: Report,
    work: Callable[..., Report],
    watch: Stopwatch,
    marker: Marker | None = None,
    also: Path | None = None,
) -> Outcome:
    """Make a result, unless it is up to date. Either all of its files appear, or none do.

    `recipe` lists the inputs and settings that decide the result. `work` is called with the
    ResultFolder. It claims and stages its files there, and returns the findings for the report.

    If the result has files in a second folder, `also`, then `work` gets that folder too. With a
    `marker`, `output` is the single file that holds the report, and not a folder.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(
            result_folder(output.parent if marker else output, recipe, marker)
        )
        folders = [folder, stack.enter_context(result_folder(also, recipe))] if also else [folder]
        if folder.existing and all(each.is_up_to_date() for each in folders):
            return Outcome(UP_TO_DATE, output, folder.existing)
        findings = as_printed(work(*folders)) | {"timings": watch.timings()}
        reports = [each.prepare(findings) for each in folders]
        commit_together(folders[::-1])
    return Outcome(DONE, output, reports[0])
