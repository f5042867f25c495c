"""Run the updates of `updates.py` in a fused, multithreaded float32 kernel.

Every matrix is cut into tiles of LANES columns, with the shape (tiles, rows, LANES). One routine
takes a tile of H and forms WᵀR from it in registers, where R is V / WH. So WH and R never exist in
full. Applied to Vᵀ with the two factors exchanged, the same routine gives (RHᵀ)ᵀ. No sum is split
between threads, so the result is bit for bit the same with any number of threads.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.compiling import compiled
from neurosep.nmf import intrinsics as cpu
from neurosep.nmf.intrinsics import CACHE_LINE, LANES
from neurosep.nmf.updates import EPSILON, Factors, Penalty

# Without this floor, W's unused entries decay into denormal numbers, which are many times slower.
_LEAST_W = 1e-24

# Reference counting is off, as the threads would contend for the count of each shared array.
_unmanaged = numba.njit(error_model="numpy", _nrt=False)


class Tiles(NamedTuple):
    """Tiles holds the spectrogram V in the kernel's layout, ready for any number of fits."""

    by_frames: Floats  # V, (tiles, bins, LANES)
    by_bins: Floats  # Vᵀ, (tiles, frames, LANES)


class _State(NamedTuple):
    w: Floats  # Wᵀ, (tiles, components, LANES)
    h: Floats  # (tiles, components, LANES)
    side: Floats  # (tiles, rows, LANES)
    least_h: Floats  # (tiles, 1, LANES); zero past the last frame, so that padding stays zero
    attended: Flags
    likeness: Floats  # δHSᵀ, (components, rows)
    fall: Floats  # Wᵀ1 + μ for H's update, then 1Hᵀ + β for W's
    delta: float
    mu: float
    beta: float
    held: int
    held_spectra: int


def tile(v: Floats) -> Tiles:
    """Lay out a (bins, frames) spectrogram for `iterate`."""
    # The kernel takes four rows at a time.
    padded = np.pad(v, [(0, -length % 4) for length in v.shape])
    return Tiles(_tiled(padded), _tiled(padded.T))


def iterate(v: Tiles, factors: Factors, penalty: Penalty, n_iter: int, threads: int = 1) -> Factors:
    """Return the factors after `n_iter` updates, as `updates.iterate` does, in float32."""
    (bins, components), frames = factors.w.shape, factors.h.shape[1]
    state = _State(
        w=_tiled(factors.w.T),
        h=_tiled(factors.h),
        side=_tiled(penalty.side),
        least_h=_tiled(np.full((1, frames), EPSILON)),
        attended=np.array(penalty.attended, bool),
        likeness=np.zeros((components, len(penalty.side)), np.float32),
        fall=np.zeros(components, np.float32),
        delta=float(penalty.delta),
        mu=float(penalty.mu),
        beta=float(penalty.beta),
        held=int(penalty.held),
        held_spectra=int(penalty.held_spectra),
    )
    work = partial(_take_tasks, v, state, n_iter, np.zeros(1, np.int64), np.zeros(1, np.int64))
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(min(threads, len(state.h)) - 1):
            pool.submit(work)
        work()
    return Factors(_untiled(state.w, bins).T, _untiled(state.h, frames))


