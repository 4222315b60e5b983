"""Finds one-hot groups and counts as cliques of heavy edges, also where they cross each other.

The *penalty* of an edge is half of what its ends pay if both oppose their fields. Each group is
grown from one variable, and then subtracted, which leaves the groups that cross it.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy import int64, uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.rng import draw
from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.penalties.squares import Blocks, Squares

# A clique grows while each new member's lightest edge is at least this share of the last one's. It
# is below a half, because a pair that two groups have in common weighs twice as much as the rest.
_STEP = 0.45
# A group's edges must be this share of its first variable's total, and of its largest, weight.
_SHARE_OF_TOTAL, _SHARE_OF_LARGEST = 1 / 8, 1 / 4
# The search ends after this many variables in a row, heaviest first, were in no group, or after it
# has read each edge this many times.
_PATIENCE, _MOST_READS = 16, 32
# Penalties that differ by this share of their size count as equal.
_TOLERANCE = 1e-6
# A clique is kept only if most of its members have few equally heavy edges outside it. Otherwise it
# is part of a graph of mutual exclusions, and need not have any member that is 1. "Few" is this
# share of the edges within it, and "equally heavy" is at least this share of their weight.
_MOST_LEFT, _ABOUT = 1 / 3, 0.9
# The share of the local minima that must have a group's count.
_LEAST_AGREEMENT = 0.6
# Where variables are in more than _MANY_GROUPS on average, they must be rewarded as if by at least
# _LEAST_REWARD of them.
_MANY_GROUPS, _LEAST_REWARD = 2.25, 1.5
_MEMBER = -1


class _Penalties(NamedTuple):
    """What `_penalty` reads."""

    graph: Couplings
    signs: NDArray[int64]
    """(n_variables + 1,): -1 where the field favours bit 1, 0 for the ghost spin, and else 1."""
    level: float
    """Unless this is 0, only an edge whose penalty is once or twice as large counts."""
    subtracted: NDArray[Any]
    """(n_entries,): the weight of the groups so far that contain each edge. `_peel` writes it."""


class _Workspace(NamedTuple):
    """The arrays of `_peel`, which writes them all. They are 0 on entry."""

    lightest: NDArray[Any]
    """(n_variables + 1,): a candidate's lightest edge to the members of the growing clique.

    The last entry stays 0, and gives that in the type of the weights.
    """
    n_joined: NDArray[int64]
    """(n_variables + 1,): to how many of those members a node is joined, or `_MEMBER`."""
    heavy_left: NDArray[Any]
    """(n_variables + 1,): the sum of the heavy penalties that a node's groups have left."""
    is_grouped: NDArray[np.bool_]
    indptr: NDArray[int64]
    members: NDArray[int64]
    weights: NDArray[Any]
    """These three get the cliques, as in the CSR matrix and the weights of `Blocks`."""


def find_cliques(graph: Couplings, nodes: NodeWeights) -> Blocks | None:
    """Return the cliques that stand out from the other edges, or None if there are none.

    Where the objective has no terms within a group, all its edges are equal, and it stands out even
    among heavier ones. So one attempt looks only at the commonest penalty, and one at all edges.
    """
    signs = np.append(np.where(nodes.fields < 0, -1, 1), 0)
    order = np.argsort(-nodes.largest, kind="stable")
    heaviest = order[:_PATIENCE]
    # A group adds a field of about the size of its edges, unless its count is near half of it.
    if 2 * abs(nodes.fields[heaviest]).sum() < _SHARE_OF_TOTAL * nodes.totals[heaviest].sum():
        return None
    rows = graph.matrix()[heaviest].tocoo()
    sample = -rows.data * signs[order[rows.row]] * signs[rows.col]
    levels, counts = np.unique(sample[sample > 0].astype(np.float32), return_counts=True)
    if not len(levels):
        return None
    found = (
        _cliques(
            _Penalties(graph, signs, level, np.zeros(len(graph.weights), sample.dtype)),
            nodes,
            order,
        )
        for level in (float(levels[np.argmax(levels * counts)]), 0.0)
    )
    return max(filter(None, found), key=_total_weight, default=None)


