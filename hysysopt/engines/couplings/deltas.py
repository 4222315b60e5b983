"""One-flip tabu search on cached deltas: the two steps that all its users share.

A solution is kept with the *delta* of each variable, which is the change in cost from flipping it.
`flip` updates those of the neighbours, and `best_flip` reads them all. One block of threads owns a
solution. On the CPU that is a single thread, whose loops are free of branches so that they compile
to SIMD.

Deltas are integers, so they never drift, and their minimum can be vectorised.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import int32, int64, uint32, uint64
from numpy.typing import NDArray

from hysysopt.device.blocks import block_size, block_size_for, own_items, sync_threads, thread_index
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits, bit

NO_FLIP = int32(np.iinfo(int32).max)
# From this density on, adding a whole row as vectors is faster than visiting each neighbour.
_DENSE = 1 / 6
# The estimated times on one core, with deltas of four bytes, and in one thread of a GPU.
_VECTOR_SECONDS, _NEIGHBOUR_SECONDS, _STEP_SECONDS = 0.08e-9, 0.9e-9, 50e-9
_ITEM_SECONDS_IN_A_THREAD, _STEP_SECONDS_IN_A_BLOCK = 60e-9, 2e-6


class IntegerGraph(NamedTuple):
    """The edges among the variables, with doubled integer weights. Kernels only read it.

    Weights and deltas are int32 if all of those fit, and otherwise int64.
    """

    indptr: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.number]
    """These three are as in `Couplings`, without the ghost spin. A dense graph has no entries."""
    dense: NDArray[np.integer]
    """(n_variables, n_variables) for a dense graph, and otherwise (0, 0)."""
    at_zero: NDArray[np.integer]
    """(n_variables,): the deltas of the solution of all zeros, whose cost is 0."""
    unit: Any
    """The cost that an integer weight of 1 stands for, in the type of the original weights."""
    barred: Any
    """A number of the deltas' type that is larger than any of them."""
    index_mask: int32
    """The least number of the form 2**k - 1 that is at least the index of every variable."""

    @classmethod
    def of(cls, graph: Couplings) -> Self:
        n, matrix, unit = graph.n_variables, graph.matrix(), graph.weights.dtype.type(1)
        if matrix.dtype.kind == "f":
            # Real weights are rounded so that a float still holds every cost exactly.
            exponent = math.frexp(abs(matrix.data).sum())[1]
            unit = np.ldexp(1.0, max(exponent - 53, -1074))
            matrix = (matrix / unit).rint().astype(int64)
        fits = abs(matrix[:n]).sum(axis=1, dtype=float).max() < 2**30
        number = int32 if fits else int64
        at_zero, pairs = matrix[:n].sum(axis=1).astype(number), 2 * matrix[:n, :n].astype(number)
        is_dense = pairs.nnz >= _DENSE * n * n
        dense = pairs.toarray() if is_dense else np.empty((0, 0), number)
        sparse = Couplings.of(pairs[:0] if is_dense else pairs)
        barred, index_mask = number(np.iinfo(number).max), int32((1 << (n - 1).bit_length()) - 1)
        return cls(*sparse, dense, at_zero, unit, barred, index_mask)

    def block_size(self, device: Device) -> int:
        """Return how many threads should share one solution."""
        return device.fitting_block_size(block_size_for(len(self.at_zero)))

    def seconds(self, device: Device) -> tuple[float, float]:
        """Return the estimated time of `best_flip` for each variable, and that of one `flip`."""
        n_dense, n_sparse = len(self.dense), len(self.weights) / len(self.at_zero)
        if device.name != "cpu":
            each = _ITEM_SECONDS_IN_A_THREAD / self.block_size(device)
            return 2 * each, _STEP_SECONDS_IN_A_BLOCK + each * (n_dense + n_sparse)
        each = _VECTOR_SECONDS * (1 if self.dense.itemsize == 4 else 3)
        return 2 * each, _STEP_SECONDS + 2 * each * n_dense + _NEIGHBOUR_SECONDS * n_sparse


@inline
def flip(graph: IntegerGraph, x: NDArray[np.int8], deltas: NDArray[Any], i: int) -> int:
    """Invert bit i of ``x``, update ``deltas``, and return the change in cost.

    Both arrays are (n_variables,) or longer. All the threads of the block must call this.
    """
    own, change = x[i], deltas[i]
    sync_threads()
    if len(graph.dense):
        row = graph.dense[i]
        for item in own_items(row.size):
            j = uint64(item)
            deltas[j] += -row[j] if x[j] == own else row[j]
    else:
        first = int64(graph.indptr[i])
        for item in own_items(graph.indptr[i + 1] - first):
            entry = uint64(first + item)
            j = uint64(graph.neighbours[entry])
            deltas[j] += graph.weights[entry] * (2 * (x[j] ^ own) - 1)
    # This is the one thread that has touched variable i in the loop over a dense row.
    if i % block_size() == thread_index():
        x[i], deltas[i] = own ^ 1, -change
    sync_threads()
    return change


@inline
def flip_towards(
    graph: IntegerGraph, x: NDArray[np.int8], deltas: NDArray[Any], target: Bits, span: Any
) -> int:
    """Make the bits in ``range(*span)`` those of ``target`` by `flip`, and return the change."""
    change = 0
    for i in range(span[0], span[1]):
        if x[i] != bit(target, i):
            change += flip(graph, x, deltas, i)
    return change


class Criteria(NamedTuple):
    """Which flips are allowed in a step, and which of equally good ones is taken."""

    step: int32
    """A variable is tabu if its entry in the tabu list is larger."""
    aspiration: Any
    """A flip whose delta is below this is allowed even if it is tabu. It has the deltas' type."""
    scramble: int32
    """Random bits. The *order* of variable i is ``i ^ scramble``, and the least wins a tie."""


@inline
def scramble_of(graph: IntegerGraph, key: uint32) -> int32:
    """Return `Criteria.scramble`, given random bits."""
    return int32(key & graph.index_mask)


@inline
def _allowed(delta: Any, until: int32, criteria: Criteria, barred: Any) -> Any:
    return delta if (until <= criteria.step) | (delta < criteria.aspiration) else barred


@inline
def best_flip(
    graph: IntegerGraph, deltas: NDArray[Any], tabu: NDArray[int32], criteria: Criteria, span: Any
) -> tuple[Any, int32]:
    """Return the delta and the order of the best allowed flip in this thread's share of a range.

    The range is ``range(*span)``. If no flip is allowed, the delta is ``graph.barred`` and the
    order is `NO_FLIP`.
    """
    first, count, barred = span[0], span[1] - span[0], graph.barred
    least, order = barred, NO_FLIP
    for item in own_items(count):
        i = uint64(first + item)
        least = min(least, _allowed(deltas[i], tabu[i], criteria, barred))
    if least < barred:
        # If the least delta aspires, so does every variable that has it.
        step = NO_FLIP if least < criteria.aspiration else criteria.step
        for item in own_items(count):
            i = uint64(first + item)
            is_tied = (deltas[i] == least) & (tabu[i] <= step)
            order = min(order, int32(int32(i) ^ criteria.scramble) if is_tied else NO_FLIP)
    return least, order
