"""Recognising a Couplings graph that is a maximum weight independent set, and nothing else.

That is so if every edge is a mutual exclusion; see `exclusions` for the words. Either all active
variables are 1, or all are 0, as in a vertex cover.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Csr
from hysysopt.presolve.graphs import EQUAL, ROUNDING, NodeWeights


class Conflicts(NamedTuple):
    """Choose nodes of the greatest total gain, of which no two are neighbours."""

    graph: sp.csr_array
    """A symmetric matrix of booleans, without a diagonal."""
    gains: NDArray[Any]
    active: int = 1
    """The bit of a chosen node."""

    @classmethod
    def of(cls, graph: Couplings, nodes: NodeWeights) -> Self | None:
        """Return the problem that has the graph's optimum, if it is of this shape."""
        if not nodes.has_fields:
            return None
        is_real, n = graph.weights.dtype.kind == "f", graph.n_variables
        error = ROUNDING * nodes.totals.max() if is_real else 0
        for active, sign in (1, 1), (0, -1):
            gains = nodes.totals - sign * nodes.fields
            if _are_exclusions(graph, gains - error):
                if is_real and np.ptp(gains) <= min(error, EQUAL * gains.max()):
                    gains[:] = np.median(gains)
                every = graph.matrix()
                marks = sp.csr_array((np.ones(every.nnz, bool), every.indices, every.indptr))
                return cls(marks[:n, :n], gains, active)
        return None

    def couplings(self) -> Couplings:
        """Return the graph with the least penalties, for positive gains. Chosen nodes are 1."""
        (indptr, indices), gains, n = Csr.of(self.graph), self.gains, len(self.gains)
        halves = gains / 2 if gains.dtype.kind == "f" else (gains + 1) >> 1
        weights = halves[indices]
        np.negative(np.minimum(weights, halves.repeat(np.diff(indptr)), out=weights), out=weights)
        pairs = sp.csr_array((weights, self.graph.indices, self.graph.indptr), (n, n))
        fields = sp.csr_array((-pairs.sum(axis=1) - gains)[None])
        rows = sp.hstack([pairs, fields.T.tocsr()], "csr")
        fields.resize(1, n + 1)
        return Couplings.of(sp.vstack([rows, fields], "csr"))

    def repaired(self, is_chosen: NDArray[Any]) -> NDArray[np.uint8]:
        """Return a stack of sets, each without the lesser end of any edge that it had."""
        stack = np.array(is_chosen, np.uint8, order="C")
        _repair(self.graph.indptr, self.graph.indices, self.gains, stack)
        return stack

    def greedy(self) -> NDArray[np.uint8]:
        """Return the set that takes each node if it can, in the order of gain over degree."""
        graph, x = self.graph, np.array(self.gains > 0, np.uint8)
        _take(graph.indptr, graph.indices, np.argsort(-self.gains / (1 + np.diff(graph.indptr))), x)
        return x


@Kernel
def _are_exclusions(graph: Couplings, gains: NDArray[Any]) -> bool:
    for node in range(gains.size):
        for entry in range(graph.indptr[node], graph.indptr[node + 1]):
            other, penalty = graph.neighbours[entry], -2 * graph.weights[entry]
            if other < gains.size and (penalty < 0 or penalty < min(gains[node], gains[other])):
                return False
    return True


@Kernel
def _repair(
    indptr: NDArray[Any], indices: NDArray[Any], gains: NDArray[Any], stack: NDArray[np.uint8]
) -> None:
    for x in stack:
        for node in range(gains.size):
            if x[node]:
                for other in indices[indptr[node] : indptr[node + 1]]:
                    if x[node] and x[other]:
                        x[node if gains[node] <= gains[other] else other] = 0


@Kernel
def _take(
    indptr: NDArray[Any], indices: NDArray[Any], order: NDArray[Any], x: NDArray[np.uint8]
) -> None:
    for node in order:
        if x[node]:
            for other in indices[indptr[node] : indptr[node + 1]]:
                x[other] = 0
