"""GPU instructions that numba.cuda does not offer.

They are wide loads and stores, warp shuffles of several words, packed dot products, and a
barrier between blocks.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hysysopt.device.vectors import Lowering, Vector

_INT32 = ir.IntType(32)
# PTX multiply-add instructions, by the width in bits of the integers packed in $1. Each adds to $3
# the dot product of those integers with bytes of $2 (for 32 bits, with the whole of $2).
_DOT_PRODUCTS = {8: "dp4a.s32.s32", 16: "dp2a.lo.s32.s32", 32: "mad.lo.s32"}


def _address(builder: ir.IRBuilder, data: ir.Value, kind: ir.Type, index: ir.Value) -> ir.Value:
    """Emit the address of item ``index`` of some memory, whose items have the type ``kind``."""
    items = builder.bitcast(data, kind.as_pointer())
    return builder.gep(items, [builder.zext(index, ir.IntType(64))])


def _four_at(builder: ir.IRBuilder, data: ir.Value, index: ir.Value, bits: int) -> list[ir.Value]:
    address = _address(builder, data, ir.VectorType(data.type.pointee, 4), index)
    return lanes_of(builder, builder.load(address, align=bits // 2))


def lanes_of(builder: ir.IRBuilder, vector: ir.Value) -> list[ir.Value]:
    """Emit the entries of a vector."""
    return [builder.extract_element(vector, _INT32(k)) for k in range(vector.type.count)]


def vector_of(builder: ir.IRBuilder, lanes: list[ir.Value]) -> ir.Value:
    """Emit a vector of these entries."""
    vector = ir.VectorType(lanes[0].type, len(lanes))(ir.Undefined)
    for k, lane in enumerate(lanes):
        vector = builder.insert_element(vector, lane, _INT32(k))
    return vector


def _shuffled(builder: ir.IRBuilder, word: ir.Value, distance: ir.Value) -> ir.Value:
    if isinstance(word.type, ir.VectorType):
        return vector_of(
            builder, [_shuffled(builder, x, distance) for x in lanes_of(builder, word)]
        )
    kind = ir.FunctionType(_INT32, [_INT32, _INT32])
    shuffle = ir.InlineAsm(kind, "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;", "=r,r,r", True)
    theirs = builder.call(shuffle, [builder.bitcast(word, _INT32), distance], attrs=("convergent",))
    return builder.bitcast(theirs, word.type)


@intrinsic
def load_four(_: Any, array: Any, index: Any) -> Lowering:
    """Return ``array[4 * index:][:4]`` as a tuple, in one aligned, unchecked load.

    Narrow integers become uint32.
    """
    four = types.UniTuple(array.dtype if array.dtype.bitwidth == 32 else types.uint32, 4)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        loaded = _four_at(builder, data, values[1], array.dtype.bitwidth)
        words = [context.cast(builder, each, array.dtype, four.dtype) for each in loaded]
        return context.make_tuple(builder, four, words)

    return four(array, types.uint32), emit


def _group_at(context: Any, builder: ir.IRBuilder, array: Any, values: Any, kind: Any) -> ir.Value:
    """Emit the address of group ``values[1]`` of an array, whose groups have the type ``kind``."""
    data = context.make_array(array)(context, builder, values[0]).data
    return _address(builder, data, context.get_value_type(kind), values[1])


@intrinsic
def load_group(_: Any, array: Any, index: Any, zeros: Any) -> Lowering:
    """Return group ``index`` of a uint32 array in one aligned, unchecked load.

    A group is as long as the tuple ``zeros``. It is a vector, or a number if that length is 1.
    """
    group = Vector(types.uint32, len(zeros)) if len(zeros) > 1 else types.uint32

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.load(_group_at(context, builder, array, values, group), align=4 * len(zeros))

    return group(array, types.uint32, zeros), emit


@intrinsic
def store_group(_: Any, array: Any, index: Any, value: Any) -> Lowering:
    """Write a vector or a number to where `load_group` reads it."""
    group = value if isinstance(value, Vector) else types.uint32

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = _group_at(context, builder, array, values, group)
        builder.store(values[2], address, align=4 * getattr(group, "count", 1))
        return context.get_dummy_value()

    return types.none(array, types.uint32, group), emit


@intrinsic
def from_partner(_: Any, words: Any, distance: Any) -> Lowering:
    """Return the tuple of words held by the lane whose index is this lane's XOR ``distance``.

    All lanes of the warp must call it together.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        theirs = [
            _shuffled(builder, w, values[1]) for w in cgutils.unpack_tuple(builder, values[0])
        ]
        return context.make_tuple(builder, words, theirs)

    return words(words, types.uint32), emit


