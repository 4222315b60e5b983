"""Compiling bitwise Python functions to straight-line code, for words of any width.

Multispin coding keeps a counter as a tuple of words, one for each binary digit, and numba cannot
build a tuple in a loop. So a `circuit` is traced: it runs at compile time on `Wire` objects, which
emit an LLVM instruction for each operator. Its loops are thereby unrolled, its tuples become
registers, and one definition serves the 32-bit words of a GPU and the SIMD vectors of a CPU.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import partialmethod, wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from hysysopt.device.vectors import Lowering, Vector, broadcast

_INT32 = ir.IntType(32)
_MAJORITY_TABLE = 0xE8


class Wire:
    """Stands for a uint32, or a vector of them, while a circuit is traced. Scalars broadcast."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self._builder, self.value = builder, value

    @classmethod
    def widened(cls, builder: ir.IRBuilder, operand: "Wire | int", to: ir.Type) -> ir.Value:
        """Return a wire's value, or a constant, in the given type."""
        value = operand.value if isinstance(operand, Wire) else _INT32(operand)
        return value if value.type == to else broadcast(builder, value, to.count)

    def _emit(self, instruction: str, other: "Wire | int", swapped: bool = False) -> "Wire":
        wider = other if isinstance(other, Wire) and self.value.type == _INT32 else self
        operands = [self.widened(self._builder, each, wider.value.type) for each in (self, other)]
        emit = getattr(self._builder, instruction)
        return Wire(self._builder, emit(*(reversed(operands) if swapped else operands)))

    def call(self, name: str, *operands: "Wire | int", immediate: int | None = None) -> "Wire":
        """Emit a call of an LLVM intrinsic whose operands and result are as wide as this wire."""
        builder, word = self._builder, self.value.type
        values = [self.widened(builder, each, word) for each in operands]
        values += [] if immediate is None else [_INT32(immediate)]
        kind = ir.FunctionType(word, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return Wire(builder, builder.call(function, values))

    __and__ = __rand__ = partialmethod(_emit, "and_")
    __or__ = __ror__ = partialmethod(_emit, "or_")
    __xor__ = __rxor__ = partialmethod(_emit, "xor")
    __add__ = partialmethod(_emit, "add")
    __sub__ = partialmethod(_emit, "sub")
    __rsub__ = partialmethod(_emit, "sub", swapped=True)
    __lshift__ = partialmethod(_emit, "shl")
    __rshift__ = partialmethod(_emit, "lshr")


def majority(a: Any, b: Any, c: Any) -> Any:
    """Return the bits that are set in at least two of three words.

    AVX-512 computes any bitwise function of three words in one instruction. LLVM does not find that
    instruction for this function, so it is requested by name.
    """
    wide = next((word for word in (a, b, c) if _is_simd(word)), None)
    if wide and "+avx512vl" in cpu_target.target_context.codegen().magic_tuple()[2]:
        name = f"llvm.x86.avx512.pternlog.d.{32 * wide.value.type.count}"
        return wide.call(name, a, b, c, immediate=_MAJORITY_TABLE)
    return (a & b) | (c & (a ^ b))


def rotated(word: Any, distance: Any) -> Any:
    """Return a word rotated left by ``distance``, which is below 32."""
    if _is_simd(word):
        return word.call(f"llvm.fshl.v{word.value.type.count}i32", word, word, distance)
    return (word << distance) | (word >> ((32 - distance) & 31))


def _is_simd(word: Any) -> bool:
    """Return whether a word is a vector of the CPU. A GPU works on its lanes one by one."""
    is_vector = isinstance(word, Wire) and word.value.type != _INT32
    return is_vector and not word._builder.module.triple.startswith("nvptx")


class _Words:
    """Stands for a uint32 array while a circuit is traced.

    ``array[i]`` loads the word that starts at element i, which may be a whole vector.
    """

    def __init__(self, builder: ir.IRBuilder, data: ir.Value, word: ir.Type) -> None:
        self._builder, self._data, self._word = builder, data, word

    def __getitem__(self, index: Wire) -> Wire:
        builder = self._builder
        address = builder.gep(self._data, [builder.zext(index.value, ir.IntType(64))])
        word = builder.load(builder.bitcast(address, self._word.as_pointer()), align=4)
        return Wire(builder, word)


def circuit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of words, tuples of words and uint32 arrays callable from any kernel.

    Integers are taken as uint32. The function may use ``& | ^ << >> + -`` and index its arrays,
    and returns a word or a tuple of words, as wide as the widest that it was given. An array is
    indexed as if it were flat.
    """

    @wraps(function)
    def lower(_: Any, *kinds: Any) -> Lowering:
        kinds = tuple(map(_as_words, kinds))
        members = (kind.dtype if isinstance(kind, types.UniTuple) else kind for kind in kinds)
        word = next((kind for kind in members if isinstance(kind, Vector)), types.uint32)
        dry_run = function(*map(_stand_in, kinds))
        returned = types.UniTuple(word, len(dry_run)) if isinstance(dry_run, tuple) else word

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            word_type = context.get_value_type(word)

            def wired(kind: Any, value: ir.Value) -> Any:
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    return _Words(builder, data, word_type)
                if isinstance(kind, types.UniTuple):
                    return tuple(wired(kind.dtype, v) for v in cgutils.unpack_tuple(builder, value))
                return Wire(builder, value)

            result = function(*map(wired, kinds, values))
            if isinstance(result, tuple):
                words = [Wire.widened(builder, each, word_type) for each in result]
                return context.make_tuple(builder, returned, words)
            return Wire.widened(builder, result, word_type)

        return returned(*kinds), emit

    context_first = inspect.Parameter("_", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    vars(lower)["__signature__"] = inspect.Signature([context_first, *parameters])
    return intrinsic(lower)


def _as_words(kind: Any) -> Any:
    """Return the numba type with each integer in it replaced by uint32."""
    if isinstance(kind, types.BaseTuple):
        return types.UniTuple(_as_words(kind[0]), len(kind))
    return types.uint32 if isinstance(kind, types.Integer) else kind


def _stand_in(kind: Any) -> Any:
    """Return zeros in place of an argument, for a dry run that shows the shape of the result."""
    if isinstance(kind, types.Array):
        return defaultdict(int)
    return (_stand_in(kind.dtype),) * len(kind) if isinstance(kind, types.UniTuple) else 0
