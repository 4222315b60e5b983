"""Greedy orders and colourings of a graph without loops, in about linear time.

Both pick the next node with a *tournament tree*: an array of 2 n keys, in which ``tree[n + i]`` is
that of node i, and each earlier entry j is the larger of entries 2 j and 2 j + 1. A key has the
node in its low bits, and is -1 once the node has been picked.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline, signed
from hysysopt.forms.moves import Csr, list_of
from hysysopt.forms.programs.program import Integers

_NODE_BITS, _DEGREE_BITS = 27, 20


class Cores(NamedTuple):
    """The order in which nodes go if one of the least degree is removed again and again.

    The *k-core* is what is left when that degree first reaches k (Matula and Beck, 1983).
    """

    order: Integers
    numbers: Integers
    """(n_nodes,): the largest k for which each node is in the k-core."""

    @property
    def degeneracy(self) -> int:
        """No node has more neighbours than this after it in the order."""
        return int(self.numbers[self.order[-1]])


def cores_of(graph: Csr) -> Cores:
    """Return the core decomposition."""
    degrees = np.diff(graph.indptr).astype(np.int64)
    cores = Cores(np.empty_like(degrees), np.empty_like(degrees))
    _peel(graph, _leaves(len(degrees) - degrees), cores)
    return cores


def dsatur(graph: Csr, k: int) -> Integers | None:
    """Return the colouring of DSATUR (Brelaz, 1979), or None if it needs more than k colours."""
    degrees = np.minimum(np.diff(graph.indptr).astype(np.int64), (1 << _DEGREE_BITS) - 1)
    colours, seen = np.empty_like(degrees), np.zeros((len(degrees), k // 64 + 1), uint64)
    return colours if _dsatur(graph, _leaves(degrees), int(k), seen, colours) else None


def extended(graph: Csr, colours: Integers, order: Integers, k: int) -> Integers:
    """Return ``colours`` with each -1 replaced, in this order, by the least used among neighbours.

    The new colours are below k, as the given ones must be.
    """
    result = np.array(colours, np.int64)
    _extend(graph, np.ascontiguousarray(order), result, np.zeros(k, np.int64))
    return result


def _leaves(priorities: Integers) -> Integers:
    keys = priorities << _NODE_BITS | np.arange(len(priorities))
    return np.append(np.empty_like(keys), keys)


@inline
def _fill(tree: Integers) -> None:
    for j in range(tree.size // 2 - 1, 0, -1):
        tree[j] = max(tree[2 * j], tree[2 * j + 1])


@inline
def _pop(tree: Integers) -> tuple[int, int]:
    """Remove the node of the highest priority, and return it and its priority."""
    priority, node = tree[1] >> _NODE_BITS, tree[1] & (1 << _NODE_BITS) - 1
    j = tree.size // 2 + node
    tree[j] = -1
    while j > 1:
        j >>= 1
        tree[j] = max(tree[2 * j], tree[2 * j + 1])
    return node, priority


@inline
def _promote(tree: Integers, node: int, amount: int) -> None:
    """Add to the priority of a node, unless it has been removed."""
    j = tree.size // 2 + signed(node)
    key = tree[j] + (amount << _NODE_BITS) if tree[j] >= 0 else -1
    while j and tree[j] < key:
        tree[j], j = key, j >> 1


@Kernel
def _peel(graph: Csr, tree: Integers, cores: Cores) -> None:
    """Write ``cores``. A node's priority is the number of nodes less its degree."""
    n, number = cores.order.size, 0
    _fill(tree)
    for place in range(n):
        node, priority = _pop(tree)
        number = max(number, n - priority)
        cores.order[place], cores.numbers[node] = node, number
        for entry in range(graph.indptr[node], graph.indptr[node + 1]):
            _promote(tree, graph.indices[entry], 1)


@Kernel
def _dsatur(graph: Csr, tree: Integers, k: int, seen: NDArray[uint64], colours: Integers) -> bool:
    """Write ``colours``, and return whether k were enough.

    ``seen`` (n_nodes, k // 64 + 1) is 0 on entry, and gets a bit for each colour beside a node.
    """
    _fill(tree)
    for _ in range(colours.size):
        node, word = _pop(tree)[0], 0
        while not ~seen[node, word]:
            word += 1
        place = trailing_zeros(~seen[node, word])
        colours[node], mask = 64 * word + signed(place), uint64(1) << place
        if colours[node] >= k:
            return False
        for entry in range(graph.indptr[node], graph.indptr[node + 1]):
            other = graph.indices[entry]
            if not seen[other, word] & mask:
                seen[other, word] |= mask
                _promote(tree, other, 1 << _DEGREE_BITS)
    return True


@Kernel
def _extend(graph: Csr, order: Integers, colours: Integers, counts: Integers) -> None:
    """See `extended`. ``counts`` (k,) is scratch space, and 0 on entry."""
    for node in order:
        if colours[node] < 0:
            neighbours, best = graph.indices[list_of(graph, node)], 0
            for other in neighbours:
                counts[max(colours[other], 0)] += colours[other] >= 0
            for colour in range(1, counts.size):
                if not counts[best]:
                    break
                best = colour if counts[colour] < counts[best] else best
            colours[node] = best
            for other in neighbours:
                counts[max(colours[other], 0)] = 0
