"""Operations on a Couplings graph that the rules share. None of them changes its arguments."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.couplings import Couplings

# A sum of equal reals may fall short of their product by rounding.
_NEARLY = 1 - 1e-9


class NodeWeights(NamedTuple):
    """A summary of each variable's edges, from which most rules can tell that they do not apply.

    All arrays are (n_variables,). Only ``fields`` includes the edge to the ghost spin.
    """

    fields: NDArray[Any]
    """The weight of the edge to the ghost spin, or 0."""
    totals: NDArray[Any]
    """The sum of the absolute weights."""
    largest: NDArray[Any]
    """The largest absolute weight, or 0."""
    degrees: NDArray[np.int64]
    is_spin_glass: bool
    """Whether there is no field and all edges weigh the same, so that none can be a penalty."""

    @classmethod
    def of(cls, graph: Couplings) -> Self:
        """Summarise a graph in one pass over its edges."""
        fields, totals, largest = np.zeros((3, graph.n_variables), graph.weights.dtype)
        degrees = np.zeros(graph.n_variables, np.int64)
        is_spin_glass = _summarise(graph, fields, totals, largest, degrees)
        return cls(fields, totals, largest, degrees, is_spin_glass)


@Kernel
def _summarise(
    graph: Couplings,
    fields: NDArray[Any],
    totals: NDArray[Any],
    largest: NDArray[Any],
    degrees: NDArray[np.int64],
) -> bool:
    """Write the arrays of `NodeWeights`, which must be 0 on entry, and return its flag."""
    is_spin_glass = True
    for node in range(fields.size):
        first, end = np.int64(graph.indptr[node]), np.int64(graph.indptr[node + 1])
        if first < end and graph.neighbours[end - 1] == fields.size:
            end, is_spin_glass = end - 1, False
            fields[node] = graph.weights[end]
        # Two halves side by side let the processor overlap the additions of reals.
        half = (end - first) >> 1
        total = most = abs(graph.weights[end - 1]) if (end - first) & 1 else totals[node]
        for edge in range(first, first + half):
            one, other = abs(graph.weights[uint64(edge)]), abs(graph.weights[uint64(edge + half)])
            total, most = total + (one + other), max(most, max(one, other))
        totals[node], largest[node], degrees[node] = total, most, end - first
        if is_spin_glass and first < end:
            is_spin_glass = most == abs(graph.weights[0]) and total >= _NEARLY * most * (
                end - first
            )
    return is_spin_glass


class Edges(NamedTuple):
    """A list of edges, in arrays of one length. Edges between the same two nodes add up."""

    heads: NDArray[np.integer]
    tails: NDArray[np.integer]
    weights: NDArray[Any]

    @classmethod
    def of(cls, graph: Couplings) -> Self:
        """Return each edge once, with the head before the tail. So the ghost spin is no head."""
        owners = graph.owners()
        once = np.flatnonzero(owners < graph.neighbours)
        return cls(owners[once], graph.neighbours[once], graph.weights[once])

    def where(self, keep: NDArray[np.bool_]) -> "Edges":
        return Edges(self.heads[keep], self.tails[keep], self.weights[keep])

    def joined(self, *others: "Edges") -> "Edges":
        return Edges(*map(np.concatenate, zip(self, *others, strict=True)))

    def graph(self, n_variables: int) -> Couplings:
        """Return the graph of these edges, none of which may be a loop."""
        shape = n_variables + 1, n_variables + 1
        one_way = sp.csr_array((self.weights, (self.heads, self.tails)), shape)
        return Couplings.of(one_way + one_way.T)

    def graph_on(self, kept: NDArray[np.intp], n_variables: int) -> Couplings:
        """Return the graph of the edges among the ``kept`` variables and the ghost spin.

        Those variables must be in rising order, and are numbered from 0 in the result.
        """
        index = np.full(n_variables + 1, -1, np.int32)
        index[kept], index[-1] = np.arange(len(kept)), len(kept)
        moved = Edges(index[self.heads], index[self.tails], self.weights)
        return moved.where((moved.heads >= 0) & (moved.tails >= 0)).graph(len(kept))

    def cost(self, x: NDArray[np.uint8]) -> Any:
        """Return the cost of one solution, which includes the ghost spin's bit."""
        return self.weights[x[self.heads] != x[self.tails]].sum().item()

    def switched(self, inverted: NDArray[np.uint8]) -> "Edges":
        """Return the edges in terms of ``x ^ inverted``. Costs fall by ``self.cost(inverted)``."""
        is_negated = inverted[self.heads] != inverted[self.tails]
        return self._replace(weights=np.where(is_negated, -self.weights, self.weights))


def with_ghost(x: NDArray[Any]) -> NDArray[np.uint8]:
    """Return bits, along the last axis, with the ghost spin's 0 appended."""
    return np.concatenate([x, np.zeros((*x.shape[:-1], 1), bool)], axis=-1).astype(np.uint8)
