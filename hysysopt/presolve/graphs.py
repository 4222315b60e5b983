"""Operations on a Couplings graph that the rules share. None of them changes its arguments."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.cpu import threads_for
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.per_graph import per_graph

ROUNDING = 1e-13
"""Sums of real weights that differ by this share of their size may differ by rounding alone."""
EQUAL = 1e-11
"""Real gains that differ by at most this share of their size may be made equal."""


class NodeWeights:
    """A summary of each variable's edges, from which most rules can tell that they do not apply.

    All arrays are (n_variables,), and only ``fields`` includes the edge to the ghost spin. Each is
    computed when it is first read, since a spin glass needs hardly any.
    """

    def __init__(self, graph: Couplings, n_threads: int = 1) -> None:
        self._n_threads = n_threads
        self._graph, self._ghosts_edges = graph, slice(graph.indptr[-2], graph.indptr[-1])
        self.has_fields = bool(graph.indptr[-2] < graph.indptr[-1])

    @cached_property
    def is_spin_glass(self) -> bool:
        """Whether there is no field and all edges weigh the same, so that none is a penalty."""
        return not self.has_fields and _has_one_weight(self._graph)

    @cached_property
    def fields(self) -> NDArray[Any]:
        """The weight of the edge to the ghost spin, or 0."""
        graph, edges = self._graph, self._ghosts_edges
        fields = np.zeros(graph.n_variables, graph.weights.dtype)
        fields[graph.neighbours[edges]] = graph.weights[edges]
        return fields

    @cached_property
    def degrees(self) -> NDArray[np.int32]:
        degrees = np.diff(self._graph.indptr[:-1]).view(np.int32)
        degrees[self._graph.neighbours[self._ghosts_edges]] -= 1
        return degrees

    @property
    def totals(self) -> NDArray[Any]:
        """The sum of the absolute weights."""
        return self._sums[0]

    @property
    def largest(self) -> NDArray[Any]:
        """The largest absolute weight, or 0."""
        return self._sums[1]

    @cached_property
    def total(self) -> float:
        """The sum of all ``totals`` and of the absolute ``fields``."""
        weights = self._graph.weights
        if self.is_spin_glass:
            return len(weights) * float(np.abs(weights[:1]).sum())
        return float(self.totals.sum(dtype=float) + abs(self.fields).sum(dtype=float))

    @cached_property
    def _sums(self) -> NDArray[Any]:
        graph = self._graph
        if self.is_spin_glass:
            return np.array([self.degrees, self.degrees > 0]) * np.abs(graph.weights[:1]).sum()
        return _sums_of(graph, degrees=self.degrees, n_threads=self._n_threads)


@per_graph
def _sums_of(graph: Couplings, *, degrees: NDArray[np.int32], n_threads: int) -> NDArray[Any]:
    sums = np.zeros((2, graph.n_variables), graph.weights.dtype)
    with threads_for(len(graph.weights), n_threads) as host:
        host.for_each(_summarise, graph.n_variables, graph, degrees, *sums)
        host.wait()
    sums.flags.writeable = False
    return sums


@per_graph
def _has_one_weight(graph: Couplings) -> bool:
    size = np.abs(graph.weights[:1])
    return all((np.abs(run) == size).all() for run in graph.runs_of_weights())


@inline
def _summarise(
    node: int, arguments: tuple[Couplings, NDArray[np.int32], NDArray[Any], NDArray[Any]]
) -> None:
    """Write a node's entry in two arrays of `NodeWeights`, which must be 0 on entry."""
    graph, degrees, totals, largest = arguments
    # Two halves side by side let the processor overlap the additions of reals.
    first, half = np.int64(graph.indptr[node]), degrees[node] >> 1
    # ``totals[node]`` is still 0, and gives that in the type of the weights.
    total = most = abs(graph.weights[first + 2 * half]) if degrees[node] & 1 else totals[node]
    for edge in range(first, first + half):
        one, other = abs(graph.weights[uint64(edge)]), abs(graph.weights[uint64(edge + half)])
        total, most = total + (one + other), max(most, max(one, other))
    totals[node], largest[node] = total, most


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
