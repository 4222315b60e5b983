"""Splitting a graph into connected components, and solving the small ones by enumeration."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import Edges, NodeWeights
from hysysopt.presolve.reduction import Reduction, Stack

_MOST_ENUMERATED = 16


def solve_components(
    graph: Couplings, nodes: NodeWeights, fewest: int, most_evaluations: int
) -> tuple[Reduction, int] | None:
    """Enumerate the smallest components within a budget, and return their number too.

    Return None if they have fewer than ``fewest`` variables in all.
    """
    n, labels = graph.n_variables, np.arange(graph.n_variables)
    if np.count_nonzero(nodes.degrees < _MOST_ENUMERATED) < fewest:
        return None
    _label(graph, labels)
    sizes = np.bincount(labels)
    small = np.flatnonzero((sizes > 0) & (sizes <= _MOST_ENUMERATED))
    small = small[np.argsort(sizes[small], kind="stable")]
    small = small[np.cumsum(1 << sizes[small]) <= most_evaluations]
    if sizes[small].sum() < fewest:
        return None
    is_solved = np.isin(labels, small)
    solved, kept = np.flatnonzero(is_solved), np.flatnonzero(~is_solved)
    members = solved[np.argsort(labels[solved], kind="stable")]
    best, edges = np.zeros(n + 1, np.uint8), Edges.of(graph)
    bounds = np.append(0, sizes[np.sort(small)].cumsum())
    _enumerate(graph, members, bounds, best, np.zeros(n + 1, graph.weights.dtype))

    def complete(x: Stack) -> None:
        x[:, solved] = best[solved]

    n_evaluations = int((1 << sizes[small]).sum())
    rest = edges.graph_on(kept, n)
    return Reduction(rest, kept, n, complete, edges.cost(best), 1, n_evaluations), len(small)


@inline
def _root(labels: NDArray[np.int64], node: int) -> int:
    while labels[node] != node:
        labels[node] = labels[labels[node]]
        node = labels[node]
    return node


@Kernel
def _label(graph: Couplings, labels: NDArray[np.int64]) -> None:
    """Write for each variable the first one of its component. The ghost spin joins nothing.

    ``labels`` (n_variables,) starts as 0, 1, 2 and so on. This is union-find, which ends as soon as
    all is connected.
    """
    n_components = labels.size
    for node in range(labels.size):
        if n_components == 1:
            break
        own = _root(labels, node)
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            neighbour = np.int64(graph.neighbours[edge])
            other = _root(labels, neighbour) if node < neighbour < labels.size else own
            if other != own:
                labels[max(own, other)] = min(own, other)
                own, n_components = min(own, other), n_components - 1
    for node in range(labels.size):
        labels[node] = labels[labels[node]]


@Kernel
def _enumerate(
    graph: Couplings,
    members: NDArray[np.intp],
    bounds: NDArray[np.int64],
    best: NDArray[np.uint8],
    fields: NDArray[Any],
) -> None:
    """Write the best bits of each component to ``best``, by a Gray code.

    Component k is ``members[bounds[k]:bounds[k + 1]]``. ``fields`` is scratch space for the change
    in cost from setting each bit. It and ``best`` are (n_variables + 1,), and 0 on entry.
    """
    for k in range(bounds.size - 1):
        own = members[bounds[k] : bounds[k + 1]]
        cost = least = fields[own[0]]
        for node in own:
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                fields[node] += graph.weights[edge]
        code = best_code = 0
        for step in range(1, 1 << own.size):
            place = trailing_zeros(step)
            node, sign = own[place], 1 - 2 * (code >> place & 1)
            code, cost = code ^ 1 << place, cost + sign * fields[node]
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                fields[graph.neighbours[edge]] -= 2 * sign * graph.weights[edge]
            if cost < least:
                least, best_code = cost, code
        for place in range(own.size):
            best[own[place]] = best_code >> place & 1