def as_counts(cliques: Blocks, minima: NDArray[int64]) -> Squares | None:
    """Return the cliques in which these local minima mostly agree on the count."""
    matrix, weights = cliques
    least = matrix.minimum(0).sum(axis=1)
    counts = matrix @ minima.T - least[:, None]
    wanted = np.clip(np.median(counts, axis=1), 1, np.diff(matrix.indptr) - 1).astype(int64)
    # Groups of equal weight stem from one line of the model, and are judged together. A weak
    # penalty leaves a few of them empty in most descents.
    kinds = np.unique(weights.astype(np.float32), return_inverse=True)[1]
    agreement = np.bincount(kinds, (counts == wanted[:, None]).mean(axis=1)) / np.bincount(kinds)
    holds = agreement[kinds] >= _LEAST_AGREEMENT
    return Squares(matrix, wanted + least, weights).where(holds) if holds.any() else None


def _total_weight(cliques: Blocks) -> float:
    sizes = np.diff(cliques.matrix.indptr).astype(float)
    return float(sizes * (sizes - 1) / 2 @ cliques.weights)


def _cliques(penalties: _Penalties, nodes: NodeWeights, order: NDArray[np.intp]) -> Blocks | None:
    # A variable can be in only so many groups, since each takes a share of its total weight.
    n, dtype = len(order), penalties.subtracted.dtype
    most = int(n / _SHARE_OF_TOTAL)
    found = _Workspace(
        lightest=np.zeros(n + 1, dtype),
        n_joined=np.zeros(n + 1, int64),
        heavy_left=np.zeros(n + 1, dtype),
        is_grouped=np.zeros(n + 1, bool),
        indptr=np.zeros(most + 1, int64),
        members=np.zeros(most + n, int64),
        weights=np.zeros(most, dtype),
    )
    if not (count := _peel(penalties, order, nodes.totals, nodes.largest, found)):
        return None
    members, indptr = found.members[: found.indptr[count]], found.indptr[: count + 1]
    weights, sizes = found.weights[:count], np.diff(indptr)
    is_clear = found.heavy_left[members] < (_MOST_LEFT * (sizes - 1) * weights).repeat(sizes)
    stands_out = 2 * np.add.reduceat(is_clear, indptr[:-1], dtype=int64) > sizes
    matrix = sp.csr_array((penalties.signs[members], members, indptr), (count, n))
    cliques = Blocks(matrix[stands_out], weights[stands_out])
    return cliques if stands_out.any() and not _are_exclusions(cliques, nodes) else None


def _are_exclusions(cliques: Blocks, nodes: NodeWeights) -> bool:
    """Return whether cliques that cross many times only cover a graph of mutual exclusions.

    Each true group would reward its members with its weight, by which their edges then outweigh
    their fields. Exclusions reward nobody.
    """
    grouped = np.unique(cliques.matrix.indices)
    rewards = nodes.totals[grouped] - abs(nodes.fields[grouped])
    cross_often = cliques.matrix.nnz > _MANY_GROUPS * len(grouped)
    return bool(cross_often and np.median(rewards) < _LEAST_REWARD * np.median(cliques.weights))


@inline
def _penalty(penalties: _Penalties, node: int, entry: int) -> Any:
    """Return what is left of the penalty of one of a node's edges."""
    graph, signs, level, subtracted = penalties
    whole = -graph.weights[entry] * signs[node] * signs[graph.neighbours[entry]]
    counts = not level or min(abs(whole - level), abs(whole - 2 * level)) <= _TOLERANCE * level
    return whole * counts - subtracted[entry]


