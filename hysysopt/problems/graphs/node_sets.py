"""The base class of the kinds that choose a set of nodes: independent set, clique and vertex cover.

All three look for the heaviest set of *active* nodes of which no two are in *conflict*. In an
independent set the chosen nodes are active, and an edge is a conflict. In a vertex cover the active
nodes are those left out. In a clique a conflict is a pair without an edge.
"""

from collections.abc import Hashable, Mapping, Sequence, Set
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.checks import is_instance
from hysysopt.core.problem import Violation
from hysysopt.device.compiling import inline, signed
from hysysopt.forms.moves import Csr, MoveFunctions, Moves, State, bit, invert
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.graphs.base import GraphKind, check_total
from hysysopt.problems.graphs.edges import edges_of
from hysysopt.problems.terms import as_weights, is_graph


class NodeSet(GraphKind, BitProblem):
    """Bit i says whether node i is chosen. The value is the weight of the chosen nodes."""

    _active: ClassVar[int] = 1
    """The bit of an active node."""
    _edges_are_conflicts: ClassVar[bool] = True
    _conflicts_in_words: ClassVar[str]

    def __init__(
        self,
        graph: Any,
        *,
        weight: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        edges = edges_of(graph, None)
        self._keep_edges(edges, is_weighted=False)
        self._weights = _node_weights(graph, edges.labels, weight)
        sense = "max" if self._active else "min"
        super().__init__(edges.labels, sense=sense, name=name, best_known=best_known)

    @property
    def _is_weighted(self) -> bool:
        return bool((self._weights != 1).any())

    @cached_property
    def _is_barred(self) -> NDArray[np.bool_]:
        """Which nodes are in conflict with themselves, and so cannot be active."""
        return self._edges.diagonal() & self._edges_are_conflicts

    def to_networkx(self) -> Any:
        """Return a ``networkx.Graph``. Weights other than 1 become the nodes' "weight"."""
        graph = super().to_networkx()
        if self._is_weighted:
            for label, weight in zip(self._labels, self._weights.tolist(), strict=True):
                graph.nodes[label]["weight"] = weight
        return graph

    def as_stack(self, x: Any, name: str = "x") -> NDArray[np.int64]:
        if isinstance(x, Set):
            for stray in x - {*self.labels}:
                raise ValueError(f"{name} must hold nodes of the graph; got {stray!r}.")
            x = [label in x for label in self.labels]
        return super().as_stack(x, name)

    @cached_property
    def moves(self) -> Moves:
        weights, n, sign = self._weights, self.n_variables, 1 - 2 * self._active
        penalty = 1.1 * (float(abs(weights).max()) or 1.0)
        flags = self._active, self._edges_are_conflicts, self._is_barred
        load_seconds = 2e-9 * (n + self._adjacency.nnz)
        return Moves(
            functions=_FUNCTIONS,
            data=_Data(Csr.of(self._adjacency), sign * weights, penalty, *flags),
            n_variables=n,
            value_of=lambda cost: sign * cost,
            cost_scale=1,
            load_seconds=load_seconds,
            trial_seconds=load_seconds / n,
            dtype=weights.dtype,
            n_sums=1,
        )

    @cached_property
    def _best_without_conflicts(self) -> NDArray[np.int64]:
        is_active = (self._weights > 0) & ~self._is_barred
        return (is_active == self._active).astype(np.int64)

    @property
    def _bound(self) -> Any:
        return self._evaluate(self._best_without_conflicts[None]).item()

    def proves_optimal(self, x: NDArray[np.number], value: float) -> bool:
        return not self._weights[x != self._best_without_conflicts].any()

    def _evaluate(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return (stack * self._weights).sum(axis=1)

    def _violations(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        active = (stack == self._active).astype(np.int32)
        n_edges = (active * (self._edges @ active.T).T).sum(axis=1, dtype=np.int64)
        if self._edges_are_conflicts:
            return n_edges
        sizes = active.sum(axis=1, dtype=np.int64)
        return sizes * (sizes - 1) // 2 - n_edges + active @ self._edges.diagonal()

    def _broken(self, x: NDArray[np.number]) -> list[Violation]:
        if not (count := int(self._violations(x[None])[0])):
            return []
        active = np.flatnonzero(x == self._active)
        if self._edges_are_conflicts:
            first, second = (ends[0] for ends in self._edges[active][:, active].nonzero())
        else:
            inside = self._adjacency[active][:, active]
            first = np.diff(inside.indptr).argmin()
            second = np.setdiff1d(range(len(active)), [first, *inside[[first]].indices])[0]
        example = self._edge_in_words(active[first], active[second])
        return [Violation(f"the number of {self._conflicts_in_words} ({example})", count, 0, 0)]

    def _decode(self, x: NDArray[np.number]) -> set[Hashable]:
        return set(compress(self.labels, x))

    def _content(self) -> tuple[Any, ...]:
        return self._edges.indptr, self._edges.indices, self._weights


def _node_weights(graph: Any, labels: Sequence[Hashable], weight: Any) -> NDArray[Any]:
    """Return the weights that the parameter ``weight`` gives or names."""
    if weight is None:
        return np.ones(len(labels), np.int64)
    if is_instance(weight, "pandas", "Series"):
        weight = weight.to_dict()
    elif isinstance(weight, Hashable) and not isinstance(weight, tuple | range):
        weight = _attribute(graph, weight)
    if isinstance(weight, Mapping):
        for stray in weight.keys() - {*labels}:
            raise ValueError(f"weight has the key {stray!r}, which is no node of the graph.")
        weight = [weight.get(label, 1) for label in labels]
    weights = as_weights(weight, "weight").copy()
    if weights.shape != (len(labels),):
        raise ValueError(
            f"weight must have a number for each of the {len(labels):,} nodes; "
            f"got shape {weights.shape}."
        )
    check_total(weights)
    return weights


def _attribute(graph: Any, key: Hashable) -> dict[Hashable, Any]:
    if not is_graph(graph):
        raise ValueError(
            f"weight={key!r} names a node attribute; it needs a networkx graph. Otherwise give a "
            "dict by node, or a list."
        )
    found = {node: data[key] for node, data in graph.nodes(data=True) if key in data}
    if not found:
        present = sorted({str(each) for _, data in graph.nodes(data=True) for each in data})
        raise ValueError(
            f"weight={key!r} is on no node of the graph. Its nodes have {present or 'no data'}; "
            "weight=None counts each node as 1."
        )
    return found


class _Data(NamedTuple):
    """``state.sums[0]`` is the number of active nodes."""

    graph: Csr
    costs: NDArray[Any]
    """(n_nodes,): the cost of each bit being 1."""
    penalty: float
    """What annealing charges for a conflict."""
    active: int
    edges_are_conflicts: bool
    is_barred: NDArray[np.bool_]


@inline
def _n_conflicts(data: _Data, state: State, i: int, end: int, n_others: int) -> int:
    """Return the conflicts that node i would have with the ``n_others`` active ones below end."""
    (indptr, indices), n_neighbours = data.graph, 0
    for entry in range(indptr[i], indptr[i + 1]):
        n_neighbours += (bit(state.bits, indices[entry]) == data.active) & (indices[entry] < end)
    if data.edges_are_conflicts:
        return n_neighbours + signed(data.is_barred[i])
    return n_others - n_neighbours


@inline
def _load(data: _Data, state: State) -> tuple[Any, Any]:
    violation = cost = n_active = 0
    for i in range(data.costs.size):
        cost += data.costs[i] * signed(bit(state.bits, i))
        if bit(state.bits, i) == data.active:
            violation, n_active = (
                violation + _n_conflicts(data, state, i, i, n_active),
                n_active + 1,
            )
    state.sums[0] = n_active
    return violation, cost


@inline
def _trial(data: _Data, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    own = signed(bit(state.bits, i))
    is_active = signed(own == data.active)
    n_conflicts = _n_conflicts(data, state, i, data.costs.size, state.sums[0] - is_active)
    return violation + (1 - 2 * is_active) * n_conflicts, cost + (1 - 2 * own) * data.costs[i]


@inline
def _apply(data: _Data, state: State, i: int) -> None:
    invert(state.bits, i)
    state.sums[0] += 1 if bit(state.bits, i) == data.active else -1


@inline
def _penalised_delta(
    data: _Data, state: State, weights: Any, i: int, violation_delta: Any, cost_delta: Any
) -> Any:
    return cost_delta + data.penalty * violation_delta


_FUNCTIONS = MoveFunctions(_load, _trial, _apply, _penalised_delta)
