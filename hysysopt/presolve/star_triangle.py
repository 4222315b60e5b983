"""The star-triangle transformation, which eliminates a variable that has three edges.

At its best value, the variable costs what a triangle of edges among its three neighbours would. No
such rule exists for four edges, which would leave a term in all four neighbours.
"""

import numpy as np
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import Edges
from hysysopt.presolve.reduction import Reduction, Stack

# Integer weights are doubled only while their sum stays below this, and far from overflow.
_LARGEST_TOTAL = 2.0**59


def eliminate_stars(graph: Couplings, fewest: int) -> Reduction | None:
    """Eliminate variables with three edges, or return None if fewer than ``fewest`` have."""
    n, is_star = graph.n_variables, np.diff(graph.indptr[:-1]) == 3
    if np.count_nonzero(is_star) < fewest:
        return None
    centres = _independent(graph, np.flatnonzero(is_star))
    entries = graph.indptr[centres, None] + np.arange(3)
    ends, weights = graph.neighbours[entries], graph.weights[entries]
    # The least cost of each star if its three ends agree, and if end k differs from the other two.
    total = weights.sum(axis=1, keepdims=True)
    agreeing = np.minimum(total, 0)
    differing = np.minimum(weights, total - weights) - agreeing
    # Column k is twice the weight of the triangle's edge that lies opposite end k.
    doubled = differing.sum(axis=1, keepdims=True) - 2 * differing
    if weights.dtype.kind == "f":
        sides, scale = doubled / 2, 1
    elif not (doubled & 1).any():
        sides, scale = doubled >> 1, 1
    elif np.abs(graph.weights).sum(dtype=float) < _LARGEST_TOTAL:
        sides, scale = doubled, 2
    else:
        return None
    triangles = Edges(ends[:, [1, 0, 0]].ravel(), ends[:, [2, 2, 1]].ravel(), sides.ravel())
    kept, edges = np.delete(np.arange(n), centres), Edges.of(graph)
    smaller = edges._replace(weights=scale * edges.weights).joined(triangles).graph_on(kept, n)

    def complete(x: Stack) -> None:
        x[:, centres] = np.where(x[:, ends], -weights, weights).sum(axis=2) < 0

    return Reduction(smaller, kept, n, complete, agreeing.sum().item(), scale)


def _independent(graph: Couplings, centres: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return a maximal set of these centres in which no two are neighbours (Luby, 1986)."""
    priorities, chosen = np.zeros(graph.n_variables + 1, np.int64), []
    priorities[centres] = 1 + np.random.default_rng(0).permutation(len(centres))
    while len(centres):
        ends = graph.neighbours[graph.indptr[centres, None] + np.arange(3)]
        wins = priorities[centres] > priorities[ends].max(axis=1)
        chosen.append(centres[wins])
        priorities[centres[wins]] = priorities[ends[wins]] = 0
        centres = centres[priorities[centres] > 0]
    return np.concatenate(chosen)
