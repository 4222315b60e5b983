"""Splitting a graph into connected components, and solving the small ones by enumeration."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import Edges
from hysysopt.presolve.reduction import Reduction, Stack

_MOST_ENUMERATED = 16
# A sample of this many variables shows whether it is worth looking at all the others.
_N_SAMPLED = 128
_UNSEEN, _LARGE = -1, -2


def solve_components(
    graph: Couplings, fewest: int, most_evaluations: int
) -> tuple[Reduction, int] | None:
    """Enumerate the smallest components within a budget, and return their number too.

    Return None if they have fewer than ``fewest`` variables in all.
    """
    n = graph.n_variables
    # A node of a small component has few edges, even with one to the ghost spin.
    if np.count_nonzero(np.diff(graph.indptr[:-1]) <= _MOST_ENUMERATED) < fewest:
        return None
    for step in sorted({min(n // _N_SAMPLED + 1, fewest), 1}, reverse=True):
        labels = np.full(n, _UNSEEN, np.int32)
        _label(graph, step, labels, np.empty(_MOST_ENUMERATED, np.int64))
        # A sample that shows half as many as are needed may well have been unlucky.
        if 2 * step * np.count_nonzero(labels[::step] >= 0) < fewest:
            return None
    sizes = np.bincount(labels[labels >= 0])
    small = np.flatnonzero(sizes)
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


@Kernel
def _label(
    graph: Couplings, step: int, labels: NDArray[np.int32], queue: NDArray[np.int64]
) -> None:
    """Label the component of every variable whose index is a multiple of ``step``.

    ``labels`` (n_variables,) is `_UNSEEN` on entry. A small component is labelled with one of its
    variables. The breadth-first search of any other stops early, and labels what it saw `_LARGE`.
    The ghost spin joins nothing.
    """
    for root in range(0, labels.size, step):
        if labels[root] != _UNSEEN:
            continue
        queue[0], labels[root], size, n_done, is_small = root, root, 1, 0, True
        while is_small and n_done < size:
            node, n_done = queue[n_done], n_done + 1
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                other = graph.neighbours[edge]
                if other == labels.size or labels[other] == root:
                    continue
                if labels[other] == _LARGE or size == queue.size:
                    is_small = False
                    break
                queue[size], labels[other], size = other, root, size + 1
        if not is_small:
            for node in queue[:size]:
                labels[node] = _LARGE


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
        # The fields are still 0, and give that in the type of the weights.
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
