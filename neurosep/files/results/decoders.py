"""The decoder file, and its forward pattern as a table."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.decoding.memory import Memory
from neurosep.decoding.model import BackwardModel
from neurosep.decoding.preprocessing import RATE, Preprocessing
from neurosep.decoding.response import Response
from neurosep.decoding.scores import as_cross_validated
from neurosep.decoding.sketches import sketch_rows
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError
from neurosep.files.results import responses
from neurosep.files.results.models import opened_model, save_model
from neurosep.files.tables.writing import write_csv


class SavedDecoder(NamedTuple):
    model: BackwardModel
    channels: list[str] | None
    fingerprints: Ints  # of the training EEG
    dictionary: Dictionary | None
    report: dict[str, Any]  # of the training
    pattern: Floats | None = None  # (lags, channels); version 1.0 did not keep it
    response: Response | None = None  # on held-out folds; format 1 did not keep it
    memory: Memory | None = None  # likewise


def save_decoder(path: Path, decoder: SavedDecoder) -> None:
    model = decoder.model
    arrays = {"weights": model.weights, "fingerprints": decoder.fingerprints}
    if decoder.pattern is not None:
        arrays["pattern"] = decoder.pattern
    if memory := decoder.memory:
        arrays["sketches"] = np.packbits(np.hstack(memory.sketches), axis=0)[0]
        arrays["folds"] = np.concatenate(memory.folds).astype(np.uint8)
        arrays["lengths"] = np.array(list(map(len, memory.folds)))
        arrays["fold_weights"] = memory.fold_weights.astype(np.float32)
    details = {
        "first_lag": model.lags.start,
        "rate": model.rate,
        "preprocessing": model.preprocessing and model.preprocessing._asdict(),
        "ridge": model.ridge,
        "stiffness": model.stiffness,
        "channels": decoder.channels,
        "response": decoder.response and responses.as_json(decoder.response),
        "report": decoder.report,
    }
    dictionary = decoder.dictionary._asdict() if decoder.dictionary else {}
    save_model(path, "decoder", arrays | dictionary, details)


def load_decoder(path: Path) -> SavedDecoder:
    with opened_model(path, "decoder") as (arrays, details):
        weights, steps, names = arrays["weights"], details["preprocessing"], details["channels"]
        if weights.ndim != 3 or not weights.size or (names and len(names) != weights.shape[1]):
            raise InputError("the decoder is damaged: its weights do not match its channels")
        model = BackwardModel(
            weights.astype(float),
            range(details["first_lag"], details["first_lag"] + len(weights)),
            float(details["rate"]),
            steps and Preprocessing(tuple(steps["band"]), steps["average_reference"]),
            float(details["ridge"]),
            float(details["stiffness"]),
        )
        dictionary = None
        if "spectra" in arrays:
            dictionary = Dictionary(arrays["spectra"], arrays["frequencies"])
        _require_possible(model, dictionary)
        pattern = arrays["pattern"].reshape(weights.shape[:2]) if "pattern" in arrays else None
        report = dict(details["report"])
        if arrays["format"] < 3 and "chance" in report:  # That level was for EEG that is new.
            report["chance"] = as_cross_validated(float(report["chance"]))
        names = names and list(map(str, names))
        seen = arrays["fingerprints"].astype(np.uint64)
        response = responses.from_json(details["response"]) if details.get("response") else None
        memory = _read_memory(arrays) if "sketches" in arrays else None
        return SavedDecoder(model, names, seen, dictionary, report, pattern, response, memory)


def _read_memory(arrays: dict[str, np.ndarray]) -> Memory:
    weights, folds, lengths = arrays["fold_weights"], arrays["folds"].astype(int), arrays["lengths"]
    fits = weights.shape[1:] == arrays["weights"].shape and 0 <= folds.min() <= folds.max() < len(
        weights
    )
    if not (fits and lengths.min() > 0 and lengths.sum() == len(folds) == len(arrays["sketches"])):
        raise InputError("the decoder is damaged: its folds do not match its weights")
    rows = sketch_rows(weights.shape[2])
    sketches = np.unpackbits(arrays["sketches"][None], axis=0, count=rows).astype(bool)
    borders = np.cumsum(lengths)[:-1]
    return Memory(np.hsplit(sketches, borders), np.split(folds, borders), weights)


def add_report(path: Path, report: dict[str, Any]) -> None:
    save_decoder(path, load_decoder(path)._replace(report=report))


def decoder_report(path: Path) -> dict[str, Any] | None:
    """With the files that were written beside it. None if there is no decoder of ours."""
    try:
        report = load_decoder(path).report
    except InputError:
        return None
    if "files" not in report:  # as in version 1.0
        wrote = {
            f"{path.stem}_attention.csv": "attention_table" in report,
            f"{path.stem}.png": report.get("settings", {}).get("plot"),
        }
        return report | {"files": {name: None for name in wrote if wrote[name]}}
    # A renamed copy of a decoder does not own the files of the original.
    own = {name: size for name, size in report["files"].items() if name in _beside(path)}
    return report | {"files": own}


def _beside(path: Path) -> list[str]:
    return [path.stem + ending for ending in ("_pattern.csv", "_attention.csv", ".png")]


def _require_possible(model: BackwardModel, dictionary: Dictionary | None) -> None:
    valid = 0 < model.rate <= 1e6 and 0 < model.stiffness < np.inf
    valid = valid and np.abs(model.lags_ms).max() <= 5000 + 1000 / model.rate
    if model.preprocessing:
        low, high = model.preprocessing.band
        valid = valid and model.rate == RATE and 0 <= low < high < RATE / 2
    if dictionary:
        shape = *dictionary.frequencies.shape, model.weights.shape[2]
        valid = valid and dictionary.spectra.shape == shape and dictionary.spectra.min() >= 0
    if not valid:
        raise InputError("the decoder is damaged: its settings are impossible")


def write_pattern(path: Path, decoder: SavedDecoder) -> None:
    """A row for each lag, and a column for each channel."""
    assert decoder.pattern is not None
    numbers = range(1, decoder.pattern.shape[1] + 1)
    rows = (
        [f"{lag:g}", *(f"{value:.6g}" for value in values)]
        for lag, values in zip(decoder.model.lags_ms, decoder.pattern, strict=True)
    )
    write_csv(path, ["lag_ms", *(decoder.channels or map(str, numbers))], rows)
