"""The rudy format of Gset and Biq Mac: a line "n m", then m lines "u v w", with nodes from 1."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms, as_weights

_HEADER = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})")
_EDGE = re.compile(
    r"([0-9]{1,18})\s+([0-9]{1,18})\s+"
    r"(?:([-+]?[0-9]{1,30})(?:\.0*)?|([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?))"
)


def parse(lines: list[str], name: str, *, format_is_certain: bool) -> MaxCut:
    """Return the graph in these lines. Blank lines, and comments from "#" on, are skipped."""
    content = (
        (number, text)
        for number, line in enumerate(lines, 1)
        if (text := line.partition("#")[0].strip())
    )
    number, text = next(content, (1, ""))
    header = _HEADER.fullmatch(text)
    if not header:
        raise _expected(number, "a header of two counts, 'nodes edges'", text)
    n_nodes, n_edges = map(int, header.groups())
    if not 1 <= n_nodes <= MAX_VARIABLES:
        raise _expected(number, f"from 1 to {MAX_VARIABLES:,} nodes", text)

    ends: list[int] = []
    weights: list[Any] = []
    for number, text in content:
        if len(weights) == n_edges:
            raise _expected(number, f"the end of the file after the header's {n_edges} edges", text)
        edge = _EDGE.fullmatch(text)
        if not edge:
            raise _expected(number, "an edge 'node node weight', such as '1 2 0.5'", text)
        u, v = int(edge[1]), int(edge[2])
        if not (1 <= u <= n_nodes and 1 <= v <= n_nodes):
            raise _expected(number, f"nodes from 1 to {n_nodes}", text)
        if u == v and not format_is_certain:
            raise ValueError(
                f"line {number} joins node {u} to itself, so this may be a QUBO in Biq Mac's "
                "format, which is not supported. If it is a graph, give the format as 'rudy'."
            )
        ends += u - 1, v - 1
        weights.append(int(edge[3]) if edge[3] else _real(edge[4]))
    if len(weights) < n_edges:
        raise ValueError(
            f"line {number}: the file ends after {len(weights)} edges; expected {n_edges}."
        )
    heads, tails = np.array(ends, np.int64).reshape(-1, 2).T
    graph = Terms(range(n_nodes), heads, tails, as_weights(weights, "the file"))
    return MaxCut(graph, name=name)


def _real(text: str) -> float:
    """Read a number, keeping one like 1.0e+00 an integer."""
    value = float(text)
    return int(value) if abs(value) < 2**53 and Decimal(text) == int(value) else value


def _expected(number: int, what: str, text: str) -> ValueError:
    return ValueError(f"line {number}: expected {what}; got {text[:60]!a}.")
