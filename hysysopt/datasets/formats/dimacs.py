"""DIMACS graphs: "p edge n m", then "e u v" from 1, or "e u v w" with weights.

A line "n v w" gives the weight of a node.
"""

import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.entries import Entry, read_entries, render_entries, whole_if_possible
from hysysopt.datasets.formats.lines import Lines
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms, as_weights

GRAPH_WORDS = "edge", "edges", "col"
_HEADER = "a header 'p edge nodes edges'"
_NODE_WEIGHT = re.compile(rb"[\r\n][ \t]*[nN][ \t]")


def _parse(content: bytes, request: Request) -> Problem:
    lines = Lines(content, comments=("c", "n"))
    header = lines.next(_HEADER)
    if len(header) != 4 or header[0] != "p" or header[1] not in GRAPH_WORDS:
        raise lines.expected(_HEADER)
    n, count = lines.counts(header[2:], _HEADER, 2)
    lines.check_size(n, "nodes", count)
    first_edge = next((words for words in Lines(content) if words[0] == "e"), [])
    is_weighted = len(first_edge) == 4
    example = "e 1 2 0.5" if is_weighted else "e 1 2"
    entry = Entry("edges", example, range(1, n + 1), n_numbers=is_weighted, word="e")
    heads, tails, *given = read_entries(lines, entry, None)
    listed = Terms(range(n), heads - 1, tails - 1, given[0] if given else np.ones_like(heads))
    edges = _each_once(listed)
    # Where edges are listed both ways, the header may count either.
    if count > len(heads):
        raise lines.ended(f"{count:,} edges, not {len(heads):,}")
    if count not in (len(heads), len(edges.weights)):
        raise ValueError(f"line {lines.number}: expected {count:,} edges; got {len(heads):,}.")
    # The search for a node's weight stops at the last letter n, which in most files is in the
    # header or before it.
    has_weights = _NODE_WEIGHT.search(content, 0, max(content.rfind(b"n"), content.rfind(b"N")) + 2)
    return request.graph(
        edges, partial(_node_weights, content, n) if has_weights else None, first_node=1
    )


def _node_weights(content: bytes, n: int) -> NDArray[np.number]:
    """Return the weight of each node, which is 1 unless a line gives it."""
    lines, what, given = (
        Lines(content, comments=("c", "p", "e")),
        "a weight such as 'n 1 5'",
        dict[int, float](),
    )
    for words in lines:
        node, weight = lines.numbers(words[1:], what, 2)
        if not (isinstance(node, int) and 1 <= node <= n):
            raise lines.expected(f"a node from 1 to {n}")
        if given.setdefault(node, weight) != weight:
            raise lines.expected(f"one weight for the node {node}")
    weights = [given.get(node, 1) for node in range(1, n + 1)]
    return whole_if_possible(as_weights(weights, "the weights of nodes"))


def _each_once(edges: Terms) -> Terms:
    """Keep one copy of each edge that is repeated or listed both ways. Its weights must agree."""
    labels, rows, columns, weights = edges
    keys = np.minimum(rows, columns) * len(labels) + np.maximum(rows, columns)
    order = np.argsort(keys)
    is_new = np.diff(keys[order], prepend=-1) > 0
    clashes = order[1:][~is_new[1:] & (np.diff(weights[order]) != 0)]
    if clashes.size:
        edge = f"{rows[clashes[0]] + 1} {columns[clashes[0]] + 1}"
        raise ValueError(f"expected one weight for the edge {edge}; got different ones.")
    first = order[is_new]
    return Terms(labels, rows[first], columns[first], weights[first])


def _render(graph: Graph) -> str:
    _, rows, columns, weights = graph._terms()
    given = [weights] if (weights != 1).any() else []
    header = f"p edge {graph.n_variables} {len(weights)}\n"
    if isinstance(graph, NodeSet) and graph._is_weighted:
        header += render_entries(np.arange(graph.n_variables) + 1, graph._weights, word="n")
    return header + render_entries(rows + 1, columns + 1, *given, word="e")


FORMAT = Format(
    "dimacs",
    (".col", ".clq", ".gph", ".dimacs"),
    (MaxCut,),
    "DIMACS graphs",
    _parse,
    _render,
    has_node_weights=True,
)
