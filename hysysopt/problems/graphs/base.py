"""The base class of the graph kinds, whose variables are the nodes."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.graphs.edges import edges_of_rows, networkx_of
from hysysopt.problems.quadratic import MAX_TERMS
from hysysopt.problems.terms import Terms

# Penalties and programs add the weights up many times, and must have room for that.
_LARGEST_TOTAL = {"i": (2.0**48, "2**48; use floats for more"), "f": (1e280, "1e280")}


def check_total(weights: NDArray[np.number]) -> None:
    """Raise ValueError if the weights are too large."""
    largest, in_words = _LARGEST_TOTAL[weights.dtype.kind]
    with np.errstate(over="ignore"):
        if np.abs(weights, dtype=float).sum() >= largest:
            raise ValueError(f"The magnitudes of the weights must add up to less than {in_words}.")


class GraphKind(Problem):
    """A problem on an undirected graph, which may have loops."""

    _optimizer = "HySySOptimizer"
    _edges: sp.csr_array
    """Each edge once, on or above the diagonal. Its entries are True if weights do not count."""
    _first_node = 0
    """1 for a graph from a file that counts its nodes from 1, whose numbers messages then use."""

    def _keep_edges(self, edges: Terms, *, is_weighted: bool) -> None:
        """Keep the edges. Repeated ones add up if they have weights, and otherwise count once."""
        labels, rows, columns, weights = edges
        n, kind = len(labels), type(self).__name__
        if not 1 <= n <= MAX_VARIABLES:
            raise ValueError(f"{kind} needs from 1 to {MAX_VARIABLES:,} nodes; got {n:,}.")
        if len(rows) > MAX_TERMS:
            raise ValueError(f"{kind} takes at most {MAX_TERMS:,} edges; got {len(rows):,}.")
        lower, upper = (pick(rows, columns).astype(np.int32) for pick in (np.minimum, np.maximum))
        data = weights if is_weighted else np.ones(len(rows), bool)
        self._edges = sp.csr_array((data, (lower, upper)), (n, n))
        self._edges.eliminate_zeros()

    @classmethod
    def from_edges(
        cls, edges: Any, *others: Any, n_nodes: int | None = None, **options: Any
    ) -> Self:
        """Build from rows of edges, as `MaxCut.from_edges` does.

        Any further arguments are those of the class, after ``graph``.
        """
        return cls(edges_of_rows(edges, n_nodes), *others, **options)  # type: ignore[arg-type]

    def to_networkx(self) -> Any:
        """Return a ``networkx.Graph`` of the nodes, in order, and the edges."""
        return networkx_of(self._terms())

    def _terms(self) -> Terms:
        edges = self._edges.tocoo()
        weights = edges.data.astype(np.result_type(edges.dtype, np.int64))
        return Terms(self._labels, edges.row, edges.col, weights)

    @cached_property
    def _adjacency(self) -> sp.csr_array:
        """The symmetric matrix of the edges, without the loops."""
        upper = sp.triu(self._edges, 1, "csr") if self._edges.diagonal().any() else self._edges
        return upper + upper.T

    def _nodes_in_words(self, nodes: Iterable[int]) -> list[str]:
        return [str(i + 1) if self._first_node else repr(self._labels[i]) for i in nodes]

    def _edge_in_words(self, first: int, second: int) -> str:
        return " - ".join(self._nodes_in_words([first, second]))

    def _size_in_words(self) -> str:
        n, m = self.n_variables, self._edges.nnz
        return f"{n} node{'s' * (n != 1)} and {m} edge{'s' * (m != 1)}"
