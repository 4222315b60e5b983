"""A sparse graph as the GPU's warps read it.

A *task* is what a warp does at once: 32 nodes of one colour, or fewer of high degree, each shared
by a *team* of 2 to 32 lanes. Its entries lie so that the warp reads them in one sweep of memory.
An *entry* is a neighbour times 2, plus 1 for a negative weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.gpu import WARP
from hysysopt.hysys.mesh.colouring import Colouring, colour
from hysysopt.problems.couplings import Couplings

# A team is as large as keeps each lane within this. Smaller shares lose more in adding up.
_ENTRIES_PER_LANE = 24


class Tasks(NamedTuple):
    """The tasks of colour c are ``bounds[c]`` to ``bounds[c + 1] - 1``."""

    bounds: NDArray[np.uint32]
    headers: NDArray[np.uint32]
    """Four numbers each: its first and its end in `entries`, its team size, its top degree."""
    entries: NDArray[Any]
    """Fours, a row of 32 at a time. A task's first row has (node, degree, is_leader, 0)."""


def tasks_of(graph: Couplings, *, weighted: bool) -> tuple[Tasks, NDArray[np.float32]]:
    """Return the tasks and, if ``weighted``, a weight for each entry."""
    colouring = colour(graph)
    headers, spans = np.empty((graph.n_variables, 4), np.uint32), np.empty_like(colouring.nodes)
    bounds = np.zeros(len(colouring.bounds), np.uint32)
    _cut(colouring, headers, spans, bounds)
    headers = headers[: bounds[-1]]
    # Narrow entries keep twice as much of the graph in the cache.
    dtype = np.uint16 if max(2 * graph.n_variables, headers[:, 3].max()) < 1 << 16 else np.uint32
    entries = np.empty(4 * int(headers[-1, 1]), dtype)
    weights = np.zeros(len(entries) * weighted, np.float32)
    _write_entries(graph, colouring.nodes, headers, spans, entries, weights)
    return Tasks(bounds, headers.ravel(), entries), weights


@Kernel
def _cut(colouring: Colouring, headers: Any, spans: Any, bounds: Any) -> None:
    """Write each task's header and its number of nodes, and the bounds of the colours."""
    task = end = first = np.int64(0)
    for c in range(1, bounds.size):
        while first < colouring.bounds[c]:
            degree, team = np.int64(colouring.degrees[first]), 1
            while team < WARP and team * _ENTRIES_PER_LANE < degree:
                team *= 2
            start, end = end, end + WARP * (1 - (-degree // (4 * team)))
            header = headers[task]
            header[0], header[1], header[2], header[3] = start, end, team, degree
            spans[task] = min(WARP // team, colouring.bounds[c] - first)
            first += spans[task]
            task += 1
        bounds[c] = task


@Kernel
def _write_entries(
    graph: Couplings, nodes: Any, headers: Any, spans: Any, entries: Any, weights: Any
) -> None:
    n_placed = 0
    for task in range(len(headers)):
        start, end, team = np.int64(headers[task, 0]), headers[task, 1], headers[task, 2]
        k, member = 0, 0
        for head in range(start, start + WARP):
            # Lanes that are left over repeat the last node, but lead no team.
            node = nodes[n_placed + min(k, spans[task] - 1)]
            edge, last = np.int64(graph.starts[node]), np.int64(graph.starts[node + 1])
            entries[4 * head], entries[4 * head + 1], entries[4 * head + 3] = node, last - edge, 0
            entries[4 * head + 2] = member == 0 and k < spans[task]
            edge += member
            for row in range(head + WARP, end, WARP):
                for at in range(4 * row, 4 * row + 4):
                    entries[at] = 2 * node
                    if edge < last:
                        entries[at] = 2 * graph.neighbours[edge] + (graph.weights[edge] < 0)
                        if weights.size:
                            weights[at] = graph.weights[edge]
                    edge += team
            k, member = (k, member + 1) if member + 1 < team else (k + 1, 0)
        n_placed += spans[task]
