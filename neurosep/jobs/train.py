"""`train`: from a manifest of trials to a decoder, with an account of how well it does."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from neurosep.decoding import scores
from neurosep.decoding.preprocessing import BANDS, RATE, Band, Preprocessing, check_band
from neurosep.decoding.training import LAGS_MS, RIDGES, Training, Trial, lag_range
from neurosep.decoding.training import train as train_model
from neurosep.errors import InputError
from neurosep.files.csv_output import write_csv
from neurosep.files.decoders import SavedDecoder, load_decoder, save_decoder
from neurosep.files.extras import require_extra
from neurosep.files.inputs import Source, about, describe
from neurosep.files.lab_formats import describe_recording
from neurosep.files.models import save_arrays
from neurosep.files.results import Report, recipe, result_file, result_folder, same_recipe
from neurosep.files.spool import Spool
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track, as_cell, with_carried
from neurosep.jobs.trials import TrialReader, TrialRow, learn_dictionary


@dataclass(frozen=True)
class TrainSettings:
    feature: str = "envelope"
    components: int = 16
    lags: tuple[float, float] = LAGS_MS
    band: Band | None = None
    ridge: tuple[float, ...] = RIDGES
    rereference: str = "average"
    windows: tuple[float, ...] = (1.0, 5.0, 10.0, 30.0)
    seed: int = 0
    plot: bool = False
    held_out: str | None = None


def train(
    manifest: Path,
    rows: Sequence[TrialRow],
    settings: TrainSettings,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    watch = Stopwatch()
    _check(rows, settings)
    plan = _recipe(manifest, rows, settings)
    table, picture = (output.with_name(output.stem + end) for end in ("_attention.csv", ".png"))
    paths = [output] + [table] * any(row.ignored for row in rows) + [picture] * settings.plot
    earlier = _earlier_report(output)
    same = earlier is not None and same_recipe(earlier, plan)
    with ExitStack() as stack:
        held = None
        if settings.held_out:
            held = stack.enter_context(result_folder(Path(settings.held_out), plan))
        if earlier and same and all(map(Path.exists, paths)) and (not held or held.is_up_to_date()):
            return Outcome(UP_TO_DATE, output, earlier)
        with about(output):
            if output.exists() and earlier is None:
                raise InputError(
                    "exists, and is not a decoder that neurosep wrote; choose another -o"
                )
            if not (same or overwrite) and (there := list(filter(Path.exists, paths))):
                raise InputError(f"{there[0]} is from other inputs or settings; add --overwrite")
        if held:
            held.claim([f"{row.name}.npz" for row in rows], overwrite)
        inputs = [Path(entry["path"]) for entry in plan["inputs"].values()]
        staged = {
            path: stack.enter_context(result_file(path, True, inputs)).staged for path in paths
        }
        with about(manifest):
            decoder, training, trials = _train(rows, settings, track)
        findings, by_trial = _assess(training, trials, rows, settings.windows)
        findings["warnings"] = decoder.report["warnings"] + findings["warnings"]
        if table in staged:
            findings["attention_table"] = str(table)
            _write_table(staged[table], by_trial)
        if settings.plot:
            from neurosep.files.pictures.decoder import draw

            draw(staged[picture], training, settings.ridge, findings["chance"])
        if held:
            for index, side in track(training.held_out(trials), "holding out", len(rows)):
                arrays = {"side": side.astype(np.float32), "rate": RATE}
                save_arrays(held.staged(f"{rows[index].name}.npz"), arrays)
        watch.lap("train")
        findings["timings"] = watch.timings()
        save_decoder(staged[output], decoder._replace(report=plan | findings))
        if held:
            held.commit(findings)
    return Outcome(DONE, output, plan | findings)


def _check(rows: Sequence[TrialRow], settings: TrainSettings) -> None:
    lag_range(settings.lags, RATE)
    if settings.band:
        check_band(settings.band)
    if settings.plot:
        require_extra("plot", "--plot")
    if settings.held_out and len(rows) < 2:
        raise InputError("--held-out needs at least two trials")


def _recipe(manifest: Path, rows: Sequence[TrialRow], settings: TrainSettings) -> Report:
    inputs, describe_once = {"trials": describe(Source(manifest))}, cache(describe_recording)
    for number, row in enumerate(rows, 1):
        for role, source in zip(TrialRow._fields[:3], row[:3], strict=True):
            if isinstance(source, Source):
                whole = describe_once(role, Source(source.path))  # members are in the manifest
                inputs |= {f"{name}_{number}": entry for name, entry in whole.items()}
    excerpts = [asdict(row.excerpt) for row in rows]
    return recipe(
        "train", inputs, asdict(replace(settings, held_out=None)) | {"excerpts": excerpts}
    )


def _earlier_report(output: Path) -> Report | None:
    try:
        return load_decoder(output).report
    except InputError:
        return None


def _train(
    rows: Sequence[TrialRow], settings: TrainSettings, track: Track
) -> tuple[SavedDecoder, Training, Sequence[Trial]]:
    dictionary = None
    if settings.feature == "activations":
        dictionary = learn_dictionary(rows, settings.components, settings.seed)
    reader = TrialReader(dictionary)
    trials = Spool(reader.read(track(rows, "reading", len(rows))))
    bands = [settings.band] if settings.band else BANDS
    choices = [Preprocessing(band, settings.rereference == "average") for band in bands]
    tried = track(choices, "training", len(choices))
    training = train_model(trials, RATE, settings.lags, tried, settings.ridge)
    seen, report = (
        np.unique(np.concatenate(reader.fingerprints)),
        {"warnings": list(dict.fromkeys(reader.warnings))},
    )
    return SavedDecoder(training.model, reader.channels, seen, dictionary, report), training, trials


def _assess(
    training: Training, trials: Sequence[Trial], rows: Sequence[TrialRow], windows: Sequence[float]
) -> tuple[Report, list[Report]]:
    """The report's findings, and the rows of the attention table."""
    shifted, by_trial, model = [], [], training.model
    for row, trial, decoded in zip(rows, trials, training.cross_validated(trials), strict=True):
        shifted.append(scores.shifted_correlations(decoded, trial.target))
        for seconds in windows if trial.ignored is not None else []:
            assert trial.ignored is not None
            if score := scores.by_window(
                decoded, trial.target, trial.ignored, round(seconds * RATE)
            ):
                own = {"trial": row.name, "eeg": str(row.eeg), "window": seconds} | score._asdict()
                by_trial.append(with_carried(own, row.carried))
    correlation, chance = scores.against_chance(np.mean(shifted, axis=0))
    warning = (
        f"the decoder does no better than chance (r = {correlation:.3f}); "
        "check the timing and the pairing of EEG and sound"
    )
    findings = {
        "trials": len(rows),
        "channels": model.weights.shape[1],
        "correlation": correlation,
        "chance": chance,
        "held_out_by": "time" if training.plan.by_time else "stimulus",
        "ridge": model.ridge,
        "band": model.preprocessing and list(model.preprocessing.band),
        "attention": _accuracies(by_trial),
        "warnings": [warning] * (correlation <= chance),
    }
    return findings, by_trial


def _accuracies(by_trial: list[Report]) -> list[Report]:
    pooled = []
    for seconds in sorted({row["window"] for row in by_trial}):
        counts, shares = zip(
            *((r["windows"], r["accuracy"]) for r in by_trial if r["window"] == seconds),
            strict=True,
        )
        accuracy = float(np.average(shares, weights=counts))
        pooled.append({"window": seconds, "windows": sum(counts), "accuracy": accuracy})
    return pooled


def _write_table(path: Path, by_trial: list[Report]) -> None:
    names = (
        list(by_trial[0]) if by_trial else ["trial", "eeg", "window", *scores.WindowScore._fields]
    )
    write_csv(path, names, ([as_cell(value) for value in row.values()] for row in by_trial))
