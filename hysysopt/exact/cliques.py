"""Branch and bound for the heaviest cliques, which never builds the complement of the graph.

Every clique has a *root*: its first node in the order of the core decomposition. Its other nodes
are among the root's later neighbours, of which even a huge sparse graph has few. Those are searched
as bit sets, with a greedy colouring as the bound (Tomita and Seki, 2003; Rossi and others, 2015).

A *pass* gives each root a limited amount of work. The roots that need more stay *open* for the next
pass, so that a hard part of the graph does not keep the search from the rest.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline, signed
from hysysopt.forms.moves import Csr, list_of
from hysysopt.forms.programs.program import Integers
from hysysopt.problems.graphs.greedy import Cores

WORK_SECONDS = 2e-9
"""The time of a unit of work, which is the reading of an entry or of a word."""
_FIRST_ROOT_WORK, _GROWTH = 1 << 21, 8
_NODE_WORK = 8
_PROGRESS = np.dtype([(name, np.int64) for name in ("root", "depth", "work", "root_started")])


class _Tree(NamedTuple):
    """The search under one root, whose d later neighbours are numbered from 0.

    The first axis of the last five arrays is the depth: how many nodes have joined the root.
    """

    progress: NDArray[np.void]
    """(1,) of `_PROGRESS`. The depth is -1 between two roots."""
    is_open: NDArray[np.bool_]
    places: NDArray[np.int32]
    """(n_nodes,), like ``is_open``: scratch space for the neighbours' numbers, and else -1."""
    adjacency: NDArray[uint64]
    """(d + 2, n_words). The last two rows are scratch space."""
    candidates: NDArray[uint64]
    """(d + 1, n_words): the nodes that may still join."""
    branches: NDArray[np.int32]
    bounds: NDArray[Any]
    """(d + 1, d + 1), like ``branches``: the most that a candidate and the earlier can add."""
    n_branches: Integers
    totals: NDArray[Any]
    """(d + 1,), like ``n_branches``: the weight of the clique."""


class CliqueSearch:
    """Finds the ``n_best`` heaviest cliques, a slice of work at a time."""

    def __init__(self, graph: Csr, cores: Cores, weights: NDArray[Any], n_best: int) -> None:
        """``graph`` is symmetric and has no loops."""
        n, self._order, self._n_best = len(weights), cores.order, n_best
        places = np.empty(n, np.int32)
        places[cores.order] = np.arange(n)
        heads, tails = places.repeat(np.diff(graph.indptr)), places[graph.indices]
        ends = heads[heads < tails], tails[heads < tails]
        self._later = sp.csr_array((np.ones(len(ends[0]), bool), ends), (n, n))
        self._graph, self._weights = Csr.of(self._later), weights[cores.order]
        d, n_words = cores.degeneracy, cores.degeneracy // 64 + 1
        self._tree = _Tree(
            np.array([(n - 1, -1, 0, 0)], _PROGRESS),
            np.ones(n, bool),
            np.full(n, -1, np.int32),
            np.empty((d + 2, n_words), uint64),
            np.empty((d + 1, n_words), uint64),
            np.empty((d + 1, d + 1), np.int32),
            np.empty((d + 1, d + 1), weights.dtype),
            np.empty(d + 1, np.int64),
            np.empty(d + 1, weights.dtype),
        )
        self._root_work, self.n_passes = _FIRST_ROOT_WORK, 0
        self.best: dict[frozenset[int], Any] = {frozenset(): 0}
        """The best cliques so far, with their weights."""
        self._offer(self._greedy())

    @property
    def is_complete(self) -> bool:
        return bool(self.n_passes and not self._tree.is_open.any())

    def advance(self, work: int) -> int:
        """Do about this much work, or less if a pass ends. Return the work done."""
        progress, graph, tree = self._tree.progress[0], self._graph, self._tree
        started = int(progress["work"])
        while progress["work"] < started + work:
            least = min(self.best.values()) if len(self.best) == self._n_best else -math.inf
            if _search(graph, self._weights, tree, float(least), started + work, self._root_work):
                root, depths = progress["root"], np.arange(progress["depth"])
                own = tree.branches[depths, tree.n_branches[depths]]
                self._offer([root, *graph.indices[graph.indptr[root] + own].tolist()])
            elif progress["root"] < 0:
                progress["root"], self.n_passes = len(self._weights) - 1, self.n_passes + 1
                self._root_work = min(self._root_work * _GROWTH, 1 << 60)
                break
        return int(progress["work"]) - started

    def nodes_left(self) -> NDArray[np.intp]:
        """Return the nodes of all the cliques that have not been ruled out, in rising order."""
        is_open = self._tree.is_open
        return np.sort(self._order[is_open | (is_open @ self._later)])

    def _greedy(self) -> list[int]:
        """Return a clique of the innermost core, from its last nodes."""
        earlier, clique = self._later.T.tocsr(), []
        candidates = np.flatnonzero(self._weights > 0)
        while len(candidates):
            clique.append(node := int(candidates[-1]))
            neighbours = earlier.indices[earlier.indptr[node] : earlier.indptr[node + 1]]
            candidates = np.intersect1d(candidates, neighbours, assume_unique=True)
        return clique

    def _offer(self, places: list[int]) -> None:
        self.best.setdefault(frozenset(self._order[places].tolist()), self._weights[places].sum())
        if len(self.best) > self._n_best:
            del self.best[min(reversed(self.best), key=self.best.__getitem__)]


