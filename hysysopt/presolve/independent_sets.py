"""The reductions of a maximum weight independent set (Lamm, Schulz, Strash and others, 2019).

- A node without a positive gain is left out.
- A node that gains as much as all its neighbours together is chosen.
- A node with one neighbour is chosen unless that one is, whose gain falls by as much.
- A node is left out if a neighbour *dominates* it: one that gains as much and has no other
  neighbours than it has.
- A node that gains at least as much as either of its two neighbours is *folded*, if those are not
  joined. An optimum has either it or both of them, so the three become one node.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline, signed
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Csr, list_of
from hysysopt.forms.programs.program import Integers
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.reduction import Reduction, Stack

# Nodes of degree above 2 are looked at only until half of the entries have been read, and this many
# more: at first, and for each node that was removed.
_SPARE_READINGS, _READINGS_PER_REMOVAL = 1 << 22, 256
# A round ends with folds, after which the graph is built anew. That is repeated while it removes
# this share of the nodes, or while the graph has at most this many entries.
_FAIR_SHARE, _SMALL, _MOST_ROUNDS = 1 / 32, 1 << 15, 64
_ONE, _ZERO = -1, -2


class _State(NamedTuple):
    """What a round has done. The arrays are (n_nodes,)."""

    gains: NDArray[Any]
    degrees: Integers
    """The neighbours that are left, or -1 for a node that was removed."""
    queue: Integers
    is_queued: NDArray[np.bool_]
    removed: Integers
    """The nodes in the order of their removal."""
    sources: Integers
    """For a removed node: `_ONE`, `_ZERO`, or 2 j if it equals node j, or 2 j + 1 if it differs."""
    counts: Integers
    """(2,): the lengths of ``removed`` and of ``queue``."""


def reduce_independent_set(original: Couplings, conflicts: Conflicts) -> tuple[Reduction, int]:
    """Return what is left, with the least penalties, and the number of nodes that were fixed."""
    n, (graph, gains, active) = original.n_variables, conflicts
    kept, steps, n_fixed = np.arange(n), [], 0
    for _ in range(_MOST_ROUNDS):
        graph, gains, is_left, removed, sources = _round(graph, gains)
        follow_another = sources >= 0
        sources[follow_another] = 2 * kept[sources[follow_another] >> 1] + (
            sources[follow_another] & 1
        )
        steps.append((kept[removed], sources))
        kept, n_fixed = kept[is_left], n_fixed + int(np.sum(~follow_another))
        has_folded = (follow_another & (sources % 2 == 0)).any()
        if not (has_folded and len(kept)):
            break
        if len(removed) < _FAIR_SHARE * len(is_left) and graph.nnz > _SMALL:
            break
    left, (nodes, rules) = Conflicts(graph, gains), map(np.concatenate, zip(*steps, strict=True))

    def complete(x: Stack) -> None:
        x[:, kept] = left.repaired(x[:, kept] ^ (1 - active))
        _undo(nodes, rules, x)
        x[:, :n] ^= 1 - active

    smaller, none = left.couplings(), np.full((1, n + 1), 1 - active, np.uint8)
    none[:, n] = 0
    # Inverting all the bits of a graph only changes the sign of its fields.
    if not active:
        smaller.weights[smaller.neighbours == len(kept)] *= -1
        smaller.weights[smaller.indptr[-2] :] *= -1
    # The two costs differ by the same constant on every independent set, so the empty one gives it.
    constant = -_cost(smaller, none[0, np.append(kept, n)])
    complete(none)
    return Reduction(smaller, kept, n, complete, constant + _cost(original, none[0])), n_fixed


def _cost(graph: Couplings, x: NDArray[np.uint8]) -> Any:
    return (x @ (graph.matrix() @ (1 - x))).item()


def _round(
    graph: sp.csr_array, gains: NDArray[Any]
) -> tuple[sp.csr_array, NDArray[Any], NDArray[np.bool_], Integers, Integers]:
    """Return the graph and the gains that are left, which nodes those are, and the removals."""
    n, degrees = len(gains), np.diff(graph.indptr).astype(np.int64)
    removed, sources = np.full((2, n), -1)
    queue, counts = np.argsort(-degrees, kind="stable"), np.array([0, n])
    state = _State(gains.copy(), degrees, queue, np.ones(n, bool), removed, sources, counts)
    _reduce(Csr.of(graph), state, graph.nnz // 2 + _SPARE_READINGS)
    removed, is_left = removed[: counts[0]], degrees >= 0
    if not len(removed):
        return graph, gains, is_left, removed, sources[removed]

    # A folded node's second neighbour equals the first, which takes over its edges.
    merged = np.flatnonzero(~is_left & (sources >= 0) & (sources % 2 == 0))
    index = is_left.cumsum(dtype=np.int32) - 1
    index[~is_left], edges = -1, graph[merged].tocoo()
    index[merged] = index[sources[merged] >> 1]
    heads, tails = index[merged[edges.row]], index[edges.col]
    smaller, ends = graph[is_left][:, is_left], (heads[tails >= 0], tails[tails >= 0])
    added = sp.csr_array((np.ones(len(ends[0]), bool), ends), smaller.shape)
    smaller += added + added.T
    return smaller, state.gains[is_left], is_left, removed, sources[removed]


@inline
def _record(state: _State, node: int, source: int) -> None:
    state.degrees[node], state.sources[node], state.removed[state.counts[0]] = -1, source, node
    state.counts[0] += 1


@inline
def _remove(graph: Csr, state: _State, node: int, source: int) -> None:
    """Remove a node, and queue its neighbours to be looked at again."""
    _record(state, node, source)
    for other in graph.indices[list_of(graph, node)]:
        if state.degrees[other] >= 0:
            state.degrees[other] -= 1
            if not state.is_queued[other]:
                state.is_queued[other], state.queue[state.counts[1]] = True, other
                state.counts[1] += 1


@Kernel
def _reduce(graph: Csr, state: _State, n_readings: int) -> None:
    """Remove nodes until no rule applies, and then fold as many as do not overlap."""
    gains, degrees = state.gains, state.degrees
    while state.counts[1]:
        state.counts[1] -= 1
        node = state.queue[state.counts[1]]
        state.is_queued[node], total, last = False, 0, 0
        is_spent = n_readings + _READINGS_PER_REMOVAL * state.counts[0] < 0
        if degrees[node] < 0 or (degrees[node] > 2 and is_spent and gains[node] > 0):
            continue
        for other in graph.indices[list_of(graph, node)]:
            if degrees[other] >= 0:
                total, last = total + max(gains[other], 0), signed(other)
        n_readings -= graph.indices[list_of(graph, node)].size
        if gains[node] <= 0:
            _remove(graph, state, node, _ZERO)
        elif gains[node] >= total:
            _record(state, node, _ONE)
            for other in graph.indices[list_of(graph, node)]:
                if degrees[other] >= 0:
                    _remove(graph, state, signed(other), _ZERO)
        elif degrees[node] == 1:
            gains[last] -= gains[node]
            _remove(graph, state, node, 2 * last + 1)
        else:
            n_readings -= _remove_dominated(graph, state, node)
    _fold(graph, state)


@inline
def _remove_dominated(graph: Csr, state: _State, node: int) -> int:
    """Remove a neighbour that a node dominates, if there is one. Return the entries read."""
    degrees, n_read, own = state.degrees, 0, graph.indices[list_of(graph, node)]
    for other in own:
        if degrees[other] >= degrees[node] and state.gains[other] <= state.gains[node]:
            theirs, is_dominated = graph.indices[list_of(graph, other)], True
            for third in own:
                n_read += 1
                if third != other and degrees[third] >= 0 and not _has(theirs, third):
                    is_dominated = False
                    break
            if is_dominated:
                _remove(graph, state, signed(other), _ZERO)
                break
    return n_read


@inline
def _has(nodes: NDArray[np.uint32], node: Any) -> bool:
    """Return whether a sorted array has a node, by bisection."""
    low, high = 0, nodes.size
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if nodes[middle] < node else (low, middle)
    return low < nodes.size and nodes[low] == node


@inline
def _fold(graph: Csr, state: _State) -> None:
    """Fold nodes of degree 2. ``is_queued``, which is all False, marks the nodes that took part."""
    gains, degrees, is_taken = state.gains, state.degrees, state.is_queued
    for node in range(degrees.size):
        if degrees[node] == 2 and not is_taken[node]:
            first = second = -1
            for other in graph.indices[list_of(graph, node)]:
                # A neighbour that an earlier fold has removed still counts in this node's degree.
                if degrees[other] >= 0 or is_taken[other]:
                    first, second = signed(other), first
            if (
                is_taken[first]
                or is_taken[second]
                or _has(graph.indices[list_of(graph, first)], second)
            ):
                continue
            if max(gains[first], gains[second]) <= gains[node] < gains[first] + gains[second]:
                is_taken[node] = is_taken[first] = is_taken[second] = True
                gains[first] += gains[second] - gains[node]
                _record(state, node, 2 * first + 1)
                _record(state, second, 2 * first)


@Kernel
def _undo(nodes: Integers, sources: Integers, stack: Stack) -> None:
    """Set the removed nodes of each solution, the last first."""
    for x in stack:
        for k in range(nodes.size - 1, -1, -1):
            source = sources[k]
            x[nodes[k]] = source == _ONE if source < 0 else x[source >> 1] ^ (source & 1)
