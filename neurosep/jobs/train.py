"""`train`: from a manifest of trials to a decoder, or to one for each listener."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

from threadpoolctl import threadpool_limits

from neurosep.decoding.preprocessing import RATE, check_band
from neurosep.decoding.training import lag_range
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import about
from neurosep.files.results.decoders import decoder_report, save_decoder, write_pattern
from neurosep.files.results.folders import (
    Marker,
    ResultFolder,
    commit_together,
    require_no_folder,
    result_folder,
)
from neurosep.files.results.reports import Report
from neurosep.files.results.responses import save_side
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.writing import write_records
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track, untracked
from neurosep.jobs.decoder_fit import Fitted, TrainSettings, fit
from neurosep.jobs.stimuli import Stimuli
from neurosep.jobs.trials import Recipes, TrialRow
from neurosep.study.labels import grouped
from neurosep.threads import in_order

_ATTENTION_COLUMNS = (
    *("trial", "eeg", "window", "windows"),
    *("r_attended", "r_ignored", "accuracy", "guessing"),
)
_IN_BRIEF = (
    "trials",
    "correlation",
    "chance",
    "eeg_offset",
    "ridge",
    "band",
    "channels_used",
    "channels_left_out",
)


def train(
    manifest: Path,
    rows: Sequence[TrialRow],
    settings: TrainSettings,
    output: Path,
    overwrite: bool,
    threads: int,
    track: Track,
) -> Outcome:
    _check(rows, settings)
    recipes = Recipes("train", manifest, asdict(replace(settings, held_out=None)))
    run = _train_each if settings.by else _train_one
    # BLAS's threads spin while they wait, which starves other trainings. Ours sleep.
    with threadpool_limits(1):
        return run(manifest, rows, recipes, settings, output, overwrite, threads, track)


def _train_one(
    manifest: Path,
    rows: Sequence[TrialRow],
    recipes: Recipes,
    settings: TrainSettings,
    output: Path,
    overwrite: bool,
    threads: int,
    track: Track,
) -> Outcome:
    watch = Stopwatch()
    require_no_folder(output)
    plan = recipes.of(rows)
    paths = _outputs(output, rows, settings)
    marker = Marker(output.name, decoder_report)
    with (
        result_folder(output.parent, plan, marker) as folder,
        _sides_folder(settings, plan) as sides,
    ):
        if folder.existing and folder.is_up_to_date() and (not sides or sides.is_up_to_date()):
            return Outcome(UP_TO_DATE, output, folder.existing)
        with about(output):
            folder.claim([path.name for path in paths.values() if path != output], overwrite)
        if sides:
            sides.claim([f"{row.name}.npz" for row in rows], overwrite)
        with about(manifest):
            stimuli = Stimuli(rows, settings.feature == "activations", threads)
            fitted = fit(rows, (), stimuli, settings, threads, track)
        findings = _write_beside(fitted, paths, folder, sides, settings, watch)

        def save(path: Path, report: Report) -> None:
            save_decoder(path, fitted.decoder._replace(report=report))

        report = folder.prepare(findings, save)
        _commit(folder, sides, findings)
    return Outcome(DONE, output, report)


def _train_each(
    manifest: Path,
    rows: Sequence[TrialRow],
    recipes: Recipes,
    settings: TrainSettings,
    output: Path,
    overwrite: bool,
    threads: int,
    track: Track,
) -> Outcome:
    """A decoder for each label in a column. If that column is also left out, it is the others'."""
    watch = Stopwatch()
    column = str(settings.by)
    from_others = column_key(column) == column_key(settings.leave_out or "")
    groups = grouped(rows, lambda row: row.labels[column])
    outputs = {
        label: _outputs(output / name, groups[label], settings)
        for label, name in _decoder_names(list(groups)).items()
    }
    plan = recipes.of(rows)
    with result_folder(output, plan) as folder, _sides_folder(settings, plan) as sides:
        if folder.existing and folder.is_up_to_date() and (not sides or sides.is_up_to_date()):
            return Outcome(UP_TO_DATE, output, folder.existing)
        with about(output):
            folder.claim(
                [path.name for own in outputs.values() for path in own.values()], overwrite
            )
        if sides:
            sides.claim([f"{row.name}.npz" for row in rows], overwrite)
        stimuli = Stimuli(rows, settings.feature == "activations", threads)
        workers = min(threads, len(groups))

        def train_for(label: str) -> tuple[Report, Fitted]:
            trained_on, newcomer = groups[label], []
            if from_others:
                newcomer = trained_on
                trained_on = [row for other in groups if other != label for row in groups[other]]
            with about(f"{manifest}, {column} {label}"):
                fitted = fit(trained_on, newcomer, stimuli, settings, threads // workers, untracked)
            return recipes.of(trained_on), fitted

        trained = track(in_order(train_for, groups, workers), "training", len(groups))
        reports = {}
        for (label, paths), (own_plan, fitted) in zip(outputs.items(), trained, strict=True):
            reports[label] = _write_beside(fitted, paths, folder, sides, settings, watch)
            decoder = fitted.decoder._replace(report=own_plan | reports[label])
            save_decoder(folder.staged(paths["decoder"].name), decoder)
        findings = _overview(reports, outputs, column) | {"timings": watch.timings()}
        report = folder.prepare(findings)
        _commit(folder, sides, findings)
    return Outcome(DONE, output, report)


def _commit(prepared: ResultFolder, sides: ResultFolder | None, findings: Report) -> None:
    if sides:
        sides.prepare(findings)
    commit_together([sides, prepared] if sides else [prepared])


def _check(rows: Sequence[TrialRow], settings: TrainSettings) -> None:
    lag_range(settings.lags, RATE)
    if settings.band:
        check_band(settings.band)
    if settings.plot:
        require_extra("plot", "--plot")
    if settings.held_out and len(rows) < 2:
        raise InputError("--held-out needs at least two trials")


def _decoder_names(labels: list[str]) -> dict[str, str]:
    """Each label as a file's name, with a number if that is needed to keep them apart."""
    stems = [re.sub(r"[^\w.-]+", "_", label).lstrip(".")[:60] or "_" for label in labels]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}_{number}" for number, stem in enumerate(stems, 1)]
    return {label: f"{stem}.npz" for label, stem in zip(labels, stems, strict=True)}


