"""Greedy graph colouring, in largest-first order.

Nodes of one colour share no edge, so a GPU can update them all at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.engines.couplings.base import in_rising_order, is_scattered
from hysysopt.forms.couplings import Couplings


class Colouring(NamedTuple):
    """The nodes grouped by colour. The ghost spin is left out, since it never flips."""

    nodes: NDArray[np.uint32]
    """Shape (n_variables,): sorted by colour, and within a colour by decreasing degree."""
    degrees: NDArray[np.uint32]
    """Shape (n_variables,): the degree of each entry of `nodes`."""
    bounds: NDArray[np.int64]
    """Shape (n_colours + 1,): colour c is ``nodes[bounds[c]:bounds[c + 1]]``."""


def colour(graph: Couplings) -> Colouring:
    """Colour greedily, the nodes of highest degree first."""
    degrees = np.diff(graph.indptr)[:-1]
    n = len(degrees)
    among_equals = _breadth_first(graph, degrees.argmax()) if is_scattered(graph) else np.arange(n)
    order = among_equals[in_rising_order(degrees.max() - degrees[among_equals])].astype(np.uint32)
    colours = np.full(n + 1, degrees.max() + 1, np.uint32)
    barred = np.full(degrees.max() + 2, n, np.uint32)
    _take_least_free(graph.indptr, graph.neighbours, order, colours, barred)
    nodes = order[in_rising_order(colours[order])]
    return Colouring(nodes, degrees[nodes], np.append(0, np.bincount(colours[:-1]).cumsum()))


def _breadth_first(graph: Couplings, root: np.intp) -> NDArray[np.intp]:
    """Return the nodes in an order in which consecutive ones often have neighbours close together.

    The nodes that cannot be reached from the root come last.
    """
    from scipy.sparse.csgraph import breadth_first_order

    n, n_entries = graph.n_variables, graph.indptr[-2]
    # The ghost spin may be next to every node, so the search must not go on from it.
    ones = np.broadcast_to(1.0, n_entries)
    one_way = Couplings(np.minimum(graph.indptr, n_entries), graph.neighbours[:n_entries], ones)
    reached = breadth_first_order(one_way.matrix(), root, return_predecessors=False)
    is_left = np.ones(n + 1, bool)
    is_left[reached] = False
    return np.append(reached[reached < n], np.flatnonzero(is_left[:n]))


@Kernel
def _take_least_free(
    indptr: NDArray[np.uint32],
    neighbours: NDArray[np.uint32],
    order: NDArray[np.uint32],
    colours: NDArray[np.uint32],
    barred: NDArray[np.uint32],
) -> None:
    """Give each node in turn the lowest colour that none of its neighbours has.

    Parameters
    ----------
    indptr, neighbours : uint32 arrays
        The graph in CSR form.
    order : uint32 array of shape (n_variables,)
        The nodes, in the order in which they are coloured.
    colours : uint32 array of shape (n_variables + 1,)
        Written. It must start as ``max_degree + 1``, which stands for no colour.
    barred : uint32 array of shape (max_degree + 2,)
        Scratch: the last node that found each colour on a neighbour. Must start as ``n_variables``.
    """
    for node in order:
        for edge in range(indptr[node], indptr[node + 1]):
            barred[colours[neighbours[edge]]] = node
        least = 0
        while barred[least] == node:
            least += 1
        colours[node] = least
