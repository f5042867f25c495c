"""Run `report`, which turns the folders of a study into statistics, figures and a web page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.page import write_page
from neurosep.files.page.clips import Clips, clips_of
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.live_runs import APPLIED, decoded_table
from neurosep.files.results.reports import REPORT, Report, read_report, recipe
from neurosep.files.results.studies import StudyFiles, find_files, read_study
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.writing import write_records
from neurosep.jobs.common import Outcome, Stopwatch
from neurosep.jobs.production import produce
from neurosep.progress import Track
from neurosep.study import separation
from neurosep.study.analysis import COLUMNS, Results, analyse, table
from neurosep.study.findings import caveats, findings
from neurosep.study.methods import methods
from neurosep.study.records import Record

_PAGE, _TABLE = "report.html", "statistics.csv"


def report(
    folders: Sequence[Path],
    unit: str | None,
    by: str | None,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Analyse the results in these folders, and write the study's page, table and figures.

    `unit` names the column whose values count as independent, and `by` names a column to split the
    results by.
    """
    watch = Stopwatch()
    require_extra("plot", "`report`")
    files = find_files(folders)

    def work(folder: ResultFolder) -> Report:
        with about(", ".join(map(str, folders))):
            analysis = analyse(read_study(files), unit and column_key(unit), by and column_key(by))
        watch.lap("statistics")
        found = _write(folder, analysis, folders, overwrite, track)
        watch.lap("page")
        return found

    return produce(output, _recipe(files, {"unit": unit, "by": by}), work, watch)


def _recipe(files: StudyFiles, settings: Report) -> Report:
    roles = {"summary": files.summaries, "test": files.tests, "decoder": files.decoders}
    roles |= {"attention": files.attention_tables, "trf": files.responses}
    roles["session"] = [
        path
        for folder in files.sessions
        for path in (decoded_table(folder), folder / APPLIED, folder / REPORT)
    ]
    inputs = {
        f"{role}_{number}": describe(InputFile(path))
        for role, paths in roles.items()
        for number, path in enumerate(paths, 1)
    }
    return recipe("report", inputs, settings)


def _write(
    folder: ResultFolder, analysis: Results, folders: Sequence[Path], overwrite: bool, track: Track
) -> Report:
    from neurosep.files.page.plates import plates  # These imports need the extra `plot`.
    from neurosep.files.pictures.journal import save

    by_section = plates(analysis)
    figures = [plate for section in by_section.values() for plate in section]
    folder.claim([_PAGE, _TABLE, *(n for each in figures for n in (each.svg, each.pdf))], overwrite)
    for plate in track(figures, "drawing", len(figures)):
        save(plate.draw, folder.staged(plate.svg), folder.staged(plate.pdf))

    steered = analysis.separations.steered if analysis.separations else []
    job_reports = (read_report(_folder_of(job)) for job in steered)
    brief = [each | {"evidence": None} for each in job_reports if each]
    found = findings(analysis)
    warnings = caveats(analysis)
    examples = list(_examples(analysis))
    write_page(
        folder.staged(_PAGE),
        analysis=analysis,
        folders=folders,
        findings=found,
        caveats=warnings,
        examples=examples,
        methods=methods(analysis, brief),
        plates={
            name: [(plate, folder.staged(plate.svg).read_bytes()) for plate in section]
            for name, section in by_section.items()
        },
    )
    write_records(
        folder.staged(_TABLE), table(analysis, {rank: job for rank, job, _ in examples}), COLUMNS
    )
    return {"findings": [finding._asdict() for finding in found], "warnings": warnings}


def _examples(analysis: Results) -> Iterator[tuple[str, Record, Clips]]:
    jobs = analysis.separations
    if jobs and jobs.primary:
        at_hand = [job for job in jobs.steered if (_folder_of(job) / "target.wav").is_file()]
        for rank, job in separation.examples(at_hand, jobs.primary).items():
            yield rank, job, clips_of(_folder_of(job))


def _folder_of(job: Record) -> Path:
    """Return a job's folder from where its summary is, so that a study can be moved."""
    return Path(job.folder, job.cells["id"])