@intrinsic
def plus_partners(_: Any, sums: Any, distance: Any) -> Lowering:
    """Return a float32 vector plus that of the lane whose index is this lane's XOR ``distance``.

    All lanes of the warp must call it together.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], _shuffled(builder, *values))

    return sums(sums, types.uint32), emit


@intrinsic
def plus_row(_: Any, sums: Any, array: Any, index: Any, factor: Any) -> Lowering:
    """Return ``sums + factor * array[16 * index:][:16]``, as a vector of 16 int32.

    ``array`` holds int8, int16 or int32, and ``factor`` must fit a signed byte.
    """
    bits = array.dtype.bitwidth

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[1]).data
        data = builder.bitcast(data, _INT32.as_pointer())
        first = builder.mul(values[2], _INT32(bits // 8))
        words = [
            word
            for k in range(bits // 8)
            for word in _four_at(builder, data, builder.add(first, _INT32(k)), 32)
        ]
        kind = ir.FunctionType(_INT32, [_INT32] * 3)
        dot = ir.InlineAsm(kind, f"{_DOT_PRODUCTS[bits]} $0, $1, $2, $3;", "=r,r,r,r")
        factor = values[3] if bits == 32 else builder.and_(values[3], _INT32(0xFF))
        # With the factor in byte k and zeros elsewhere, a dot product picks out integer k of a
        # word.
        shifted_factors = [builder.shl(factor, _INT32(8 * k)) for k in range(32 // bits)]
        terms = zip(product(words, shifted_factors), lanes_of(builder, values[0]), strict=True)
        return vector_of(builder, [builder.call(dot, [*pair, old]) for pair, old in terms])

    return Vector(types.int32, 16)(sums, array, types.uint32, types.int32), emit


@intrinsic
def element(_: Any, vector: Any, index: Any) -> Lowering:
    """Return ``vector[index]`` by conditional moves; an indexed read would go through memory."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        chosen, *others = lanes_of(builder, values[0])
        for k, other in enumerate(others, 1):
            chosen = builder.select(
                builder.icmp_unsigned("==", values[1], _INT32(k)), other, chosen
            )
        return chosen

    return vector.dtype(vector, types.uint32), emit


@intrinsic
def grid_barrier(_: Any, counters: Any, index: Any, goal: Any) -> Lowering:
    """Add 1 to ``counters[index]`` in global memory, and wait until it reaches ``goal``.

    One thread of each participating block calls this, and all those blocks must be running at once.
    Whatever the callers wrote before the barrier is visible after it.
    """
    return _barrier(counters, "acquire")


@intrinsic
def relaxed_grid_barrier(_: Any, counters: Any, index: Any, goal: Any) -> Lowering:
    """Like `grid_barrier`, but it does not empty the multiprocessor's cache.

    So only loads that bypass that cache see what other blocks wrote before the barrier.
    """
    return _barrier(counters, "relaxed")


def _barrier(counters: Any, ordering: str) -> Lowering:
    instructions = f"""{{
        .reg .u32 seen;
        .reg .pred early;
        red.release.gpu.add.u32 [$0], 1;
    look:
        ld.{ordering}.gpu.u32 seen, [$0];
        setp.lt.u32 early, seen, $1;
        @early bra look;
    }}"""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        data = context.make_array(counters)(context, builder, values[0]).data
        address = builder.ptrtoint(builder.gep(data, [values[1]]), ir.IntType(64))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32])
        wait = ir.InlineAsm(kind, " ".join(instructions.split()), "l,r,~{memory}", True)
        builder.call(wait, [address, values[2]])
        return context.get_dummy_value()

    return types.none(counters, types.uint32, types.uint32), emit
