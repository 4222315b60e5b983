"""Explicit SIMD vectors for the annealing kernels.

numba's vectoriser leaves the inner loops of annealing scalar, or sends their sums through
memory. These intrinsics use LLVM's vector types instead, which stay in registers and become
AVX-512, AVX2 or NEON as the machine has them. On a GPU each lane is a register of the thread.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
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
    """Emit the address of ``array[start]``, given a call whose first two arguments they are."""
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
def prefetch(_: Any, array: Any, start: Any) -> Lowering:
    """Start to bring ``array[start]`` into the CPU's cache. It may lie past the end."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.IntType(8))
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = int32(0), int32(3), int32(1)
        builder.call(function, [address, to_read, to_keep, as_data])
        return context.get_dummy_value()

    return types.none(array, start), emit


@intrinsic
def scaled(_: Any, vector: Any, factor: Any) -> Lowering:
    """Return ``vector * factor``, for floats."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.fmul(values[0], broadcast(builder, values[1], vector.count))

    return vector(vector, vector.dtype), emit


@intrinsic
def plus(_: Any, vector: Any, other: Any) -> Lowering:
    """Return ``vector + other``, for floats."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.fadd(*values)

    return vector(vector, vector), emit


@intrinsic
def times(_: Any, vector: Any, other: Any) -> Lowering:
    """Return ``vector * other``, for floats."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.fmul(*values)

    return vector(vector, vector), emit


@intrinsic
def add_where(_: Any, vector: Any, mask: Any, addend: Any) -> Lowering:
    """Return a vector of floats with ``addend`` added in each lane whose bit of ``mask`` is 1."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        before, bits, scalar = values
        # A cast of the mask to a vector of bits would take a GPU four instructions a lane.
        own_bits = ir.VectorType(bits.type, vector.count)([1 << k for k in range(vector.count)])
        masked = builder.and_(broadcast(builder, bits, vector.count), own_bits)
        chosen = builder.icmp_unsigned("!=", masked, own_bits.type(None))
        after = builder.fadd(before, broadcast(builder, scalar, vector.count))
        return builder.select(chosen, after, before)

    return vector(vector, _mask_type(vector), vector.dtype), emit


@intrinsic
def at_least(_: Any, vector: Any, bound: Any) -> Lowering:
    """Return a bit mask of the lanes in which a vector of floats is at least ``bound``."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        reached = builder.fcmp_ordered(">=", values[0], broadcast(builder, values[1], vector.count))
        return builder.bitcast(reached, ir.IntType(vector.count))

    return _mask_type(vector)(vector, vector.dtype), emit


@intrinsic
def plus_multiple(_: Any, vector: Any, narrow: Any, factor: Any) -> Lowering:
    """Return ``vector + narrow * factor``, for integers. ``narrow`` is sign-extended first."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        widened = builder.sext(values[1], values[0].type)
        multiple = builder.mul(widened, broadcast(builder, values[2], vector.count))
        return builder.add(values[0], multiple)

    return vector(vector, narrow, vector.dtype), emit


@intrinsic
def signed_at_most(_: Any, vector: Any, negated: Any, bounds: Any) -> Lowering:
    """Return a bit mask of the lanes in which an integer vector is at most the float ``bounds``.

    The lanes whose bit of ``negated`` is 1 are negated before the comparison.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        chosen = builder.bitcast(values[1], ir.VectorType(ir.IntType(1), vector.count))
        signed = builder.select(chosen, builder.neg(values[0]), values[0])
        within = builder.fcmp_ordered("<=", builder.sitofp(signed, values[2].type), values[2])
        return builder.bitcast(within, ir.IntType(vector.count))

    return _mask_type(vector)(vector, _mask_type(vector), bounds), emit


def _mask_type(vector: Vector) -> types.Integer:
    return types.Integer.from_bitwidth(vector.count, signed=False)
