"""Provide the explicit vectors and atomics that the NMF kernel needs and Numba lacks.

Numba's auto-vectoriser does not keep a block of accumulators in registers, so the kernel uses
explicit vectors. LLVM splits them into whatever registers the CPU has.
"""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

# The kernel holds four vectors of accumulators. With 64 lanes they fill half of AVX-512's
# registers; other CPUs have a quarter of that room.
LANES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
CACHE_LINE = 64

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)

Lowering = tuple[Any, Callable[..., Any]]


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Vector) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_VECTOR = _Vector()


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _LLVM_VECTOR.as_pointer()), [row])


@intrinsic
def load(_: Any, tile: Any, row: Any) -> Lowering:
    """Read a row of a C-contiguous (rows, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, args), align=4)

    return _VECTOR(tile, row), emit


@intrinsic
def store(_: Any, tile: Any, row: Any, vector: Any) -> Lowering:
    """Write a row of a C-contiguous (rows, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _row_pointer(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.void(tile, row, vector), emit


@intrinsic
def splat(_: Any, value: Any) -> Lowering:
    """Repeat a number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lane = ir.IntType(32)
        first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), args[0], lane(0))
        return builder.shuffle_vector(first, first, ir.VectorType(lane, LANES)(None))

    return _VECTOR(types.float32), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Lowering:
    """Return a * b + c, in one instruction if the CPU has one for that."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _VECTOR(a, b, c), emit


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def operation(_: Any, a: Any, b: Any) -> Lowering:
        return _VECTOR(a, b), lambda _context, builder, _signature, xy: instruction(builder, *xy)

    return intrinsic(operation)


add = _lanewise(ir.IRBuilder.fadd)
multiply = _lanewise(ir.IRBuilder.fmul)
divide = _lanewise(ir.IRBuilder.fdiv)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def lane_sum(_: Any, vector: Any) -> Lowering:
    """Return the sum of a vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = ir.FloatType()
        kind = ir.FunctionType(scalar, [scalar, _LLVM_VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [scalar(0), args[0]], fastmath=("reassoc",))

    return types.float32(vector), emit


@intrinsic
def prefetch(_: Any, tile: Any, row: Any) -> Lowering:
    """Start bringing a row into the cache. A row past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        start = builder.bitcast(_row_pointer(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, 4 * LANES, CACHE_LINE):
            builder.call(hint, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(tile, row), emit


@intrinsic
def fetch_add(_: Any, counter: Any, step: Any) -> Lowering:
    """Atomically add to the first entry of an int64 array, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, args[1], "seq_cst")

    return types.int64(counter, types.int64), emit


@intrinsic
def yield_core(_: Any) -> Lowering:
    """Let another thread have this core, if one is waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.int32(), emit
