"""An independent set as one choice in each clique of a partition of its nodes.

No independent set has more nodes than there are cliques. If the best one has about as many, the
problem is really one of variables with k values, such as a timetable or a graph of Model RB. A
search that always keeps one node of each clique is then far faster than one that flips bits.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.programs.program import Integers
from hysysopt.presolve.conflicts import Conflicts

_MOST_NODES, _SMALLEST_MEAN_SIZE = 4096, 4
# The search has three stages of this many passes. After each, it goes on only if the size of a
# greedy independent set is at least that stage's share of the number of cliques.
_LEAST_SHARES, _PASSES = (0.35, 0.55, 0.7), 32


def tight_cover(conflicts: Conflicts) -> list[NDArray[np.intp]] | None:
    """Return cliques that have each node once, if they are few and all gains are equal.

    This is iterated greedy colouring of the complement (Culberson, 1992). If the nodes come clique
    by clique, first fit never needs more cliques than before, and often fewer.
    """
    n, gains = len(conflicts.gains), conflicts.gains
    is_dense = conflicts.graph.nnz >= (_SMALLEST_MEAN_SIZE - 1) * n
    if n > _MOST_NODES or not is_dense or np.ptp(gains) or gains[0] <= 0:
        return None
    adjacency, rng = conflicts.graph.toarray(), np.random.default_rng(0)
    cliques, fits, size = np.arange(n), np.empty_like(adjacency), _greedy_size(adjacency)
    for share in _LEAST_SHARES:
        for _ in range(_PASSES):
            sizes = np.bincount(cliques)
            keys = rng.random(len(sizes)) - sizes * rng.integers(2)
            count = _first_fit(adjacency, np.argsort(keys[cliques]), fits, cliques)
        if size < share * count:
            return None
    groups = np.split(np.argsort(cliques, kind="stable"), np.bincount(cliques).cumsum()[:-1])
    return groups if n >= _SMALLEST_MEAN_SIZE * count else None


@Kernel
def _first_fit(
    adjacency: NDArray[np.bool_], order: Integers, fits: NDArray[np.bool_], cliques: Integers
) -> int:
    """Put each node into the first clique that it fits, and return the number of cliques.

    ``cliques`` (n,) is written. Row c of ``fits`` (n, n) is scratch for the nodes that fit c.
    """
    count = 0
    for node in order:
        own = 0
        while own < count and not fits[own, node]:
            own += 1
        is_new, row, neighbours = own == count, fits[own], adjacency[node]
        for other in range(order.size):
            row[uint64(other)] = neighbours[uint64(other)] & (row[uint64(other)] | is_new)
        cliques[node], count = own, count + is_new
    return count


def _greedy_size(adjacency: NDArray[np.bool_]) -> int:
    """Return the size of the independent set that always takes a node of the least degree."""
    degrees, is_left, size = adjacency.sum(axis=1), np.ones(len(adjacency), bool), 0
    while (left := np.flatnonzero(is_left)).size:
        node = left[degrees[left].argmin()]
        gone = np.append(node, left[adjacency[node, left]])
        is_left[gone], degrees, size = False, degrees - adjacency[gone].sum(axis=0), size + 1
    return size
