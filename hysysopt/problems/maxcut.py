"""The maximum cut of a weighted graph."""

import reprlib
from collections.abc import Hashable, Iterable
from itertools import compress
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.forms.couplings import Couplings, couple
from hysysopt.forms.exact import BinaryProgram
from hysysopt.problems import terms
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.terms import Terms


class MaxCut(QuadraticProblem):
    """Split a graph's nodes in two, so that the edges between the halves weigh the most.

    An edge counts once. Repeated and reversed edges add up, and self-loops are ignored.
    `decode` gives the two sets of nodes: those whose bit is 0, then those whose bit is 1.

    Parameters
    ----------
    graph : networkx graph, matrix or dict
        An undirected graph; a symmetric or triangular array, sparse matrix or DataFrame; or
        ``{(u, v): weight}``.
    weight : hashable or None, default "weight"
        The edge attribute of a networkx graph that holds the weight. An edge without it weighs
        1. With None every edge weighs 1.
    constraints : list of Linear, OneHot, Cardinality or scipy.optimize.LinearConstraint, optional
        On the bits.
    name : str, optional
    best_known : int or float, optional

    Examples
    --------
    >>> MaxCut({("a", "b"): 2, ("b", "c"): 3}).evaluate([0, 1, 0])
    5
    """

    cost_scale = -1

    def __init__(
        self,
        graph: Any,
        *,
        weight: Hashable | None = "weight",
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> None:
        edges = graph if isinstance(graph, Terms) else _edges_of(graph, weight)
        edges = edges.where(edges.rows != edges.columns)
        super().__init__(edges, 0, constraints, sense="max", name=name, best_known=best_known)

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        n_nodes: int | None = None,
        constraints: Any = None,
        name: str | None = None,
        best_known: float | None = None,
    ) -> Self:
        """Build from rows ``(u, v)`` or ``(u, v, weight)``.

        Parameters
        ----------
        edges : iterable of rows, array or DataFrame
            Nodes are any hashable labels. A DataFrame's weights are in its column "weight",
            or else in its third.
        n_nodes : int, optional
            Makes the nodes 0 to ``n_nodes - 1``, whether or not they have an edge.
        constraints : list, optional
        name : str, optional
        best_known : int or float, optional
        """
        (checks.whole(1, MAX_VARIABLES) | checks.NONE).check("n_nodes", n_nodes)
        nodes = range(int(n_nodes or 0))
        found = terms.from_edges(*_columns_of(edges), "edges", known=nodes)
        if n_nodes is not None and len(found.labels) > n_nodes:
            stray = found.labels[len(nodes)]
            raise ValueError(f"With n_nodes={n_nodes}, nodes are 0 to {nodes[-1]}; got {stray!r}.")
        return cls(found, constraints=constraints, name=name, best_known=best_known)

    def to_networkx(self) -> Any:
        """Return a ``networkx.Graph`` of the nodes, in order, and the edges that do not weigh 0."""
        import networkx as nx

        _, rows, columns, weights = self._terms()
        heads, tails = (map(self.labels.__getitem__, ends.tolist()) for ends in (rows, columns))
        graph = nx.Graph()
        graph.add_nodes_from(self.labels)
        graph.add_weighted_edges_from(zip(heads, tails, weights.tolist(), strict=True))
        return graph

    def identity(self, x: NDArray[np.number]) -> bytes:
        """A cut and its complement count as one solution, unless either breaks a constraint."""
        is_broken = self._constraints and self._violations(np.stack([x, 1 - x])).any()
        if is_broken or self._broken_soft(x) or self._broken_soft(1 - x):
            return super().identity(x) + b"!"
        return super().identity(x ^ x[0])

    def _binary_program(self) -> BinaryProgram:
        if self._constraints:
            return super()._binary_program()
        # A cut and its complement have the same value, so the last node can be fixed at 0.
        return BinaryProgram(
            self.n_variables - 1, self.couplings.conjunctions(self.n_variables - 1)
        )

    def _objective_values(self, stack: NDArray[np.number]) -> NDArray[np.number]:
        return self._paired(stack, 1 - stack) + self._paired(1 - stack, stack)

    def _decode(self, x: NDArray[np.number]) -> tuple[set[Hashable], set[Hashable]]:
        return set(compress(self.labels, x == 0)), set(compress(self.labels, x == 1))

    def _couple(self) -> Couplings:
        return couple(-self._pairs, self._linear)


