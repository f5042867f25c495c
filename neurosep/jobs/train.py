"""Run `train`, from a table of trials to one decoder or to a decoder for each listener."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from threadpoolctl import threadpool_limits

from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import about
from neurosep.files.results.decoders import (
    SavedDecoder,
    decoder_report,
    load_decoder,
    save_decoder,
    write_pattern,
)
from neurosep.files.results.folders import Marker, ResultFolder, require_no_folder
from neurosep.files.results.reports import Report
from neurosep.files.results.responses import save_side
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.writing import write_records
from neurosep.jobs.common import Outcome, Stopwatch, as_printed
from neurosep.jobs.production import produce
from neurosep.jobs.trials import Recipes, TrialFiles
from neurosep.pipelines import train as pipeline
from neurosep.pipelines.train import Training, read_stimuli
from neurosep.pipelines.train_settings import TrainSettings
from neurosep.pipelines.trials import Trial
from neurosep.progress import Track
from neurosep.study.labels import grouped
from neurosep.threads import in_order

_NOT_IN_BRIEF = {"warnings", "attention", "timings", "groups", "curve"}
_NOT_IN_BRIEF |= {"pattern_table", "attention_table", "curve_table"}
_CURVE_COLUMNS = ["minutes", "correlation", "window", "decisions", "accuracy"]


@dataclass(frozen=True)
class TrainOutputs:
    """TrainOutputs says what is written beside a decoder, and whether each label gets its own."""

    plot: bool = False
    held_out: str | None = None
    by: str | None = None


def train(
    manifest: Path,
    rows: Sequence[Trial],
    settings: TrainSettings,
    wanted: TrainOutputs,
    output: Path,
    overwrite: bool,
    threads: int,
    track: Track,
) -> Outcome:
    """Train on the trials, and write the decoder with its tables and pictures.

    `output` is the decoder's file or, if `wanted.by` names a column, a folder with a decoder for
    each label in that column.
    """
    watch, method = Stopwatch(), settings.method
    if wanted.plot or settings.curve:
        require_extra("plot", "--plot" if wanted.plot else "--curve")
    if wanted.held_out and len(rows) < 2:
        raise InputError(
            "--held-out needs at least two trials. Add a trial, or leave out the flag."
        )
    asked = vars(settings) | method.settings() | vars(wanted)
    recipes = Recipes("train", manifest, asked | {"method": method.name, "held_out": None})
    trained: list[Training] = []

    def claim(folder: ResultFolder, sides: ResultFolder | None, paths: Iterable[Path]) -> None:
        with about(output):
            folder.claim([path.name for path in paths if path != output], overwrite)
        if sides:
            sides.claim([f"{row.name}.npz" for row in rows], overwrite)

    def train_one(folder: ResultFolder, sides: ResultFolder | None = None) -> Report:
        """Train one decoder on all the trials, and return its findings."""
        paths = _outputs(output, rows, wanted.plot, settings.curve)
        claim(folder, sides, paths.values())
        with about(manifest):
            stimuli = read_stimuli(rows, TrialFiles(), settings, threads)
            earlier = decoder_to_start_from(rows)
            trained.append(pipeline.train(rows, stimuli, settings, threads, track, (), earlier))
        return _write_beside(trained[0], paths, folder, sides, watch)

    def save_with(path: Path, report: Report) -> None:
        save_decoder(path, trained[0].decoder._replace(report=report))

    def train_each(folder: ResultFolder, sides: ResultFolder | None = None) -> Report:
        """Train and stage a decoder for each label, and return an overview of them."""
        column = str(wanted.by)
        groups = grouped(rows, lambda row: row.labels[column])
        outputs = {
            label: _outputs(output / name, groups[label], wanted.plot, settings.curve)
            for label, name in _decoder_names(list(groups)).items()
        }
        claim(folder, sides, (path for own in outputs.values() for path in own.values()))
        each = track(_each(manifest, rows, column, settings, threads), "training", len(groups))
        reports = {}
        for (label, paths), (trained_on, training) in zip(outputs.items(), each, strict=True):
            reports[label] = _write_beside(training, paths, folder, sides, watch)
            decoder = training.decoder._replace(report=recipes.of(trained_on) | reports[label])
            save_decoder(folder.staged(paths["decoder"].name), decoder)
        return _overview(reports, outputs, column)

    held_out = Path(wanted.held_out) if wanted.held_out else None
    # BLAS's threads spin while they wait, which starves other trainings. Our own threads sleep.
    with threadpool_limits(1):
        if wanted.by:
            return produce(output, recipes.of(rows), train_each, watch, also=held_out)
        require_no_folder(output)
        marker = Marker(output.name, decoder_report, save_with)
        return produce(output, recipes.of(rows), train_one, watch, marker, also=held_out)


def _each(
    manifest: Path, rows: Sequence[Trial], column: str, settings: TrainSettings, threads: int
) -> Iterator[tuple[list[Trial], Training]]:
    """Yield each label's training trials and its decoder.

    If the same column is also left out, each label's decoder is trained on the other labels.
    """
    groups = grouped(rows, lambda row: row.labels[column])
    stimuli = read_stimuli(rows, TrialFiles(), settings, threads)
    from_others = column_key(column) == column_key(settings.leave_out or "")
    workers = min(threads, len(groups))

    def train_for(label: str) -> tuple[list[Trial], Training]:
        used, newcomer = groups[label], []
        if from_others:
            used, newcomer = [x for other in groups if other != label for x in groups[other]], used
        with about(f"{manifest}, {column} {label}"):
            earlier, share = decoder_to_start_from(groups[label]), threads // workers
            own = pipeline.train(used, stimuli, settings, share, newcomer=newcomer, earlier=earlier)
        return used, own

    return in_order(train_for, groups, workers)


def decoder_to_start_from(rows: Sequence[Trial]) -> SavedDecoder | None:
    """Load the one decoder that `--start-from` has picked for these trials, if it was given."""
    path, *others = dict.fromkeys(row.decoder for row in rows)
    if others:
        raise InputError(
            "--start-from has different decoders for these trials. To match each decoder to its "
            "trials, give the --by that the decoders were trained with."
        )
    return load_decoder(path) if path else None


def _decoder_names(labels: list[str]) -> dict[str, str]:
    """Return a file name for each label, numbered if that is needed to keep the names apart."""
    stems = [re.sub(r"[^\w.-]+", "_", label).lstrip(".")[:60] or "_" for label in labels]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}_{number}" for number, stem in enumerate(stems, 1)]
    return {label: f"{stem}.npz" for label, stem in zip(labels, stems, strict=True)}


def _outputs(decoder: Path, rows: Sequence[Trial], plot: bool, curve: bool) -> dict[str, Path]:
    paths = {"decoder": decoder, "pattern": decoder.parent / f"{decoder.stem}_pattern.csv"}
    if any(row.ignored for row in rows):
        paths["table"] = decoder.parent / f"{decoder.stem}_attention.csv"
    if plot:
        paths["picture"] = decoder.parent / f"{decoder.stem}.png"
    if curve:
        paths["curve"] = decoder.parent / f"{decoder.stem}_curve.csv"
        paths["curve picture"] = decoder.parent / f"{decoder.stem}_curve.png"
    return paths


def _write_beside(
    training: Training,
    paths: dict[str, Path],
    folder: ResultFolder,
    sides: ResultFolder | None,
    watch: Stopwatch,
) -> Report:
    """Stage the tables, pictures and held-out files of a decoder, and return its findings."""
    staged = {kind: folder.staged(path.name) for kind, path in paths.items()}
    decoder, findings = training.decoder, as_printed(training.decoder.report)
    if decoder.pattern is None:
        folder.release(paths["pattern"].name)
    else:
        findings["pattern_table"] = str(paths["pattern"])
        write_pattern(staged["pattern"], decoder)
    if "table" in paths:
        findings["attention_table"] = str(paths["table"])
        write_records(staged["table"], training.attention, [])
    if "picture" in paths:
        from neurosep.files.pictures.decoder import draw

        draw(staged["picture"], decoder, training.search)
    if "curve" in paths:
        from neurosep.files.pictures.decoder import draw_curve

        findings["curve_table"] = str(paths["curve"])
        write_records(staged["curve"], findings["curve"], _CURVE_COLUMNS)
        draw_curve(staged["curve picture"], findings["curve"])
    if sides:
        response = decoder.response and decoder.response.unmeasured()
        for name, side in training.sides():
            save_side(sides.staged(f"{name}.npz"), side, decoder.model.rate, response)
        for name in training.all_marked:
            sides.release(f"{name}.npz")
    watch.lap("train")
    findings["timings"] = watch.timings()
    return findings


def _overview(
    reports: dict[str, Report], outputs: dict[str, dict[str, Path]], column: str
) -> Report:
    """Return the report for a folder of decoders. A warning that all of them have is given once."""
    decoders = [
        {"label": label, "file": outputs[label]["decoder"].name}
        | {key: value for key, value in report.items() if key not in _NOT_IN_BRIEF}
        for label, report in reports.items()
    ]
    first = next(iter(reports.values()))
    common = [w for w in first["warnings"] if all(w in r["warnings"] for r in reports.values())]
    own = [
        f"{column} {label}: {warning}"
        for label, report in reports.items()
        for warning in report["warnings"]
        if warning not in common
    ]
    return {
        "by": column,
        "decoders": decoders,
        "correlation": fmean(report["correlation"] for report in reports.values()),
        "stimulus_compressed": first["stimulus_compressed"],
        "warnings": common + own,
    }
