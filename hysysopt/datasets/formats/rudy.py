"""The rudy format of Gset and Biq Mac: a line "n m", then m lines "u v w", with nodes from 1."""

from itertools import islice

import numpy as np

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.entries import Entry, read_entries, render_entries
from hysysopt.datasets.formats.lines import Lines
from hysysopt.datasets.formats.readings import Reading, ambiguity
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms


def read_section(lines: Lines, variables: str, entries: str, *, is_weighted: bool = True) -> Terms:
    """Return the terms under the next header. The QUBO formats share this layout."""
    what = f"a header of two counts, '{variables} {entries}'"
    n, count = lines.counts(lines.next(what), what, 2)
    lines.check_size(n, variables, count)
    example = "1 2 0.5" if is_weighted else "1 2"
    entry = Entry(entries, example, range(1, n + 1), n_numbers=is_weighted)
    rows, columns, *given = read_entries(lines, entry, count)
    return Terms(range(n), rows - 1, columns - 1, given[0] if given else np.ones_like(rows))


def render_section(terms: Terms) -> str:
    """Return a header, and a line for each term."""
    labels, rows, columns, weights = terms
    return f"{len(labels)} {len(weights)}\n" + render_entries(rows + 1, columns + 1, weights)


def _parse(content: bytes, request: Request) -> Problem:
    lines = Lines(content)
    # The edges count as unweighted only if the first two both lack a weight. A single line "u v"
    # may be a weighted edge in a file that was cut short.
    is_unweighted = [len(words) for words in islice(Lines(content), 1, 3)] == [2, 2]
    edges = read_section(lines, "nodes", "edges", is_weighted=not is_unweighted)
    lines.end(f"the header's {len(edges.weights):,} edges")
    loops = edges.rows[edges.rows == edges.columns]
    if loops.size and not (request.format or request.kind or is_unweighted):
        readings = [
            Reading("a graph", {"format": "rudy"}),
            Reading("a QUBO of Biq Mac", {"format": "biqmac"}),
        ]
        raise ambiguity(readings, request, f"an entry joins {loops[0] + 1} to itself")
    return request.graph(edges, first_node=1)


FORMAT = Format(
    "rudy",
    (".rudy", ".mc", ".gset"),
    (MaxCut,),
    "Gset's and Biq Mac's graphs",
    _parse,
    lambda graph: render_section(graph._terms()),
)
