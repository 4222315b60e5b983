"""METIS graphs: "n m", perhaps with a format code, then a line of neighbours for each node.

The code's three digits say whether a line starts with a size, whether weights of the node follow,
and whether each neighbour has the weight of its edge after it. Each edge is listed from both ends.
"""

from array import array
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Format, Request, as_text, expected, option
from hysysopt.datasets.formats.entries import whole_if_possible
from hysysopt.datasets.formats.lines import Lines, number
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms, as_weights

_HEADER = "a header 'nodes edges', perhaps with a format such as 001"


class _Header(NamedTuple):
    n_nodes: int
    n_edges: int
    has_sizes: bool
    n_node_weights: int
    """A node's size and its weights precede the neighbours on its line."""
    is_weighted: bool


def _parse(content: bytes, request: Request) -> Problem:
    lines = Lines(content, comments=("%",))
    header = _header(lines)
    node_lines = _node_lines(content, lines.number, header.n_nodes)
    entries = _entries(node_lines, header)
    if len(entries.weights) != 2 * header.n_edges:
        raise ValueError(
            f"expected {header.n_edges:,} edges, each listed from both ends; "
            f"got {len(entries.weights):,} neighbours."
        )
    matrix = sp.csr_array((entries.weights, entries[1:3]), (header.n_nodes,) * 2)
    for u, v in zip(*(matrix != matrix.T).nonzero(), strict=True):
        raise ValueError(f"expected nodes {u + 1} and {v + 1} to list each other, with one weight.")
    weights = partial(_node_weights, node_lines, header) if header.n_node_weights else None
    return request.graph(entries.where(entries.rows < entries.columns), weights, first_node=1)


def _node_weights(node_lines: list[tuple[int, str]], header: _Header) -> NDArray[np.number]:
    if header.n_node_weights > 1:
        raise ValueError(
            f"each node has {header.n_node_weights} weights; give {option('column')} as 'none'."
        )
    weights = []
    for line_number, text in node_lines:
        weights.append(number([*text.split(), "", ""][header.has_sizes]))
        if weights[-1] is None:
            raise expected(line_number, "the weight of a node", text)
    return whole_if_possible(as_weights(weights, "the weights of nodes"))


def _header(lines: Lines) -> _Header:
    words = lines.next(_HEADER)
    if not 2 <= len(words) <= 4:
        raise lines.expected(_HEADER)
    n, n_edges, code, n_weights = [*lines.counts(words, _HEADER, len(words)), 0, 0][:4]
    lines.check_size(n, "nodes", n_edges)
    if code not in (0, 1, 10, 11, 100, 101, 110, 111):
        raise lines.expected(_HEADER)
    return _Header(n, n_edges, code >= 100, code // 10 % 2 * max(n_weights, 1), code % 2 == 1)


def _node_lines(content: bytes, header_line: int, n: int) -> list[tuple[int, str]]:
    """Return each node's line with its number. An empty line is a node without neighbours."""
    numbered = enumerate(map(str.strip, as_text(content)), 1)
    every = [(k, text) for k, text in numbered if k > header_line and not text.startswith("%")]
    filled = [(k, text) for k, text in every if text]
    if len(filled) == n:
        return filled
    for k, text in [each for each in every[n:] if each[1]][:1]:
        raise expected(k, f"the end of the file after the header's {n:,} nodes", text)
    # Fewer than n lines are accepted, because editors drop empty lines at the end. If more than
    # that is missing, the count of edges will not match the header.
    return every[:n]


def _entries(node_lines: list[tuple[int, str]], header: _Header) -> Terms:
    n, step = header.n_nodes, 1 + header.is_weighted
    neighbours, weights, degrees = array("q"), array("d"), []
    what = f"other nodes from 1 to {n:,}" + ", each with a weight" * header.is_weighted
    for node, (line_number, text) in enumerate(node_lines, 1):
        words = text.split()[header.has_sizes + header.n_node_weights :]
        try:
            ends = list(map(int, words[::step]))
            given = list(map(float, words[1::2])) if header.is_weighted else [1.0] * len(ends)
        except ValueError:
            raise expected(line_number, what, text) from None
        is_inside = min(ends, default=1) >= 1 and max(ends, default=1) <= n
        if not is_inside or node in ends or len(given) != len(ends):
            raise expected(line_number, what, text)
        if not sum(map(abs, given)) < 2**53:
            raise expected(line_number, "weights that add up to less than 2**53", text)
        neighbours.extend(ends)
        weights.extend(given)
        degrees.append(len(ends))
    rows = np.arange(len(degrees)).repeat(np.array(degrees, int))
    return Terms(range(n), rows, np.array(neighbours) - 1, whole_if_possible(np.array(weights)))


FORMAT = Format(
    "metis", (".graph", ".metis"), (MaxCut,), "METIS graphs", _parse, has_node_weights=True
)
