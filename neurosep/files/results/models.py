"""Save and load models as `.npz` files with a kind and a format number, without pickle."""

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

FORMATS = {"cluster model": 4, "decoder": 4}  # These are written, and all earlier ones are read.


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Save named arrays in NumPy's `.npz` format, at exactly this path."""
    with path.open("wb") as file:  # Given a path, NumPy would add a suffix to it.
        np.savez(file, **arrays)


def save_model(path: Path, kind: str, arrays: dict[str, Any], details: dict[str, Any]) -> None:
    """Save a model's arrays together with its kind, its format number and its details as JSON."""
    head = {"format": FORMATS[kind], "kind": kind, "details": json.dumps(details, allow_nan=False)}
    save_arrays(path, head | arrays)


@contextmanager
def opened_model(path: Path, kind: str) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """Yield a model's arrays and details.

    An unexpected exception in the block is reported as an InputError about a damaged file.
    """
    require_file(path)
    with about(path), parsing(f"a {kind}"):
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(f"This file is not a {kind} saved by neurosep. Check the path.")
        with zipfile.ZipFile(path) as packed:
            limits.check(f"MB in a {kind}", sum(x.file_size for x in packed.infolist()) / 1e6)
        with np.load(path, allow_pickle=False) as archive:
            if "format" in archive and int(archive["format"]) > max(FORMATS.values()):
                raise InputError(
                    f"The file was saved in the newer format {archive['format']}, so upgrade "
                    "neurosep to read it."
                )
            if str(archive.get("kind")) != kind:
                raise InputError(f"This file is not a {kind} saved by neurosep. Check the path.")
            arrays = dict(archive)
        if not all(np.isfinite(x).all() for x in arrays.values() if x.dtype.kind == "f"):
            raise InputError(
                f"The {kind} is damaged, as it holds NaN or infinity. Restore it from a copy, or "
                "make it again."
            )
        yield arrays, json.loads(str(arrays["details"]))
