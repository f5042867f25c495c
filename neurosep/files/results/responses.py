"""A decoder's measured response, as it is kept in the decoder and beside what that decodes."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.response import RATES_HZ, Response
from neurosep.errors import InputError
from neurosep.features.contours import ROW_NAME
from neurosep.files.inputs import InputFile, about, parsing
from neurosep.files.results.models import save_arrays

_KEY = "neurosep_response"


def as_json(response: Response) -> dict[str, Any]:
    """Each curve is a list of real parts and a list of imaginary ones."""
    attended, ignored = ([x.real.tolist(), x.imag.tolist()] for x in response.curves)
    stored = {"hz": RATES_HZ.tolist(), "attended": attended, "ignored": ignored}
    return stored | {"matched": response.matched, "matched_strength": response.matched_strength}


def from_json(stored: dict[str, Any]) -> Response:
    curves = np.array([stored["attended"], stored["ignored"]], float)
    strength = float(stored.get("matched_strength", 0))
    if not (np.abs(curves).max() <= 2 and 0 <= strength < np.inf):
        raise InputError("the decoder's response is damaged; decode or train again")
    matched = tuple(map(str, stored.get("matched", ())))
    if unknown := [name for name in matched if not ROW_NAME.fullmatch(name)]:
        raise InputError(f"its decoder uses the feature {min(unknown)!r}; upgrade neurosep")
    attended, ignored = (np.interp(RATES_HZ, stored["hz"], x + 1j * y) for x, y in curves)
    return Response(attended, ignored, matched, strength)


def save_side(path: Path, side: Floats, rate: float, response: Response | None) -> None:
    """The response goes in as text, so that the side is still the file's only array."""
    measured = {_KEY: json.dumps(as_json(response))} if response else {}
    save_arrays(path, {"side": np.float32(side), "rate": rate} | measured)


def response_beside(source: InputFile) -> Response | None:
    """Of the decoder that made this side, if it was ours."""
    if not is_zipfile(source.path):
        return None
    with about(source), parsing("a side"), ZipFile(source.path) as archive:
        if f"{_KEY}.npy" not in archive.namelist():
            return None
        with archive.open(f"{_KEY}.npy") as member:
            return from_json(json.loads(str(np.load(member, allow_pickle=False))))
