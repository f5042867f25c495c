"""Define the command `batch`, and read its table of jobs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from cloup import option_group

from neurosep.cli import declared_flags, options, separate, values
from neurosep.cli.manifest import Decoders, folder_name, listed, located, row_flags
from neurosep.cli.options import flag
from neurosep.cli.running import Report, run
from neurosep.cli.trial_table import AUDIO_ONSET
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, at_line
from neurosep.jobs.common import Outcome, short_name
from neurosep.jobs.requests import MODES_OF_FLAG, Request
from neurosep.progress import Track
from neurosep.study.labels import CONTROLS
from neurosep.wording import counted

if TYPE_CHECKING:
    from neurosep.files.tables.manifests import Entry
    from neurosep.jobs.batch import Job
    from neurosep.jobs.trial_sounds import RowSounds

_NOT_BY_ROW = ("output", "threads", "json", "quiet")
_PARAMS = [param for param in separate.command.params if param.name not in _NOT_BY_ROW]
COLUMNS = ["id", "reference", "interferer", *(str(param.name) for param in _PARAMS)]


def _shard(
    context: click.Context, param: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter(
            f"{text!r} is not a shard. Give I/N, with I from 1 to N, as in 3/20."
        )
    return int(parts[1]), int(parts[2])


def _controls(context: click.Context, param: click.Parameter, text: str | None) -> list[str]:
    names = text.split(",") if text is not None else []
    kind = values.choice(*CONTROLS)
    return list(dict.fromkeys(kind.convert(name.strip(), param, context) for name in names))


@options.command(
    "batch",
    "Run a table of separations, here or on a computing cluster.",
    {
        "Run all the jobs in a table:": "jobs.csv -o separated",
        "Steer by each listener's own decoder, with a control for the report:": (
            "jobs.csv --decoder decoders --controls other-trial"
        ),
    },
)
@click.argument("manifest", metavar="JOBS.csv", type=values.PATH)
@option_group(
    "Running the jobs",
    flag(
        "--controls",
        callback=_controls,
        metavar="LIST",
        help="Repeat each job under these control conditions, for `report` to compare. other-trial "
        "steers by another trial's EEG or side information, and blind does not steer.",
    ),
    flag(
        "--jobs",
        "workers",
        type=values.WholeNumber(1),
        metavar="N",
        help="Run this many processes at once. Use fewer if memory is short.  "
        "[default: one for each core]",
    ),
    flag(
        "--threads",
        type=values.WholeNumber(1, 256),
        metavar="N",
        help="Give each process this many threads. By default the cores are shared equally.",
    ),
    flag(
        "--shard",
        callback=_shard,
        metavar="I/N",
        help="Split the jobs into N parts, and run only part I, counting from 1. Use it in a Slurm "
        "array job.",
    ),
    flag(
        "--scheduler",
        metavar="ADDRESS",
        help="Run the jobs on the workers of this Dask scheduler, to use several computers.",
    ),
)
@option_group("Steering", options.steering)
@option_group("EEG", "These options apply to rows that have eeg.", options.decoding)
@declared_flags.of_separators(with_sounds=False)
@option_group(
    "Output",
    options.output("Write the summary, and a folder for each job, here.", default="separated"),
    options.products,
    options.overwrite,
    options.printing,
)
@options.audio_rate
def command(
    manifest: Path,
    output: Path,
    workers: int | None,
    threads: int | None,
    scheduler: str | None,
    shard: tuple[int, int] | None,
    controls: list[str],
    **flags: Any,
) -> int:
    """Run `separate` for each row of JOBS.csv, and write summary.csv. Finished jobs are skipped.

    The column mix names the mixture, and either side or eeg names what steers it. Paths are
    relative to the table.

    \b
      id,mix,eeg,reference,listener
      trial1,mix1.wav,s01_1.vhdr,story1.wav,s01

    The optional column id names the job's folder. The columns reference and interferer name the
    clean sources, so that the result is scored. The columns stem and solo work as those options of
    `separate` do. Put ; between several files in a cell.

    The options below apply to every row, and a column that is named after an option sets it for its
    row. --decoder may be a folder from `train --by`. A table of trials for `train` works here too:
    its stimulus and ignored sounds are then added together to make the mixture.
    """  # noqa: D301

    def job(track: Track) -> Outcome:
        from neurosep.jobs.batch import batch
        from neurosep.jobs.controls import with_controls
        from neurosep.jobs.runners import run_locally, run_on_dask

        if scheduler:
            runner = partial(run_on_dask, address=scheduler, threads=threads)
        else:
            runner = partial(run_locally, jobs=workers, threads=threads)
        here = Path.cwd() if scheduler else Path()  # Dask's workers have other working folders
        jobs = _read_jobs(manifest, output, flags, here)
        with about(manifest):
            jobs, warnings = with_controls(jobs, controls, here / output)
        outcome = batch(jobs, output, shard, runner, flags["overwrite"], track)
        outcome.report["warnings"] += warnings
        return outcome

    return run(job, _describe, output, flags)


def _read_jobs(manifest: Path, output: Path, flags: dict[str, Any], here: Path) -> list["Job"]:
    """Check every row, so that a slip in the last one does not wait until the morning."""
    from neurosep.jobs.batch import Job
    from neurosep.jobs.trial_sounds import RowSounds, TrialSounds

    common = {name: located(value, here) for name, value in flags.items()}
    folder = here / manifest.parent
    decoders = Decoders()
    trial_sounds = TrialSounds(here / output, flags["audio_rate"])
    jobs: list[Job] = []
    lines: dict[str, int] = {}
    for entry in _read_entries(manifest):
        line, cells, carried = entry
        with at_line(manifest, line):
            chosen = _merged(common, row_flags(cells, _PARAMS, folder))
            chosen["decoder"] = decoders.pick(chosen.get("decoder"), entry)
            sounds = RowSounds(
                chosen.get("mix"), *_true_sources(cells, folder), chosen.get("stem", ())
            )
            if trial := _as_trial(entry, sounds, folder):
                sounds = trial_sounds.prepared(*trial, chosen.get("duration"))
            elif not sounds.mix:
                raise InputError(
                    "This row has no mix. Give one, or give audio in both stimulus and ignored."
                )
            request = Request.from_flags(chosen | {"mix": sounds.mix, "stem": sounds.stems})
            if request.products.plot:
                require_extra("plot", "--plot")
            name = request.default_folder().as_posix()
            if "id" in cells:
                name = folder_name(cells["id"])
            elif trial and (name.casefold() in lines or sounds.mix != chosen.get("mix")):
                name = (
                    f"{len(jobs) + 1:03}_{short_name(request.eeg or request.mix)}"  # as in `test`
                )
            if (first := lines.setdefault(name.casefold(), line)) != line:
                raise InputError(
                    f"This row's folder, {name}, is also line {first}'s. Give each row its own id."
                )
            place, truths = here / output / name, (sounds.reference, sounds.interferers)
            jobs.append(Job(name, request, place, chosen["overwrite"], *truths, carried))
    return jobs


def _read_entries(manifest: Path) -> list["Entry"]:
    from neurosep.files.tables.manifests import read_manifest

    try:
        return read_manifest(manifest, ["mix"], COLUMNS)
    except InputError as error:
        with suppress(InputError):
            entries = read_manifest(manifest, ["eeg"], COLUMNS)
            if "stimulus" in entries[0].others:
                return entries
        raise error


def _as_trial(
    entry: "Entry", sounds: "RowSounds", folder: Path
) -> tuple["RowSounds", float] | None:
    """Return the row's sounds and their onset, if it is a row of a table for `train`.

    The stimulus is then the reference, unless that column holds labels or features.
    """
    from neurosep.files.audio.sounds import is_audio

    others = entry.others
    onset = row_flags(others, [AUDIO_ONSET], folder).get("audio_onset")
    if "eeg" in entry.cells and "stimulus" in others and not sounds.reference:
        with suppress(InputError):
            named = {"reference": others["stimulus"], "interferer": others.get("ignored", "")}
            reference, interferers = _true_sources(named, folder)
            if reference and all(map(is_audio, [reference, *interferers])):
                return sounds._replace(reference=reference, interferers=interferers), onset or 0.0
    return None if onset is None else (sounds, onset)


def _merged(common: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Put a row's flags over the command's, and drop those that are for other kinds of row."""
    flags = common | own
    unsteered = "random_side" if flags["random_side"] else "blind"
    mode = next((name for name in ("side", "eeg") if name in own), unsteered)
    return {name: flags[name] for name in flags if mode in MODES_OF_FLAG.get(name, [mode])}


def _true_sources(
    cells: dict[str, str], folder: Path
) -> tuple[InputFile | None, tuple[InputFile, ...]]:
    def paths(column: str) -> tuple[InputFile, ...]:
        return tuple(
            located(InputFile.parse(part), folder) for part in listed(cells.get(column, ""))
        )

    references, interferers = paths("reference"), paths("interferer")
    if len(references) > 1 or (interferers and not references):
        raise InputError(
            "Scoring needs one reference. Name exactly one file in the column reference."
        )
    return next(iter(references), None), interferers


def _describe(report: Report) -> Iterator[str]:
    controls = f", including {counted(report['controls'], 'control')}" if report["controls"] else ""
    tally = "{done} done, {up_to_date} up to date, {failed} failed".format_map(report)
    yield f"The batch had {counted(report['jobs'], 'job')}{controls}: {tally}."
    if report["given_stems"]:
        yield (
            f"Nothing was separated blindly in {counted(report['given_stems'], 'job')}, where the "
            "steering only chose among known streams. To test the separation too, give a column "
            "mix and no stems."
        )
    yield f"Open {report['summary']} for each job's scores and folder, and for any errors."