@Kernel
def _search(
    later: Csr, weights: NDArray[Any], tree: _Tree, least: float, pause_at: int, root_work: int
) -> bool:
    """Go on until a clique weighs more than ``least``, and return whether one does.

    Nodes are numbered in the order of the cores, and the roots are taken from the last. The search
    also pauses when the pass ends, or when its work reaches ``pause_at``. It leaves a root after
    ``root_work``. The clique is the root and, at each depth, the branch that was last taken.
    """
    progress = tree.progress[0]
    while progress.root >= 0 and progress.work < pause_at:
        root, depth = progress.root, progress.depth
        nodes = later.indices[list_of(later, root)]
        if depth < 0:
            most = weights[root]
            for node in nodes:
                most += max(weights[node], 0)
            progress.work += 1 + nodes.size
            tree.is_open[root] &= most > least
            if not tree.is_open[root]:
                progress.root -= 1
                continue
            progress.work += _enter(later, nodes, tree)
            tree.totals[0], progress.root_started = weights[root], progress.work
        else:
            k = tree.n_branches[depth] - 1
            is_done = k < 0 or tree.totals[depth] + tree.bounds[depth, k] <= least
            if is_done or progress.work - progress.root_started > root_work:
                progress.depth = depth - 1 if is_done else -1
                if progress.depth < 0:
                    tree.is_open[root], progress.root = not is_done, root - 1
                continue
            own, tree.n_branches[depth] = tree.branches[depth, k], k
            tree.candidates[depth, own >> 6] ^= uint64(1) << uint64(own & 63)
            for word in range(nodes.size // 64 + 1):
                both = tree.candidates[depth, word] & tree.adjacency[own, word]
                tree.candidates[depth + 1, word] = both
            tree.totals[depth + 1] = tree.totals[depth] + weights[nodes[own]]
        progress.depth = depth + 1
        progress.work += _colour(nodes, weights, tree, depth + 1)
        if tree.totals[depth + 1] > least:
            return True
    return False


@inline
def _enter(later: Csr, nodes: NDArray[np.uint32], tree: _Tree) -> int:
    """Write the graph among these nodes, and make them all candidates. Return the work."""
    n_words, work = nodes.size // 64 + 1, 0
    for word in range(n_words):
        tree.candidates[0, word] = 0
    for own in range(nodes.size):
        tree.places[nodes[own]] = own
        tree.candidates[0, own >> 6] |= uint64(1) << uint64(own & 63)
        for word in range(n_words):
            tree.adjacency[own, word] = 0
    for own in range(nodes.size):
        theirs = later.indices[list_of(later, nodes[own])]
        for node in theirs:
            other = signed(tree.places[node])
            if other >= 0:
                tree.adjacency[own, other >> 6] |= uint64(1) << uint64(other & 63)
                tree.adjacency[other, own >> 6] |= uint64(1) << uint64(own & 63)
        work += _NODE_WORK + theirs.size
    for node in nodes:
        tree.places[node] = -1
    return work


@inline
def _colour(nodes: NDArray[np.uint32], weights: NDArray[Any], tree: _Tree, depth: int) -> int:
    """List the candidates at a depth by colour, with their bounds. Return the work.

    A clique has at most one node of each colour.
    """
    uncoloured, allowed, n_words = tree.adjacency[-1], tree.adjacency[-2], nodes.size // 64 + 1
    for word in range(n_words):
        uncoloured[word] = tree.candidates[depth, word]
    count, first, before = 0, -1, 0
    while count > first:
        first, heaviest = count, 0
        for word in range(n_words):
            allowed[word] = uncoloured[word]
        for word in range(n_words):
            while allowed[word]:
                place = trailing_zeros(allowed[word])
                own, mask = 64 * word + signed(place), uint64(1) << place
                uncoloured[word], allowed[word] = uncoloured[word] ^ mask, allowed[word] ^ mask
                for other in range(word, n_words):
                    allowed[other] &= ~tree.adjacency[own, other]
                heaviest = max(heaviest, weights[nodes[own]])
                tree.branches[depth, count], tree.bounds[depth, count] = own, before + heaviest
                count += 1
        before += heaviest
    tree.n_branches[depth] = count
    return _NODE_WORK + count * (n_words + 1)
