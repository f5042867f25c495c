"""Name the kinds of array that the layers pass around, and provide small operations on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosep.errors import InputError

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to unit length. A row of zeros stays zero."""
    return divided(rows, np.linalg.norm(rows, axis=-1, keepdims=True))


def centred(rows: Floats) -> Floats:
    """Subtract each row's mean from that row."""
    return rows - rows.mean(axis=-1, keepdims=True)


def divided(above: Floats, below: Floats | np.floating[Any] | float) -> Floats:
    """Divide, so that silence gives 0 and not NaN. `above` must be zero wherever `below` is."""
    return above / np.where(np.greater(below, 0), below, 1)


def standardised(rows: Floats) -> Floats:
    """Give each row zero mean and unit variance. A row that is constant becomes zero."""
    rounding = 8 * np.finfo(rows.dtype).eps * np.abs(rows).max(axis=-1, keepdims=True)
    varies = np.ptp(rows, axis=-1, keepdims=True) > rounding
    return unit_rows(centred(rows) * varies) * rows.shape[-1] ** 0.5


def correlations(a: Floats, b: Floats) -> Floats:
    """Return Pearson's r of each row of `a` with each row of `b`."""
    return standardised(a) @ standardised(b).T / a.shape[1]


def log_range(rows: Floats, low: float, high: float) -> Floats:
    """Return the log of each row's high quantile over its low one. The ratio is capped at 1000."""
    lows, highs = np.quantile(rows, [low, high], axis=-1)
    return np.log(np.maximum(divided(highs, np.maximum(lows, 1e-3 * highs)), 1))


def weighed(cues: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """Apply a linear model to named features. Only those that have a weight are used."""
    return float(sum(weight * {"constant": 1, **cues}[name] for name, weight in weights.items()))


def interpolated(rows: Floats, places: Floats) -> Floats:
    """Interpolate each row linearly at fractional columns. Past an end, that end's value holds."""
    places = np.clip(places, 0, rows.shape[1] - 1)
    before = places.astype(int)
    after = np.minimum(before + 1, rows.shape[1] - 1)
    share = (places - before).astype(rows.dtype)
    return (1 - share) * rows[:, before] + share * rows[:, after]


def runs(flags: Flags) -> list[slice]:
    """Return a slice for each run of consecutive true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def as_rows(values: np.ndarray, name: str) -> Floats:
    """Return the values as (rows, frames), taking the longer axis to be time."""
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"The values of {name} must be real numbers, not {values.dtype}. Convert them."
        )
    rows = np.atleast_2d(np.squeeze(values))
    if rows.ndim > 2 or not rows.size:
        raise InputError(
            f"The array of {name} has shape {values.shape}. Give one trial, as (rows, frames)."
        )
    if rows.dtype not in (np.float32, np.float64):  # integers wrap, and half floats overflow
        rows = rows.astype(np.float64 if rows.dtype.itemsize > 2 else np.float32)
    return rows.T if len(rows) > rows.shape[1] else rows


def in_single_range(values: Floats) -> float:
    """Return a factor that lets float32 hold the squares of these values. It is usually 1."""
    peak = float(np.abs(values[np.isfinite(values)]).max(initial=0))
    return 1.0 if 1e-15 < peak < 1e15 or peak < 1e-306 else 1 / peak


def require_finite(rows: Floats, name: str) -> None:
    """Raise InputError if the (rows, frames) array holds NaN or infinity."""
    if not np.isfinite(rows).all():
        row, frame = np.argwhere(~np.isfinite(rows))[0] + 1
        raise InputError(
            f"There is NaN or infinity in {name} (row {row}, frame {frame}). Fill in that gap."
        )


def peak_offset(curve: Floats, peak: int) -> float:
    """Return how far from its highest sample a parabola puts a curve's peak, in samples."""
    if not 0 < peak < len(curve) - 1:
        return 0.0
    before, at, after = curve[peak - 1 : peak + 2]
    return float(np.clip(divided(after - before, 2 * (2 * at - before - after)), -0.5, 0.5))
