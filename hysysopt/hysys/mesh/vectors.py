"""Explicit SIMD vectors for the CPU kernels.

numba's vectoriser leaves the inner loops of annealing scalar, or sends their sums through
memory. These intrinsics use LLVM's vector types instead, which stay in registers and become
AVX-512, AVX2 or NEON as the machine has them.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

Lowering = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    """The numba type of ``count`` numbers in SIMD registers."""

    def __init__(self, dtype: types.Number, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, count: int) -> ir.Value:
    """Emit a vector with ``scalar`` in every lane."""
    undefined = ir.VectorType(scalar.type, count)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(ir.IntType(32), count)(None))


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any, to: Any) -> Any:
    """Emit the address of ``array[start]``, which are a call's first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), to.as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, count: Any) -> Lowering:
    """Return ``array[start:start + count]``, unchecked. ``count`` is a constant."""
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, context.get_value_type(vector))
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return vector(array, start, count), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Lowering:
    """Write a vector to ``array[start:]``, unchecked."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, start, Vector(array.dtype, vector.count)), emit


@intrinsic
def scaled(_: Any, vector: Any, factor: Any) -> Lowering:
    """Return ``vector * factor``, for reals."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.fmul(values[0], broadcast(builder, values[1], vector.count))

    return vector(vector, vector.dtype), emit


@intrinsic
def add_where(_: Any, vector: Any, mask: Any, addend: Any) -> Lowering:
    """Return a vector of reals with ``addend`` added in each lane whose bit of ``mask`` is 1."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        before, bits, scalar = values
        chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), vector.count))
        after = builder.fadd(before, broadcast(builder, scalar, vector.count))
        return builder.select(chosen, after, before)

    return vector(vector, _mask_type(vector), vector.dtype), emit


@intrinsic
def at_least(_: Any, vector: Any, bound: Any) -> Lowering:
    """Return an integer with a 1 for each lane of a vector of reals that reaches ``bound``."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        reached = builder.fcmp_ordered(">=", values[0], broadcast(builder, values[1], vector.count))
        return builder.bitcast(reached, ir.IntType(vector.count))

    return _mask_type(vector)(vector, vector.dtype), emit


def _mask_type(vector: Vector) -> types.Integer:
    return types.Integer.from_bitwidth(vector.count, signed=False)
