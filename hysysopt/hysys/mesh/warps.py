"""Two GPU instructions that numba.cuda does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hysysopt.hysys.mesh.vectors import Lowering

_INT32 = ir.IntType(32)


@intrinsic
def load_four(_: Any, array: Any, index: Any) -> Lowering:
    """Return ``array[4 * index:][:4]`` as a tuple of uint32, in one aligned, unchecked load."""
    four = types.UniTuple(types.uint32, 4)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(array.dtype), 4)
        data = context.make_array(array)(context, builder, values[0]).data
        offset = builder.zext(values[1], ir.IntType(64))
        address = builder.gep(builder.bitcast(data, vector.as_pointer()), [offset])
        loaded = builder.load(address, align=array.dtype.bitwidth // 2)
        words = [builder.zext(builder.extract_element(loaded, _INT32(k)), _INT32) for k in range(4)]
        return context.make_tuple(builder, four, words)

    return four(array, types.uint32), emit


@intrinsic
def from_partner(_: Any, words: Any, distance: Any) -> Lowering:
    """Return the tuple of uint32 that lane ``own ^ distance`` holds. The whole warp must call."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        shuffle = ir.InlineAsm(
            ir.FunctionType(_INT32, [_INT32, _INT32]),
            "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;",
            "=r,r,r",
            side_effect=True,
        )
        theirs = [
            builder.call(shuffle, [word, values[1]], attrs=("convergent",))
            for word in cgutils.unpack_tuple(builder, values[0])
        ]
        return context.make_tuple(builder, words, theirs)

    return words(words, types.uint32), emit