def _edges_of(graph: Any, weight: Hashable | None) -> Terms:
    if terms.is_graph(graph):
        if graph.is_directed():
            raise ValueError(
                "graph must be undirected. Pass graph.to_undirected() to keep one edge for each "
                "pair, or MaxCut.from_edges(graph.edges(data='weight', default=1)) to add both."
            )
        return terms.from_graph(graph, weight, "graph")
    if weight not in ("weight", None):
        raise ValueError(f"weight={weight!r} names an edge attribute; it needs a networkx graph.")
    if terms.is_pair_mapping(graph):
        edges = terms.from_mapping(graph, "graph")
    else:
        triangle = one_triangle(terms.from_matrix(graph, "graph"))
        if triangle is None:
            raise ValueError(
                "graph must be a symmetric or triangular matrix. Pass A + A.T to add the two "
                "directions, or use MaxCut.from_edges for a list of edges."
            )
        edges = triangle
    if weight is None:
        return edges._replace(weights=(edges.weights != 0).astype(np.int64))
    return edges


def one_triangle(entries: Terms) -> Terms | None:
    """Return each edge of a matrix once, or None if it is neither symmetric nor triangular."""
    shape = (len(entries.labels),) * 2
    upper = entries.where(entries.rows < entries.columns)
    lower = entries.where(entries.rows > entries.columns)
    if not upper.weights.any():
        return lower
    if not lower.weights.any():
        return upper
    above = sp.csr_array((upper.weights, (upper.rows, upper.columns)), shape)
    below = sp.csr_array((lower.weights, (lower.columns, lower.rows)), shape)
    # A computed matrix, such as one of correlations, is symmetric only up to rounding.
    rounding = 1e-12 * abs(above).max() if above.dtype.kind == "f" else 0
    return upper if abs(above - below).max() <= rounding else None


def _columns_of(edges: Any) -> tuple[list[Hashable], list[Hashable], Any]:
    """Return the heads, tails and weights of a table of edges."""
    expected = "edges must be rows (u, v) or (u, v, weight)"
    if terms.is_instance(edges, "pandas", "DataFrame"):
        # Read column by column, since a single array would cast the labels to the weights' type.
        named_last = np.argsort(edges.columns == "weight", kind="stable")
        edges = zip(*(edges.iloc[:, k].tolist() for k in named_last), strict=True)
    elif isinstance(edges, np.ndarray):
        edges = _array_rows(edges)
    elif terms.is_pair_mapping(edges) and not terms.is_instance(edges, "networkx", "EdgeView"):
        raise TypeError(f"{expected}; pass a dict of weights to MaxCut itself.")
    elif not isinstance(edges, Iterable):
        raise TypeError(f"{expected}; got {type(edges).__name__}.")
    heads, tails, weights = [], [], []
    for row in edges:
        if not isinstance(row, tuple | list | np.ndarray) or len(row) not in (2, 3):
            raise ValueError(f"{expected}; got {reprlib.repr(row)}.")
        heads.append(row[0])
        tails.append(row[1])
        weights.append(row[2] if len(row) == 3 else 1)
    return heads, tails, weights


def _array_rows(array: NDArray[np.number]) -> list[Any]:
    """Return an array's rows, with int labels where real weights had turned them into floats."""
    if array.dtype.kind == "f" and array.ndim == 2 and array.shape[1] >= 2:
        ends = array[:, :2]
        if np.isfinite(ends).all() and (ends == np.floor(ends)).all():
            return [(int(u), int(v), *rest) for u, v, *rest in array.tolist()]
    return array.tolist()
