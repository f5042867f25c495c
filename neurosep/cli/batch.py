import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosep.cli import declared_flags, options, separate
from neurosep.cli.manifest import Decoders, folder_name, listed, located, row_flags
from neurosep.cli.running import Report, run
from neurosep.cli.trial_table import AUDIO_ONSET
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, at_line
from neurosep.jobs.common import Outcome, short_name
from neurosep.jobs.requests import MODES_OF_FLAG, Request
from neurosep.progress import Track
from neurosep.study.labels import CONTROLS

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
        raise click.BadParameter("give I/N, with I from 1 to N.")
    return int(parts[1]), int(parts[2])


def _controls(context: click.Context, param: click.Parameter, text: str | None) -> list[str]:
    names = text.split(",") if text is not None else []
    kind = options.choice(*CONTROLS)
    return list(dict.fromkeys(kind.convert(name.strip(), param, context) for name in names))


@click.command("batch", short_help="Run a table of separations, here or on a cluster.")
@click.argument("manifest", metavar="JOBS.csv", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, default="separated", metavar="DIR", show_default=True
)
@click.option(
    "--jobs",
    "workers",
    type=click.IntRange(1),
    metavar="N",
    help="Processes.  [default: the cores]",
)
@click.option(
    "--threads", type=click.IntRange(1, 256), help="For each.  [default: its share of the cores]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--shard", callback=_shard, metavar="I/N", help="Do only the I-th of N parts, from 1."
)
@click.option(
    "--controls",
    callback=_controls,
    metavar="LIST",
    help="Also run these for each job: other-trial, blind.",
)
@options.steering
@declared_flags.of_separators(with_sounds=False)
@options.products
@options.overwrite
@options.printing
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
    """Separate each row of JOBS.csv, skipping what is up to date, and write summary.csv.

    The columns are mix, side or eeg, and optionally id, stem, solo, reference and interferer,
    with ; between several files. The flags of `separate` apply to all rows, and a column named
    after a flag sets it for that row. --decoder may be a folder from `train --by`. A table for
    `train` serves too.
    """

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

    return run(job, _describe, output, flags, closing="")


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
                raise InputError("has no mix; give one, or audio in both stimulus and ignored")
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
                raise InputError(f"its folder, {name}, is also line {first}'s; give each an id")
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
    """Its sounds and their onset, if this is a row for `train`.

    Its stimulus is then the reference. But a column of that name may also hold labels, or features.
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
    """A row's flags over the command's, without those that are meant for other kinds of row."""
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
        raise InputError("scoring needs one reference")
    return next(iter(references), None), interferers


def _describe(report: Report) -> Iterator[str]:
    controls = f", of which {report['controls']} are controls" if report["controls"] else ""
    tally = "{done} done, {up_to_date} up to date, {failed} failed".format_map(report)
    yield f"{report['jobs']} job(s){controls}: {tally}"
    if report["given_stems"]:
        yield (
            f"nothing was separated blindly in {report['given_stems']} job(s): the side only chose "
            "among known streams; to test separation, give a column mix and no stems"
        )
    yield f"wrote {report['summary']}"
