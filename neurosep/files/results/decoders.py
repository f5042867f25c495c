"""Save and load a decoder's file, and write the decoder's forward pattern as a table."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurosep import decoders, limits
from neurosep.arrays import Floats
from neurosep.decoders.model import Model
from neurosep.decoders.ridge import Ridge
from neurosep.decoding.memory import Memory
from neurosep.decoding.model import Arrays
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.response import Response
from neurosep.decoding.scores import as_cross_validated
from neurosep.decoding.sign_hashes import hash_rows
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError
from neurosep.features import FEATURES
from neurosep.files.results import responses
from neurosep.files.results.models import opened_model, save_model
from neurosep.files.tables.writing import write_csv

# Every kind of decoder may have these arrays. All other arrays belong to the decoder's method.
_SHARED = {"format", "kind", "details", "fingerprints", "pattern", "sketches", "folds", "lengths"}
_SHARED |= set(Dictionary._fields)
_OF_FOLD = re.compile(r"fold(\d\d?)_(.+)")


class SavedDecoder(NamedTuple):
    """A SavedDecoder holds a trained model and everything else that is stored in its file."""

    model: Model
    channels: list[str] | None
    memory: Memory  # hashes by which the training EEG is recognised
    dictionary: Dictionary | None
    report: dict[str, Any]  # the report of the training
    pattern: Floats | None = None  # (lags, channels); version 1.0 did not keep it
    response: Response | None = None  # measured on held-out folds; format 1 did not keep it
    feature: str = "envelope"  # the features of the sound that it decodes, with commas between them


def save_decoder(path: Path, decoder: SavedDecoder) -> None:
    """Save a decoder as an `.npz` file in the current format."""
    model, memory = decoder.model, decoder.memory
    arrays = dict(model.arrays)
    for name, array in arrays.items():
        if name in _SHARED or _OF_FOLD.fullmatch(name) or np.asarray(array).dtype.hasobject:
            raise InputError(
                f"The decoder's array {name!r} cannot be saved. It needs a name that neurosep "
                "does not reserve, and it must hold plain numbers."
            )
    arrays["fingerprints"] = memory.fingerprints
    if decoder.pattern is not None:
        arrays["pattern"] = decoder.pattern
    if memory.sign_hashes:
        arrays["sketches"] = np.packbits(np.hstack(memory.sign_hashes), axis=0)[0]
        arrays["folds"] = np.concatenate(memory.folds).astype(np.uint8)
        arrays["lengths"] = np.array(list(map(len, memory.folds)))
        for fold, own in enumerate(model.fold_arrays):
            arrays |= {f"fold{fold}_{name}": array for name, array in own.items()}
    details = {
        "method": model.method.name,
        "package": decoders.methods()[model.method.name].package,
        "options": model.method.settings(),
        "first_lag": model.lags.start,
        "rate": model.rate,
        "rows": model.estimated,
        "channel_count": model.channels,
        "channels": decoder.channels,
        "feature": decoder.feature,
        "response": decoder.response and responses.as_json(decoder.response),
        "report": decoder.report,
    }
    dictionary = decoder.dictionary._asdict() if decoder.dictionary else {}
    save_model(path, "decoder", arrays | dictionary, details)


def load_decoder(path: Path) -> SavedDecoder:
    """Load a decoder of any format so far, or raise InputError if it is damaged or too new."""
    with opened_model(path, "decoder") as (arrays, details):
        if arrays["format"] < 4:
            arrays, details = Ridge.migrated(arrays, details)
        response = responses.from_json(details["response"]) if details.get("response") else None
        model = _read_model(arrays, details, response.matched if response else ())
        names = details["channels"]
        dictionary = None
        if "spectra" in arrays:
            dictionary = Dictionary(arrays["spectra"], arrays["frequencies"])
        _require_possible(model, names, dictionary)
        pattern = arrays.get("pattern")
        feature = details.get("feature", "activations" if dictionary else "envelope")
        if set(feature.split(",")) - FEATURES.keys():
            raise InputError(
                f"The decoder decodes the feature {feature!r}, which this version does not know, "
                "so upgrade neurosep to use it."
            )
        report = dict(details["report"])
        # Before format 3, the stored chance level was for new EEG, and not for cross-validation.
        if arrays["format"] < 3 and "chance" in report:
            report["chance"] = as_cross_validated(float(report["chance"]))
        return SavedDecoder(
            model=model,
            channels=names and list(map(str, names)),
            memory=_read_memory(arrays, model),
            dictionary=dictionary,
            report=report,
            pattern=None if pattern is None else pattern.reshape(len(model.lags), model.channels),
            response=response,
            feature=feature,
        )


def _read_model(arrays: Arrays, details: dict[str, Any], matched: tuple[str, ...]) -> Model:
    name = str(details["method"])
    if name not in decoders.methods():
        raise InputError(
            f"This decoder is of the kind {name!r}, which comes from the package "
            f"{details['package']!r}. Install that package in the same environment as neurosep."
        )
    try:
        method = decoders.set_up(name, details["options"])
    except InputError:
        raise InputError(
            "The decoder is damaged, as its settings are impossible. Restore it from a copy, or "
            "train it again."
        ) from None
    own: Arrays = {}
    folds: dict[int, Arrays] = {}
    for key in arrays.keys() - _SHARED:
        if of_fold := _OF_FOLD.fullmatch(key):
            folds.setdefault(int(of_fold[1]), {})[of_fold[2]] = arrays[key]
        else:
            own[key] = arrays[key]
    sizes = int(details["channel_count"]), int(details["rows"]), float(details["rate"])
    return Model(method, own, [folds[number] for number in range(len(folds))], *sizes, matched)


def _read_memory(arrays: Arrays, model: Model) -> Memory:
    fingerprints = arrays["fingerprints"].astype(np.uint64)
    if "sketches" not in arrays:
        return Memory(fingerprints)
    folds, lengths = arrays["folds"].astype(int), arrays["lengths"]
    fits = 0 <= folds.min() <= folds.max() < len(model.fold_arrays)
    if not (fits and lengths.min() > 0 and lengths.sum() == len(folds) == len(arrays["sketches"])):
        raise InputError(
            "The decoder is damaged, as its folds do not match its weights. Restore it from a "
            "copy, or train it again."
        )
    rows = hash_rows(model.channels)
    sign_hashes = np.unpackbits(arrays["sketches"][None], axis=0, count=rows).astype(bool)
    borders = np.cumsum(lengths)[:-1]
    return Memory(fingerprints, np.hsplit(sign_hashes, borders), np.split(folds, borders))


def decoder_report(path: Path) -> dict[str, Any] | None:
    """Return a decoder's report, or None if the file is not a decoder that can be loaded.

    The report's entry "files" lists the files that were written beside the decoder.
    """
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
    endings = "_pattern.csv", "_attention.csv", ".png", "_curve.csv", "_curve.png"
    return [path.stem + ending for ending in endings]


def _require_possible(model: Model, names: list[str] | None, dictionary: Dictionary | None) -> None:
    """Raise InputError unless the decoder's settings and arrays fit together.

    Only the decoder's method knows what the arrays mean, so they are tried on a few zero samples.
    """
    limits.check("EEG channels", model.channels)
    limits.check("side rows", model.rows)
    valid = 0 < model.rate <= 1e5 if model.method.takes_raw_eeg else model.rate == RATE
    if dictionary:
        shape = *dictionary.frequencies.shape, model.estimated
        valid = valid and dictionary.spectra.shape == shape and dictionary.spectra.min() >= 0
    if not (valid and model.estimated > 0 and model.channels):
        raise InputError(
            "The decoder is damaged, as its settings are impossible. Restore it from a copy, or "
            "train it again."
        )
    silence = np.zeros((model.channels, len(model.lags) + 1))
    for arrays in (model.arrays, *model.fold_arrays):
        shape = model.method.predict(arrays, silence, model.rate).shape
        if shape != (model.rows, silence.shape[1]) or len(names or silence) != model.channels:
            raise InputError(
                "The decoder is damaged, as its weights do not match its channels. Restore it "
                "from a copy, or train it again."
            )


def write_pattern(path: Path, decoder: SavedDecoder) -> None:
    """Write the forward pattern as CSV, with a row for each lag and a column for each channel."""
    assert decoder.pattern is not None
    numbers = range(1, decoder.pattern.shape[1] + 1)
    rows = (
        [f"{lag:g}", *(f"{value:.6g}" for value in values)]
        for lag, values in zip(decoder.model.lags_ms, decoder.pattern, strict=True)
    )
    write_csv(path, ["lag_ms", *(decoder.channels or map(str, numbers))], rows)
