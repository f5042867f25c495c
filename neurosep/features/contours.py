"""Derive the rows of features that a decoder compares with EEG, for stimuli and for candidates.

Each row has a name: `envelope`, `onsets`, `flux`, `mel_1` onwards, or `column_2` onwards. The last
kind names the further columns of a user's array, whose first column counts as the envelope.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy.signal import resample_poly

from neurosep.arrays import Floats, divided
from neurosep.features import kind_of, mel

ROW_NAME = re.compile(rf"envelope|onsets|flux|mel_[1-{mel.BANDS}]|column_[1-9]\d*")
# Rises are computed at this rate in Hz or above. Rectifying the slope makes harmonics, which would
# alias at lower rates.
_LEAST_RATE = 100
# The level at this quantile of the frames counts as silence, as rows may have any offset.
_SILENT_SHARE = 0.01
# The logarithm is flattened below this share of the mean level, or noise would have onsets.
_KNEE = 0.2


def row_names(features: Sequence[str], columns: int = 1) -> tuple[str, ...]:
    """Name the rows that these features give, for a stimulus array with this many columns."""
    rows = {"mel": [f"mel_{band}" for band in range(1, mel.BANDS + 1)]}
    listed = [name for feature in features for name in rows.get(feature, [feature])]
    return *listed, *(f"column_{column}" for column in range(2, columns + 1))


def contours(names: Sequence[str], columns: Floats, bands: Floats | None, rate: float) -> Floats:
    """Return the named features, as (..., names, frames).

    `columns` is (..., columns, frames), and its first column is the compressed envelope. `bands`
    holds the compressed (..., mel.BANDS, frames) amplitudes, if any name needs them. Both are at
    `rate` Hz.
    """

    def row(name: str) -> Floats:
        kind, _, number = name.partition("_")
        rows = bands if kind in ("mel", "flux") else columns
        assert rows is not None
        if kind == "flux":
            return np.sum(_rises(rows, rate), axis=-2)
        chosen = rows[..., int(number or 1) - 1, :]
        return _rises(chosen, rate) if kind == "onsets" else chosen

    return np.stack([row(name) for name in names], axis=-2)


def stand_in(name: str, has_bands: bool) -> str:
    """Return the name of the most similar row that a separator's candidates can provide.

    No candidate has a user's own columns, so the envelope replaces them. A decoder gives weight
    only to columns that the EEG follows, and those mostly rise and fall with the sound.
    """
    kind = kind_of(name)
    if kind == "column" or (kind == "mel" and not has_bands):
        return "envelope"
    return "onsets" if kind == "flux" and not has_bands else name


def _rises(rows: Floats, rate: float) -> Floats:
    """Return the slope of the logarithm where it is positive, and 0 elsewhere.

    The cortex responds to relative rises, so a soft sound after a pause counts like a loud one.
    """
    levels = np.maximum(rows - np.quantile(rows, _SILENT_SHARE, axis=-1, keepdims=True), 0)
    logs = np.log1p(divided(levels, _KNEE * levels.mean(axis=-1, keepdims=True)))
    factor = int(np.ceil(_LEAST_RATE / rate))
    fine = resample_poly(logs, factor, 1, axis=-1, padtype="edge")
    return resample_poly(np.maximum(np.gradient(fine, axis=-1), 0), 1, factor, axis=-1)
