"""The one way in which a job makes a result."""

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
    """Make a result, unless it is up to date. All of it appears, or none.

    `work` gets the ResultFolder, claims and stages its files, and gives the findings. If the result
    has files in a folder `also`, it gets that one too. With a `marker`, `output` is that file.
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
