"""Names for the kinds of array that the layers pass around, and what all of them do to one."""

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
    return rows - rows.mean(axis=-1, keepdims=True)


def divided(above: Floats, below: Floats | np.floating[Any] | float) -> Floats:
    """above / below, where `above` is zero wherever `below` is: silence gives 0, not NaN."""
    return above / np.where(np.greater(below, 0), below, 1)


def standardised(rows: Floats) -> Floats:
    """Give each row zero mean and unit variance. A row that is constant becomes zero."""
    rounding = 8 * np.finfo(rows.dtype).eps * np.abs(rows).max(axis=-1, keepdims=True)
    varies = np.ptp(rows, axis=-1, keepdims=True) > rounding
    return unit_rows(centred(rows) * varies) * rows.shape[-1] ** 0.5


def correlations(a: Floats, b: Floats) -> Floats:
    """Pearson's r of each row of `a` with each row of `b`."""
    return standardised(a) @ standardised(b).T / a.shape[1]


def log_range(rows: Floats, low: float, high: float) -> Floats:
    """The logarithm of each row's high quantile over its low one. It stops at 1000, for silence."""
    lows, highs = np.quantile(rows, [low, high], axis=-1)
    return np.log(np.maximum(divided(highs, np.maximum(lows, 1e-3 * highs)), 1))


def weighed(cues: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """A linear model, whose weights have a constant and say which cues count."""
    return float(sum(weight * {"constant": 1, **cues}[name] for name, weight in weights.items()))


def interpolated(rows: Floats, places: Floats) -> Floats:
    """Each row at these fractional columns, linearly. Past an end, it keeps that end's value."""
    places = np.clip(places, 0, rows.shape[1] - 1)
    before = places.astype(int)
    after = np.minimum(before + 1, rows.shape[1] - 1)
    share = (places - before).astype(rows.dtype)
    return (1 - share) * rows[:, before] + share * rows[:, after]


def runs(flags: Flags) -> list[slice]:
    """The stretches in which they are true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def as_rows(values: np.ndarray, name: str) -> Floats:
    """A (rows, frames) array, whose longer axis is time."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {values.dtype}")
    rows = np.atleast_2d(np.squeeze(values))
    if rows.ndim > 2 or not rows.size:
        raise InputError(f"{name} has shape {values.shape}; give one trial, as (rows, frames)")
    if rows.dtype not in (np.float32, np.float64):  # integers wrap, and half floats overflow
        rows = rows.astype(np.float64 if rows.dtype.itemsize > 2 else np.float32)
    return rows.T if len(rows) > rows.shape[1] else rows


def in_single_range(values: Floats) -> float:
    """1, or a factor that brings extreme values to where float32 can hold their squares."""
    peak = float(np.abs(values[np.isfinite(values)]).max(initial=0))
    return 1.0 if 1e-15 < peak < 1e15 or peak < 1e-306 else 1 / peak


def require_finite(rows: Floats, name: str) -> None:
    if not np.isfinite(rows).all():
        row, frame = np.argwhere(~np.isfinite(rows))[0] + 1
        raise InputError(f"{name} has NaN or infinity (row {row}, frame {frame}); fill the gap")


def peak_offset(curve: Floats, peak: int) -> float:
    """Return how far from its highest sample a parabola puts a curve's peak, in samples."""
    if not 0 < peak < len(curve) - 1:
        return 0.0
    before, at, after = curve[peak - 1 : peak + 2]
    return float(np.clip(divided(after - before, 2 * (2 * at - before - after)), -0.5, 0.5))
