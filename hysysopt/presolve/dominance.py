"""The rule of dominating edges (Lange, Andres and Swoboda, 2019).

An edge *dominates* a variable if its absolute weight is at least that of the variable's other edges
together. Some optimum then satisfies the edge, so the variable can be merged into the other end. If
that is the ghost spin, the variable is fixed. Every variable with at most two edges is dominated.
"""

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import Edges, NodeWeights
from hysysopt.presolve.reduction import Reduction, Stack


def merge_dominated(graph: Couplings, nodes: NodeWeights, fewest: int) -> Reduction | None:
    """Merge all dominated variables at once, or return None if there are fewer than ``fewest``."""
    if nodes.is_spin_glass and np.count_nonzero(nodes.degrees <= 2) < fewest:
        return None
    n, fields = graph.n_variables, abs(nodes.fields)
    is_fixed = fields >= nodes.totals
    is_tied = ~is_fixed & (nodes.largest - fields >= nodes.totals - nodes.largest)
    if np.count_nonzero(is_fixed | is_tied) < fewest:
        return None
    roots, inverted = _parents(graph, nodes, is_fixed, is_tied)
    # Pointer doubling makes each variable point at the root of its tree.
    while not np.array_equal(roots[roots], roots):
        roots, inverted = roots[roots], inverted ^ inverted[roots]
    kept, edges = np.flatnonzero(roots[:n] == np.arange(n)), Edges.of(graph)
    merged = Edges(roots[edges.heads], roots[edges.tails], edges.switched(inverted).weights)

    def complete(x: Stack) -> None:
        x[:] = x[:, roots] ^ inverted

    smaller = merged.where(merged.heads != merged.tails).graph_on(kept, n)
    return Reduction(smaller, kept, n, complete, edges.cost(inverted))


def _parents(
    graph: Couplings, nodes: NodeWeights, is_fixed: NDArray[np.bool_], is_tied: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """Return the node that each node is merged into, and whether the two must differ.

    The parents form a forest, in which a root is its own parent. All its edges can be satisfied at
    no cost: going from the roots outwards, flipping a variable to suit its parent never hurts.
    """
    n, owners = graph.n_variables, graph.owners()
    parents, differs = np.arange(n + 1), np.zeros(n + 1, np.uint8)
    parents[:n][is_fixed], differs[:n][is_fixed] = n, nodes.fields[is_fixed] < 0
    strengths = np.append(np.where(is_tied, nodes.largest, 0), 0)
    entries = np.flatnonzero(np.abs(graph.weights) == strengths[owners])
    children, others = owners[entries], graph.neighbours[entries]
    # Only edges of equal weight could form a cycle, so those must lead to a lower index.
    entries = entries[(strengths[others] != strengths[children]) | (others < children)]
    entries = entries[np.unique(owners[entries], return_index=True)[1]]
    parents[owners[entries]] = graph.neighbours[entries]
    differs[owners[entries]] = graph.weights[entries] < 0
    return parents, differs
