"""Metropolis steps with cached local fields. This is the part that both devices share.

The *field* of a node is the sum of the weights of its edges, each negated if the neighbour's bit is
1. The delta of a flip is the field if the node's bit is 0, and minus the field if it is 1. So a
rejected flip reads one number, and only an accepted flip reads the node's edges.

The fields also give the cost. For each node whose bit is 1, add its current field and the field
that it has when all bits are 0. The total is twice the cost.

Weights are rounded to whole multiples of a unit, so that no error builds up in a field. Each
replica keeps its own copy of the bits for which its fields are valid. The packed state may change
between segments, so a segment first flips each bit that differs from it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.device.rng import exponentials
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

# In units, the weight of an edge to the ghost spin is clipped to this, and a node's other weights
# add up to at most half of it. A field therefore fits an int32.
_LARGEST_WEIGHT = 1 << 30
# Rounding may change a typical field by this fraction of the lowest temperature before the quench.
_TOLERANCE = 0.05


class Rounded(NamedTuple):
    """A graph's weights and temperatures in units. The sweeps only read them."""

    weights: NDArray[np.signedinteger]
    """The weights as int8, int16 or int32, without those of the edges to the ghost spin.

    The dense layout is a flattened matrix of shape (n_variables, length), padded with zeros. The
    sparse layout has one weight for each CSR entry, and leaves those of the ghost spin unset.
    """
    fields_at_zero: NDArray[np.int32]
    """Shape (length,): the field of each node when all bits are 0, padded with zeros."""
    temperatures: NDArray[np.float32]
    """The temperature of each column."""
    noise: NDArray[np.float32]
    """The table of `exponentials`."""
    exponent: int
    """The unit is 2 to this power."""
    is_exact: bool
    """Whether the weights are integers that rounding left alone, so that fields give true costs."""

    @property
    def unit(self) -> float:
        return math.ldexp(1, self.exponent)


def rounded(
    graph: Couplings, temperatures: NDArray[np.float64], length: int, dense: bool, device: Device
) -> Rounded | None:
    """Round the weights of a graph, on the CPU, to the narrowest type that is precise enough.

    The fields, and the rows of a ``dense`` matrix, are padded to ``length``. Return None if no type
    is precise enough, or if the matrix does not fit in memory.
    """
    n, n_entries = graph.n_variables, len(graph.weights)
    largest, reach, exact = _sizes(graph, device=device)
    # A field sums one rounding error for each edge, and each has a variance of unit**2 / 12.
    tolerance = _TOLERANCE * temperatures[-2] / math.sqrt(max(n_entries / n, 1) / 12)
    if (scale := _scale(largest, reach, exact, tolerance)) is None:
        return None
    dtype, unit = scale
    if dense and n * length * np.dtype(dtype).itemsize > device.spare_memory():
        return None
    weights, fields = _in_units(graph, dtype, unit, length, dense, device=device)
    with np.errstate(over="ignore"):
        in_units = np.minimum(temperatures / unit, 1e30).astype(np.float32)
    strongest_field = float(np.abs(graph.weights[graph.indptr[-2] :]).max(initial=0))
    is_exact = bool(unit <= exact and strongest_field <= _LARGEST_WEIGHT * unit)
    return Rounded(weights, fields, in_units, exponentials(), round(math.log2(unit)), is_exact)


@per_graph
def _sizes(graph: Couplings, *, device: Device) -> tuple[float, float, int]:
    """Return the first three arguments of `_scale`."""
    sizes, digits = np.empty((2, graph.n_variables)), np.empty(graph.n_variables, np.int64)
    device.for_each(_measure, graph.n_variables, graph, sizes, digits)
    device.wait()
    used = int(np.bitwise_or.reduce(digits))
    return sizes[0].max(), sizes[1].max(), used & -used if used > 0 else 0


@per_graph
def _in_units(
    graph: Couplings, dtype: Any, unit: float, length: int, dense: bool, *, device: Device
) -> tuple[NDArray[np.signedinteger], NDArray[np.int32]]:
    """Return `Rounded.weights` and `Rounded.fields_at_zero`."""
    weights = device.empty((graph.n_variables * length if dense else len(graph.weights),), dtype)
    fields = device.empty((length,), np.int32)
    device.for_each(_round, length, graph, unit, dense, weights, fields)
    device.wait()
    return weights, fields


def _scale(largest: float, reach: float, exact: int, tolerance: float) -> tuple[Any, float] | None:
    """Return an integer type and a unit that keep the weights exact or within the tolerance.

    The unit is a power of two. ``largest`` and ``reach`` are the maxima of the two rows of sizes
    that `_measure` writes. ``exact`` is the largest power of two that divides all weights, or 0.
    Return None if no type will do.
    """
    for dtype in np.int8, np.int16, np.int32:
        least = max(largest / np.iinfo(dtype).max, 2 * reach / _LARGEST_WEIGHT, 1e-300)
        unit = 2.0 ** math.ceil(math.log2(least))
        # int8 is used only if it is exact. Over many flips, its rounding errors would add up to
        # more than the differences in cost between good solutions.
        if unit <= exact or (unit <= tolerance and dtype != np.int8):
            return dtype, unit
    return None


@inline
def _measure(
    node: int, arguments: tuple[Couplings, NDArray[np.float64], NDArray[np.int64]]
) -> None:
    """Measure the absolute weights of one node's edges.

    Parameters
    ----------
    sizes : float64 array of shape (2, n_variables)
        Written: their maximum and their sum, without the edge to the ghost spin.
    digits : int64 array of shape (n_variables,)
        Written: their bitwise OR, or -1 unless all are integers below 2**62.
    """
    graph, sizes, digits = arguments
    largest, reach, used = 0.0, 0.0, int64(0)
    for edge in range(graph.indptr[node], graph.indptr[node + 1]):
        size = abs(graph.weights[edge])
        used |= int64(size) if size < 2**62 and int64(size) == size else -1
        if graph.neighbours[edge] < digits.size:
            largest, reach = max(largest, float64(size)), reach + size
    sizes[0, node], sizes[1, node], digits[node] = largest, reach, used


@inline
def _round(
    node: int,
    arguments: tuple[Couplings, float, bool, NDArray[np.signedinteger], NDArray[np.int32]],
) -> None:
    """Write one node's part of `Rounded.weights` and of `Rounded.fields_at_zero`."""
    graph, unit, dense, weights, fields = arguments
    ghost, field, per_unit, row = graph.indptr.size - 2, 0, 1 / unit, node * fields.size
    if node < ghost:
        for place in range(row, row + fields.size * dense):
            weights[np.uint64(place)] = 0
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            neighbour, units = graph.neighbours[edge], graph.weights[edge] * per_unit
            units = round(min(max(units, -_LARGEST_WEIGHT), _LARGEST_WEIGHT))
            field += units
            if neighbour < ghost:
                weights[np.uint64(row + neighbour if dense else int64(edge))] = units
    fields[node] = field
