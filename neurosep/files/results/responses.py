"""Store a decoder's measured response, in the decoder and in the side information it decodes."""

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
    """Convert a response to JSON, with each curve as lists of its real and imaginary parts."""
    attended, ignored = ([x.real.tolist(), x.imag.tolist()] for x in response.curves)
    stored = {"hz": RATES_HZ.tolist(), "attended": attended, "ignored": ignored}
    return stored | {"matched": response.matched, "matched_strength": response.matched_strength}


def from_json(stored: dict[str, Any]) -> Response:
    """Rebuild a response from the output of `as_json`, or raise InputError if it is not valid."""
    curves = np.array([stored["attended"], stored["ignored"]], float)
    strength = float(stored.get("matched_strength", 0))
    if not (np.abs(curves).max() <= 2 and 0 <= strength < np.inf):
        raise InputError(
            "The decoder's stored response is damaged. Decode the EEG or train the decoder again."
        )
    matched = tuple(map(str, stored.get("matched", ())))
    if unknown := [name for name in matched if not ROW_NAME.fullmatch(name)]:
        raise InputError(
            f"The decoder uses the feature {min(unknown)!r}, which this version does not know, so "
            "upgrade neurosep."
        )
    attended, ignored = (np.interp(RATES_HZ, stored["hz"], x + 1j * y) for x, y in curves)
    return Response(attended, ignored, matched, strength)


def save_side(path: Path, side: Floats, rate: float, response: Response | None) -> None:
    """Save (rows, frames) of side information as .npz, with its rate in Hz and any response.

    The response is stored as text, so that the side information is still the file's only array.
    """
    measured = {_KEY: json.dumps(as_json(response))} if response else {}
    save_arrays(path, {"side": np.float32(side), "rate": rate} | measured)


def response_beside(source: InputFile) -> Response | None:
    """Return the decoder's response from a file of side information, if neurosep stored one."""
    if not is_zipfile(source.path):
        return None
    with about(source), parsing("side information"), ZipFile(source.path) as archive:
        if f"{_KEY}.npy" not in archive.namelist():
            return None
        with archive.open(f"{_KEY}.npy") as member:
            return from_json(json.loads(str(np.load(member, allow_pickle=False))))
