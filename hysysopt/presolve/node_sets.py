"""An independent set, a clique or a vertex cover as a QUBO with penalties."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.exact import MOST_ENUMERATED
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

# The complement is built if it has at most this many entries, or this many for each of the graph's.
_FEW_ENTRIES, _MOST_GROWTH = 1 << 24, 4
_BLOCK_ENTRIES = 1 << 22
_LARGEST_TOTAL = 2.0**61


def complement(graph: sp.csr_array) -> sp.csr_array:
    """Return the complement of a graph without loops, built a few rows at a time."""
    n, blocks = graph.shape[0], []
    for first in range(0, n, size := _BLOCK_ENTRIES // n + 1):
        block = ~graph[first : first + size].toarray()
        np.fill_diagonal(block[:, first:], False)
        blocks.append(sp.csr_array(block))
    return sp.vstack(blocks, "csr")


def has_few_conflicts(problem: NodeSet, nodes: NDArray[np.intp]) -> bool:
    """Return whether the conflicts among some nodes can be listed."""
    if problem._edges_are_conflicts or len(nodes) ** 2 <= _FEW_ENTRIES:
        return True
    n_entries = problem._adjacency[nodes][:, nodes].nnz
    return len(nodes) ** 2 - n_entries <= _MOST_GROWTH * n_entries


def as_qubo(problem: NodeSet, nodes: NDArray[np.intp], *, keeps_all: bool) -> Reformulation:
    """Return the problem in which only these nodes may be active. The QUBO's 1 is active.

    With ``keeps_all``, the penalties are so large that leaving a node out beats a conflict.
    """
    n, graph, inactive = problem.n_variables, problem._adjacency, 1 - problem._active
    graph = graph[nodes][:, nodes] if len(nodes) < n else graph
    graph = graph if problem._edges_are_conflicts else complement(graph)
    gains, is_barred = problem._weights[nodes], problem._is_barred[nodes]
    rows, columns = sp.triu(graph).coords
    # A small QUBO may be enumerated for its `n_best`, so there every feasible set must come first.
    is_small, total = len(nodes) <= MOST_ENUMERATED, 2 * abs(gains).sum() or 1
    gains = np.where(is_barred, -total if is_small else -abs(gains).max(), gains)
    penalties = np.maximum(
        (2 + keeps_all) * np.minimum(gains[rows], gains[columns]), total * is_small
    )
    own = np.arange(len(nodes), dtype=rows.dtype)
    weights = np.append(-gains, penalties)
    if np.abs(weights, dtype=float).sum() > _LARGEST_TOTAL:
        weights = weights.astype(float)
    qubo = QUBO(Terms(range(len(nodes)), np.append(own, rows), np.append(own, columns), weights))
    conflicts = Conflicts(graph, gains)

    def postsolve(y: NDArray[Any]) -> NDArray[Any]:
        x = np.zeros((len(y), n), np.uint8)
        x[:, nodes] = conflicts.repaired(y & ~is_barred)
        return x ^ inactive

    at_zero, scale = inactive * problem._weights.sum().item(), 1 if inactive else -1
    return Reformulation(qubo, lambda x: x[:, nodes] ^ inactive, postsolve, at_zero, scale)
