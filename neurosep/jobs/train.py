"""`train`: from a manifest of trials to a decoder, with an account of how well it does."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.preprocessing import BANDS, RATE, Band, Preprocessing, check_band
from neurosep.decoding.training import LAGS_MS, RIDGES, Training, Trial, lag_range
from neurosep.decoding.training import train as train_model
from neurosep.errors import InputError
from neurosep.files.decoders import SavedDecoder, load_decoder, save_decoder
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.lab_formats import describe_recording
from neurosep.files.models import save_arrays
from neurosep.files.results import (
    Report,
    ResultFolder,
    describe_change,
    differences,
    input_paths,
    recipe,
    result_file,
    result_folder,
)
from neurosep.files.spool import Spool
from neurosep.jobs.assessment import assess, write_attention
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track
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
    plan, paths = _recipe(manifest, rows, settings), _outputs(output, rows, settings)
    earlier = _earlier_report(output)
    same = earlier is not None and not differences(earlier, plan)
    with ExitStack() as stack:
        held = None
        if settings.held_out:
            held = stack.enter_context(result_folder(Path(settings.held_out), plan))
        complete = all(map(Path.exists, paths.values())) and (not held or held.is_up_to_date())
        if earlier and same and complete:
            return Outcome(UP_TO_DATE, output, earlier)
        _claim(paths, earlier, plan, may_replace=same or overwrite)
        if held:
            held.claim([f"{row.name}.npz" for row in rows], overwrite)
        inputs = input_paths(plan)
        staged = {
            kind: stack.enter_context(result_file(path, True, inputs)).staged
            for kind, path in paths.items()
        }
        with about(manifest):
            decoder, training, trials = _train(rows, settings, track)
        findings, attention = assess(training, trials, rows, settings.windows)
        findings["warnings"] = decoder.report["warnings"] + findings["warnings"]
        if "table" in paths:
            findings["attention_table"] = str(paths["table"])
            write_attention(staged["table"], attention)
        if "picture" in paths:
            from neurosep.files.pictures.decoder import draw

            draw(staged["picture"], training, settings.ridge, findings["chance"])
        if held:
            _write_sides(held, track(training.held_out(trials), "holding out", len(rows)), rows)
        watch.lap("train")
        findings["timings"] = watch.timings()
        save_decoder(staged["decoder"], decoder._replace(report=plan | findings))
        if held:
            held.commit(findings)
    return Outcome(DONE, output, plan | findings)


def _outputs(decoder: Path, rows: Sequence[TrialRow], settings: TrainSettings) -> dict[str, Path]:
    paths = {"decoder": decoder}
    if any(row.ignored for row in rows):
        paths["table"] = decoder.with_name(f"{decoder.stem}_attention.csv")
    if settings.plot:
        paths["picture"] = decoder.with_name(f"{decoder.stem}.png")
    return paths


def _claim(paths: dict[str, Path], earlier: Report | None, plan: Report, may_replace: bool) -> None:
    with about(paths["decoder"]):
        if paths["decoder"].exists() and earlier is None:
            raise InputError("exists, and is not a decoder that neurosep wrote; choose another -o")
        if not may_replace and (there := list(filter(Path.exists, paths.values()))):
            cause = f"is {describe_change(earlier, plan)}" if earlier else f"{there[0]} exists"
            raise InputError(f"{cause}; add --overwrite")


def _write_sides(
    folder: ResultFolder, sides: Iterable[tuple[int, Floats]], rows: Sequence[TrialRow]
) -> None:
    for index, side in sides:
        arrays = {"side": side.astype(np.float32), "rate": RATE}
        save_arrays(folder.staged(f"{rows[index].name}.npz"), arrays)


def _check(rows: Sequence[TrialRow], settings: TrainSettings) -> None:
    lag_range(settings.lags, RATE)
    if settings.band:
        check_band(settings.band)
    if settings.plot:
        require_extra("plot", "--plot")
    if settings.held_out and len(rows) < 2:
        raise InputError("--held-out needs at least two trials")


def _recipe(manifest: Path, rows: Sequence[TrialRow], settings: TrainSettings) -> Report:
    inputs, describe_once = {"trials": describe(InputFile(manifest))}, cache(describe_recording)
    for number, row in enumerate(rows, 1):
        for role, source in zip(TrialRow._fields[:3], row[:3], strict=True):
            if isinstance(source, InputFile):
                whole = describe_once(role, InputFile(source.path))  # members are in the manifest
                inputs |= {f"{name}_{number}": entry for name, entry in whole.items()}
    excerpts = [asdict(row.excerpt) for row in rows]
    chosen = asdict(replace(settings, held_out=None)) | {"excerpts": excerpts}
    if any(row.audio_rate for row in rows):
        chosen["audio_rates"] = [row.audio_rate for row in rows]
    return recipe("train", inputs, chosen)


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
    seen = np.unique(np.concatenate(reader.fingerprints))
    report = {"warnings": list(dict.fromkeys(reader.warnings))}
    return SavedDecoder(training.model, reader.channels, seen, dictionary, report), training, trials