def _outputs(decoder: Path, rows: Sequence[TrialRow], settings: TrainSettings) -> dict[str, Path]:
    paths = {"decoder": decoder, "pattern": decoder.parent / f"{decoder.stem}_pattern.csv"}
    if any(row.ignored for row in rows):
        paths["table"] = decoder.parent / f"{decoder.stem}_attention.csv"
    if settings.plot:
        paths["picture"] = decoder.parent / f"{decoder.stem}.png"
    return paths


@contextmanager
def _sides_folder(settings: TrainSettings, plan: Report) -> Iterator[ResultFolder | None]:
    if not settings.held_out:
        yield None
        return
    with result_folder(Path(settings.held_out), plan) as folder:
        yield folder


def _write_beside(
    fitted: Fitted,
    paths: dict[str, Path],
    folder: ResultFolder,
    sides: ResultFolder | None,
    settings: TrainSettings,
    watch: Stopwatch,
) -> Report:
    """Stage all of a decoder's files but the decoder, and give its findings."""
    staged = {kind: folder.staged(path.name) for kind, path in paths.items()}
    findings: Report = fitted.decoder.report | {"pattern_table": str(paths["pattern"])}
    write_pattern(staged["pattern"], fitted.decoder)
    if "table" in paths:
        findings["attention_table"] = str(paths["table"])
        write_records(staged["table"], fitted.attention, _ATTENTION_COLUMNS)
    if "picture" in paths:
        from neurosep.files.pictures.decoder import draw

        draw(staged["picture"], fitted.training, settings.ridge, findings["chance"])
    if sides:
        for name, side in fitted.sides():
            # With no response, as that was measured on this very trial.
            save_side(sides.staged(f"{name}.npz"), side, RATE, None)
    watch.lap("train")
    findings["timings"] = watch.timings()
    return findings


def _overview(
    reports: dict[str, Report], outputs: dict[str, dict[str, Path]], column: str
) -> Report:
    """Of a folder of decoders. A warning that all of them have is given once."""
    decoders = [
        {"label": label, "file": outputs[label]["decoder"].name}
        | {key: report[key] for key in _IN_BRIEF}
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
