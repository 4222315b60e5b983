"""Spans: one-dimensional arrays that a kernel sees as only an address and a size.

numba passes seven values for each array in every call, and tests each index for being negative.
For a kernel of many small functions over dozens of arrays, that takes most of the time to compile
and much of the time to run. A span can only be indexed, unchecked, and asked for its ``size``.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, make_attribute_wrapper, models, register_model

from hysysopt.device.vectors import Lowering


class Span(types.Type):
    """The numba type of a span."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        members = [("data", types.CPointer(span.dtype)), ("size", types.intp)]
        super().__init__(manager, span, members)


make_attribute_wrapper(Span, "size", "size")


@infer_global(operator.getitem)
class _Read(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        if isinstance(arguments[0], Span) and isinstance(arguments[1], types.Integer):
            return arguments[0].dtype(arguments[0], types.intp)
        return None


@infer_global(operator.setitem)
class _Write(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        if isinstance(arguments[0], Span) and isinstance(arguments[1], types.Integer):
            return types.none(arguments[0], types.intp, arguments[0].dtype)
        return None


def _address(builder: Any, values: Any) -> Any:
    return builder.gep(builder.extract_value(values[0], 0), [values[1]], inbounds=True)


@lower_builtin(operator.getitem, Span, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, _address(builder, values))


@lower_builtin(operator.setitem, Span, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    context.pack_value(builder, signature.args[2], values[2], _address(builder, values))
    return context.get_dummy_value()


@intrinsic
def add_atomically(_: Any, span: Any, index: Any, amount: Any) -> Lowering:
    """Add to an entry of a span of integers, in one atomic instruction."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.atomic_rmw("add", _address(builder, values), values[2], "monotonic")
        return context.get_dummy_value()

    return types.none(span, types.intp, span.dtype), emit


@intrinsic
def spans_of(_: Any, value: Any, row: Any) -> Lowering:
    """Return nested tuples with a span in place of each array.

    An array with two or more dimensions must be C-contiguous, and its span is
    ``array[row].ravel()``. A strided vector, such as one of a GPU's private rows, stays an array.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_spans(context, builder, value, *values)

    return _with_spans(value)(value, types.intp), emit


def _with_spans(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = [_with_spans(each) for each in kind]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    if not isinstance(kind, types.Array):
        return kind
    assert kind.layout == "C" or kind.ndim == 1
    return Span(kind.dtype) if kind.layout == "C" else kind


def _emit_spans(context: Any, builder: Any, kind: Any, value: Any, row: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        spans = [_emit_spans(context, builder, *member, row) for member in members]
        return context.make_tuple(builder, _with_spans(kind), spans)
    if not isinstance(_with_spans(kind), Span):
        return value
    array = context.make_array(kind)(context, builder, value)
    data, (size, *others) = array.data, cgutils.unpack_tuple(builder, array.shape)
    if others:
        size = others.pop()
        for length in others:
            size = builder.mul(size, length)
        data = builder.gep(data, [builder.mul(row, size)])
    return cgutils.make_anonymous_struct(builder, [data, size])