@inline
def _grow(
    penalties: _Penalties, least: float, members: NDArray[int64], work: _Workspace
) -> tuple[int, Any]:
    """Extend ``members[:1]`` to a clique, and return its size and its lightest edge.

    Each new member is the node whose lightest edge to the others is heaviest. A tie is broken
    differently for each first member, so that an edge that is heavy by chance misleads only some.
    """
    graph, size, weight, key = penalties.graph, 1, work.lightest[-1], uint32(members[0])
    while True:
        last, best, heaviest = members[size - 1], int64(0), work.lightest[-1]
        work.n_joined[last] = _MEMBER
        for entry in range(graph.indptr[last], graph.indptr[last + 1]):
            other = int64(graph.neighbours[entry])
            if work.n_joined[other] == size - 1 and other < work.lightest.size - 1:
                own = _penalty(penalties, last, entry)
                own = min(own, work.lightest[other]) if size > 1 else own
                work.lightest[other], work.n_joined[other] = own, size
                wins_a_tie = own == heaviest and draw(key, other) < draw(key, best)
                if own > heaviest or wins_a_tie:
                    best, heaviest = other, own
        if heaviest <= 0 or heaviest < max(least, _STEP * weight):
            return size, weight
        members[size], weight, size = best, heaviest, size + 1


@inline
def _mean_excess(
    penalties: _Penalties, members: NDArray[int64], lightest: Any, work: _Workspace
) -> float:
    """Return by how much a clique's edges outweigh its lightest, bar those of a second group."""
    graph, total, count = penalties.graph, 0.0, 0
    for member in members:
        for entry in range(graph.indptr[member], graph.indptr[member + 1]):
            if work.n_joined[graph.neighbours[entry]] == _MEMBER:
                excess = _penalty(penalties, member, entry) - lightest
                if excess < _ABOUT * lightest:
                    total, count = total + excess, count + 1
    return total / count


@inline
def _subtract(
    penalties: _Penalties, members: NDArray[int64], weight: Any, work: _Workspace
) -> None:
    """Take a group's weight off the edges among its members, which `_grow` has marked."""
    graph = penalties.graph
    for member in members:
        work.is_grouped[member], work.heavy_left[member] = True, 0
        for entry in range(graph.indptr[member], graph.indptr[member + 1]):
            if work.n_joined[graph.neighbours[entry]] == _MEMBER:
                penalties.subtracted[entry] += weight
            left = _penalty(penalties, member, entry)
            work.heavy_left[member] += left * (left >= _ABOUT * weight)


@Kernel
def _peel(
    penalties: _Penalties,
    order: NDArray[np.intp],
    totals: NDArray[Any],
    largest: NDArray[Any],
    work: _Workspace,
) -> int:
    """Grow cliques from each variable in ``order``, subtract them, and return their number.

    ``totals`` and ``largest`` are those of `NodeWeights`.
    """
    graph, count, n_failures = penalties.graph, 0, 0
    n_reads = int64(_MOST_READS * graph.weights.size)
    for node in order:
        first, end = int64(graph.indptr[node]), int64(graph.indptr[node + 1])
        least, is_group = _SHARE_OF_LARGEST * (penalties.level or largest[node]), True
        while is_group and n_reads > 0 and work.indptr[count] < work.weights.size:
            members = work.members[work.indptr[count] :]
            members[0] = node
            size, weight = _grow(penalties, least, members, work)
            is_group = size > 2 and (size - 1) * float(weight) >= _SHARE_OF_TOTAL * totals[node]
            if is_group:
                work.weights[count] = _mean_excess(penalties, members[:size], weight, work)
                work.weights[count] += weight
                _subtract(penalties, members[:size], work.weights[count], work)
                work.indptr[count + 1], count = work.indptr[count] + size, count + 1
            for member in members[:size]:
                n_reads -= int64(graph.indptr[member + 1] - graph.indptr[member])
            work.n_joined[node] = 0
            for entry in range(first, end):
                work.n_joined[graph.neighbours[entry]] = 0
        n_failures = 0 if work.is_grouped[node] else n_failures + 1
        if n_failures == _PATIENCE or n_reads <= 0:
            break
    return count
