"""Saved models: `.npz` files with a kind and a format number, read without pickle."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import about, parsing, require_file

FORMATS = {"cluster model": 4, "decoder": 4}  # what is written; every earlier one is read


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with path.open("wb") as file:  # given a name, NumPy would add a suffix to it
        np.savez(file, **arrays)


def save_model(path: Path, kind: str, arrays: dict[str, Any], details: dict[str, Any]) -> None:
    head = {"format": FORMATS[kind], "kind": kind, "details": json.dumps(details, allow_nan=False)}
    save_arrays(path, head | arrays)


@contextmanager
def opened_model(path: Path, kind: str) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """A model's arrays and details. Whatever fails in the block is put down to a damaged file."""
    require_file(path)
    with about(path), parsing(f"a {kind}"):
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(f"not a {kind} saved by neurosep")
        with zipfile.ZipFile(path) as packed:
            limits.check(f"MB in a {kind}", sum(x.file_size for x in packed.infolist()) / 1e6)
        with np.load(path, allow_pickle=False) as archive:
            if "format" in archive and int(archive["format"]) > max(FORMATS.values()):
                raise InputError(
                    f"saved in format {archive['format']}; upgrade neurosep to read it"
                )
            if str(archive.get("kind")) != kind:
                raise InputError(f"not a {kind} saved by neurosep")
            arrays = dict(archive)
        if not all(np.isfinite(x).all() for x in arrays.values() if x.dtype.kind == "f"):
            raise InputError(f"the {kind} is damaged: it holds NaN or infinity")
        yield arrays, json.loads(str(arrays["details"]))
