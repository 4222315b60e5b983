"""Products of int8 matrices on a GPU's matrix units, which need compute capability 8.0.

Both matrices are stored in *tiles* of 64 columns. A tile of the left matrix has 32 rows, and one of
the right has 64. A warp multiplies the left by the right's transpose. Within a tile the entries are
in the order in which the instruction takes them, so that one load fills four of its registers.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.vectors import Lowering, Vector
from hysysopt.device.warps import lanes_of, vector_of

OLDEST_CAPABILITY = 8, 0
TILE = 64
TILES_PER_RUN = 4
"""A warp multiplies this many pairs of tiles at once, so that their loads overlap."""

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_FOUR_WORDS = ir.LiteralStructType([_INT32] * 4)
# A *band* is the part of a tile that a warp loads at once, 16 bytes in each lane.
_BAND_BYTES = 16 * WARP
_MULTIPLY_ADD = ir.InlineAsm(
    ir.FunctionType(_FOUR_WORDS, [_INT32] * 10),
    "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
    "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};",
    ",".join(["=r"] * 4 + ["r"] * 10),
    side_effect=True,
)


@inline
def left_place(row: Any, word: Any) -> Any:
    """Return where a left tile, as uint32, has the four columns of a row from ``4 * word`` on."""
    lane, band = 4 * (row & 7) + (word >> 2), 2 * (row >> 4) + (word >> 1 & 1)
    return 4 * (WARP * band + lane) + 2 * (word & 1) + (row >> 3 & 1)


@inline
def right_place(row: Any, column: Any) -> Any:
    """Return where a right tile has an entry.

    The instruction deals the rows to the lanes in pairs. With the rows in this order, the sums of
    one lane belong to 16 consecutive rows.
    """
    return TILE * (8 * (row >> 1 & 7) + 2 * (row >> 4) + (row & 1)) + column


def _words(builder: ir.IRBuilder, four: ir.Value) -> list[ir.Value]:
    return [builder.extract_value(four, k) for k in range(4)]


def _bands(builder: ir.IRBuilder, address: ir.Value, bands: range, load: str) -> list[Any]:
    """Emit the loads of a lane's four words in each of these bands."""
    kind, loaded = ir.FunctionType(_FOUR_WORDS, [_INT64]), []
    for band in bands:
        text = f"{load}.v4.u32 {{$0, $1, $2, $3}}, [$4 + {band * _BAND_BYTES}];"
        instruction = ir.InlineAsm(kind, text, "=r,=r,=r,=r,l", side_effect=True)
        loaded.append(_words(builder, builder.call(instruction, [address])))
    return loaded


@intrinsic
def zero_products(_: Any) -> Lowering:
    """Return the sums with which `plus_products` starts."""
    sums = Vector(types.int32, TILE)
    return sums(), lambda context, *_: context.get_value_type(sums)(None)


@intrinsic
def plus_products(_: Any, sums: Any, left: Any, right: Any, lane: Any) -> Lowering:
    """Add the products of the first `TILES_PER_RUN` tiles of two int8 arrays to ``sums``.

    All lanes of a warp call it together. Entry ``16 q + k`` of a lane's sums belongs to row
    ``8 q + lane // 4`` and column ``16 (lane % 4) + k`` of the product.

    ``right`` must never change, so that the multiprocessor may cache it. ``left`` is read past
    that cache, because other blocks write it.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        offset = builder.mul(builder.zext(values[3], _INT64), _INT64(16))
        lefts, rights = (
            builder.add(
                builder.ptrtoint(context.make_array(kind)(context, builder, value).data, _INT64),
                offset,
            )
            for kind, value in zip((left, right), values[1:3], strict=True)
        )
        totals = lanes_of(builder, values[0])
        all_left = _bands(builder, lefts, range(4 * TILES_PER_RUN), "ld.relaxed.gpu.global")
        for tile in range(TILES_PER_RUN):
            own_right = _bands(builder, rights, range(8 * tile, 8 * tile + 8), "ld.global.nc")
            for pair, band, half in product((0, 1), range(8), (0, 1)):
                places = [32 * half + 16 * row + 2 * band + k for row in (0, 1) for k in (0, 1)]
                operands = all_left[4 * tile + 2 * half + pair] + own_right[band][2 * pair :][:2]
                operands += [totals[place] for place in places]
                added = builder.call(_MULTIPLY_ADD, operands, attrs=("convergent",))
                for place, total in zip(places, _words(builder, added), strict=True):
                    totals[place] = total
        return vector_of(builder, totals)

    return sums(sums, left, right, types.uint32), emit


@intrinsic
def store_column(_: Any, matrix: Any, column: Any, vector: Any) -> Lowering:
    """Write a vector to ``matrix[:, column]``, unchecked. The matrix has `WARP` columns."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        top = builder.gep(context.make_array(matrix)(context, builder, values[0]).data, [values[1]])
        for row, value in enumerate(lanes_of(builder, values[2])):
            builder.store(value, builder.gep(top, [_INT32(WARP * row)]))
        return context.get_dummy_value()

    return types.none(matrix, types.uint32, vector), emit
