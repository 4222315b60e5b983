"""The Couplings form, to which MaxCut, QUBO and Ising all reduce, and its Moves."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.forms.exact import Conjunctions, bit_of
from hysysopt.forms.moves import MoveFunctions, Moves, State, bit, invert_only

# A run of this many weights stays in the processor's cache.
_RUN_LENGTH = 1 << 15


class Couplings(NamedTuple):
    """A weighted graph. The cost is the total weight of the edges whose ends differ.

    Linear terms (the external field) are stored as edges to one extra node, the *ghost spin*, so
    kernels need no separate code for them. The ghost spin is the last node, and its bit is always
    0.

    The graph is in CSR format, with each row sorted by neighbour and each edge stored at both of
    its ends. It has no loops and no zero weights.
    """

    indptr: NDArray[np.uint32]
    """(n_variables + 2,): the entries of node i are ``indptr[i]:indptr[i + 1]``."""
    neighbours: NDArray[np.uint32]
    """(n_entries,): the node at the other end of each entry's edge."""
    weights: NDArray[np.number]
    """(n_entries,): the weight of that edge."""

    @classmethod
    def of(cls, matrix: sp.csr_array) -> Self:
        """Return the graph of a symmetric matrix without zeros. Sort its indices in place."""
        matrix.sort_indices()
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data)

    @property
    def n_variables(self) -> int:
        return len(self.indptr) - 2

    def matrix(self) -> sp.csr_array:
        """Undo `of`. The matrix shares the arrays, so it must not be changed."""
        # SciPy would copy unsigned indices, so they are viewed as signed where that is the same.
        indices, indptr = self.neighbours.view(np.int32), self.indptr.view(np.int32)
        indptr = indptr if indptr[-1] >= 0 else self.indptr.astype(np.int64)
        return sp.csr_array((self.weights, indices, indptr), (self.n_variables + 1,) * 2)

    def owners(self) -> NDArray[np.uint32]:
        """Return the row index of each entry, which is the node that the entry belongs to."""
        return np.repeat(np.arange(self.n_variables + 1, dtype=np.uint32), np.diff(self.indptr))

    def runs_of_weights(self) -> Iterator[NDArray[np.number]]:
        """Yield the weights in short runs, so that a pass over them needs no large array."""
        return (self.weights[k : k + _RUN_LENGTH] for k in range(0, len(self.weights), _RUN_LENGTH))

    def conjunctions(self, n_free: int) -> Conjunctions:
        """Return the cost as a function of the first ``n_free`` bits, with all later ones 0."""
        # An edge whose ends differ is counted only once, from the end whose bit is 1.
        ones, zeros = bit_of(self.owners()), bit_of(self.neighbours)
        free = (1 << n_free) - 1
        return Conjunctions((ones | zeros) & free, ones, self.weights).where(ones <= free)


def couple(pairs: sp.csr_array, field: NDArray[np.number]) -> Couplings:
    """Return the form of ``sum(pairs[i, j] * (x[i] != x[j])) + field @ x``, for i < j."""
    n = len(field)
    upper = sp.hstack([pairs, sp.csr_array(field[:, None])], format="csr")
    upper.resize(n + 1, n + 1)
    return Couplings.of((upper + upper.T).tocsr())


def moves_of(graph: Couplings, value_of: Callable[[Any], Any], cost_scale: float) -> Moves:
    """Return the Moves of a graph. See `Moves` for the other two arguments."""
    load_seconds = 2e-9 * (graph.n_variables + len(graph.weights))
    return Moves(
        functions=_FUNCTIONS,
        data=graph,
        n_variables=graph.n_variables,
        value_of=value_of,
        cost_scale=cost_scale,
        load_seconds=load_seconds,
        trial_seconds=load_seconds / graph.n_variables,
        dtype=graph.weights.dtype,
    )


@inline
def _load(graph: Couplings, state: State) -> tuple[Any, Any]:
    cost = 0
    for i in range(graph.indptr.size - 1):
        # An edge whose ends differ is counted only once, from the end whose bit is 1.
        if bit(state.bits, i):
            for entry in range(graph.indptr[i], graph.indptr[i + 1]):
                cost += graph.weights[entry] * (1 - bit(state.bits, graph.neighbours[entry]))
    return 0, cost


@inline
def _trial(graph: Couplings, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    own, change = bit(state.bits, i), 0
    for entry in range(graph.indptr[i], graph.indptr[i + 1]):
        differs = np.int64(own ^ bit(state.bits, graph.neighbours[entry]))
        change += graph.weights[entry] * (1 - 2 * differs)
    return 0, cost + change


_FUNCTIONS = MoveFunctions(_load, _trial, invert_only)