def _tiled(matrix: Floats) -> Floats:
    rows, columns = matrix.shape
    tiles = _aligned_zeros(-(-columns // LANES), rows)
    for index, block in enumerate(tiles):
        part = matrix[:, index * LANES : (index + 1) * LANES]
        block[:, : part.shape[1]] = part
    return tiles


def _untiled(tiles: Floats, columns: int) -> Floats:
    return tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)[:, :columns].copy()


@compiled
def _aligned_zeros(tiles: int, rows: int) -> Floats:
    size = tiles * rows * LANES
    room = np.zeros(size + CACHE_LINE // 4, np.float32)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // 4
    return room[start : start + size].reshape(tiles, rows, LANES)


@compiled
def _take_tasks(v: Tiles, state: _State, n_iter: int, taken: Ints, finished: Ints) -> None:
    """Take numbered tasks until none is left.

    Any number of threads may join in at any time. The tasks of one iteration are to prepare, to
    update each tile of H, to rescale, and to update each tile of W. Threads wait by spinning,
    because waking a thread can take longer than a whole step.
    """
    rise = _aligned_zeros(1, len(state.fall))[0]
    rescaling = 1 + len(state.h)
    per_iteration = rescaling + 1 + len(state.w)
    task = cpu.fetch_add(taken, 1)
    while task < n_iter * per_iteration:
        step = task % per_iteration
        siblings = max(0, step - 1) if step < rescaling else max(0, step - rescaling - 1)
        while cpu.fetch_add(finished, 0) < task - siblings:
            cpu.yield_core()
        if step == 0:
            _prepare(state)
        elif step < rescaling:
            _project_ratio(v.by_frames[siblings], state.w, state.h[siblings], rise)
            _update_h(state, siblings, rise)
        elif step == rescaling:
            _rescale(state)
        elif state.held_spectra < len(rise):
            _project_ratio(v.by_bins[siblings], state.h, state.w[siblings], rise)
            _update_w(state, siblings, rise)
        cpu.fetch_add(finished, 1)
        task = cpu.fetch_add(taken, 1)


@_unmanaged
def _project_ratio(v: Floats, w: Floats, h: Floats, out: Floats) -> None:
    """Write Wᵀ(V / WH) to `out` for one tile of V and H, four rows of V at a time."""
    zero, floor = cpu.splat(0), cpu.splat(EPSILON)
    for k in range(len(h)):
        cpu.store(out, k, zero)
    for row in range(0, len(v), 4):
        for ahead in range(row + 4, row + 8):
            cpu.prefetch(v, ahead)
        weights, lane = w[row // LANES], row % LANES
        r0 = r1 = r2 = r3 = zero
        for k in range(len(h)):
            activation = cpu.load(h, k)
            r0 = cpu.multiply_add(cpu.splat(weights[k, lane]), activation, r0)
            r1 = cpu.multiply_add(cpu.splat(weights[k, lane + 1]), activation, r1)
            r2 = cpu.multiply_add(cpu.splat(weights[k, lane + 2]), activation, r2)
            r3 = cpu.multiply_add(cpu.splat(weights[k, lane + 3]), activation, r3)
        r0 = cpu.divide(cpu.load(v, row), cpu.maximum(r0, floor))
        r1 = cpu.divide(cpu.load(v, row + 1), cpu.maximum(r1, floor))
        r2 = cpu.divide(cpu.load(v, row + 2), cpu.maximum(r2, floor))
        r3 = cpu.divide(cpu.load(v, row + 3), cpu.maximum(r3, floor))
        for k in range(len(h)):
            total = cpu.multiply_add(cpu.splat(weights[k, lane]), r0, cpu.load(out, k))
            total = cpu.multiply_add(cpu.splat(weights[k, lane + 1]), r1, total)
            total = cpu.multiply_add(cpu.splat(weights[k, lane + 2]), r2, total)
            cpu.store(out, k, cpu.multiply_add(cpu.splat(weights[k, lane + 3]), r3, total))


@_unmanaged
def _prepare(state: _State) -> None:
    for k in range(len(state.fall)):
        state.fall[k] = _row_sum(state.w, k) + state.mu
        for j in range(state.side.shape[1]):
            state.likeness[k, j] = state.delta * _row_product(state.h, k, state.side, j)


@_unmanaged
def _update_h(state: _State, index: int, rise: Floats) -> None:
    h, side, floor = state.h[index], state.side[index], cpu.splat(EPSILON)
    for k in range(state.held, len(h)):
        up, down, pull = cpu.load(rise, k), cpu.splat(state.fall[k]), cpu.splat(0)
        for j in range(len(side)):
            pull = cpu.multiply_add(cpu.splat(state.likeness[k, j]), cpu.load(side, j), pull)
        up = cpu.multiply_add(cpu.splat(state.attended[k]), pull, up)
        down = cpu.multiply_add(cpu.splat(not state.attended[k]), pull, down)
        updated = cpu.divide(cpu.multiply(cpu.load(h, k), up), cpu.maximum(down, floor))
        cpu.store(h, k, cpu.maximum(updated, cpu.load(state.least_h[index], 0)))


@_unmanaged
def _rescale(state: _State) -> None:
    for k in range(len(state.fall)):
        norm = np.sqrt(_row_product(state.h, k, state.h, k))
        _scale_row(state.h, k, 1 / norm)
        _scale_row(state.w, k, norm)
        state.fall[k] = _row_sum(state.h, k) + state.beta


@_unmanaged
def _update_w(state: _State, index: int, rise: Floats) -> None:
    w = state.w[index]
    for k in range(state.held_spectra, len(w)):
        step = cpu.divide(cpu.load(rise, k), cpu.splat(max(state.fall[k], EPSILON)))
        cpu.store(w, k, cpu.maximum(cpu.multiply(cpu.load(w, k), step), cpu.splat(_LEAST_W)))


@_unmanaged
def _row_sum(tiles: Floats, row: int) -> float:
    total = cpu.splat(0)
    for block in tiles:
        total = cpu.add(total, cpu.load(block, row))
    return cpu.lane_sum(total)


@_unmanaged
def _row_product(a: Floats, a_row: int, b: Floats, b_row: int) -> float:
    total = cpu.splat(0)
    for index in range(len(a)):
        total = cpu.multiply_add(cpu.load(a[index], a_row), cpu.load(b[index], b_row), total)
    return cpu.lane_sum(total)


@_unmanaged
def _scale_row(tiles: Floats, row: int, factor: float) -> None:
    for block in tiles:
        cpu.store(block, row, cpu.multiply(cpu.load(block, row), cpu.splat(factor)))
