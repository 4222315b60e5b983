"""Turning the graphs that users have into lists of edges, for MaxCut and the other graph kinds."""

import reprlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.problems import terms
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.terms import Terms


def edges_of(graph: Any, weight: Hashable | None) -> Terms:
    """Return the edges and loops of a networkx graph, a matrix or a dict of pairs."""
    if isinstance(graph, Terms):
        return graph
    if terms.is_graph(graph):
        if graph.is_directed():
            raise ValueError(
                "graph must be undirected. Pass graph.to_undirected() to keep one edge for each "
                "pair, or use from_edges(graph.edges(data='weight', default=1)) to add both."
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
                "directions, or use from_edges for a list of edges."
            )
        edges = triangle
    if weight is None:
        edges = edges.where(edges.weights != 0)
        return edges._replace(weights=np.ones(len(edges.weights), np.int64))
    return edges


def edges_of_rows(rows: Any, n_nodes: int | None) -> Terms:
    """Return the edges of a table, as ``from_edges`` takes it."""
    (checks.whole(1, MAX_VARIABLES) | checks.NONE).check("n_nodes", n_nodes)
    nodes = range(int(n_nodes or 0))
    edges = terms.from_edges(*_columns_of(rows), "edges", known=nodes)
    if n_nodes is not None and len(edges.labels) > n_nodes:
        stray = edges.labels[len(nodes)]
        raise ValueError(f"With n_nodes={n_nodes}, nodes are 0 to {nodes[-1]}; got {stray!r}.")
    return edges


def networkx_of(edges: Terms) -> Any:
    """Return a ``networkx.Graph`` of the nodes, in order, and of the edges with their weights."""
    import networkx as nx

    labels, rows, columns, weights = edges
    heads, tails = (map(labels.__getitem__, ends.tolist()) for ends in (rows, columns))
    graph = nx.Graph()
    graph.add_nodes_from(labels)
    graph.add_weighted_edges_from(zip(heads, tails, weights.tolist(), strict=True))
    return graph


def one_triangle(entries: Terms) -> Terms | None:
    """Return each edge of a matrix once, or None if it is neither symmetric nor triangular.

    An entry on the diagonal is a loop, and one that is 0 is no edge.
    """
    entries = entries.where(entries.weights != 0)
    shape = (len(entries.labels),) * 2
    upper = entries.where(entries.rows <= entries.columns)
    lower = entries.where(entries.rows >= entries.columns)
    if upper is entries or lower is entries:
        return entries
    above = sp.csr_array((upper.weights, (upper.rows, upper.columns)), shape)
    below = sp.csr_array((lower.weights, (lower.columns, lower.rows)), shape)
    # A computed matrix, such as one of correlations, is symmetric only up to rounding.
    rounding = 1e-12 * abs(sp.triu(above, 1)).max() if above.dtype.kind == "f" else 0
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
        raise TypeError(f"{expected}; pass a dict of weights to the class itself.")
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
