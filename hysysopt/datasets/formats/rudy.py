"""The rudy format of Gset and Biq Mac: a line "n m", then m lines "u v w", with nodes from 1."""

from hysysopt.datasets.formats.base import Format, Request, option
from hysysopt.datasets.formats.entries import Entry, read_entries, render_entries
from hysysopt.datasets.formats.lines import Lines
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms


def read_section(lines: Lines, variables: str, entries: str) -> Terms:
    """Return the terms under the next header. The QUBO formats share this layout."""
    what = f"a header of two counts, '{variables} {entries}'"
    n, count = lines.counts(lines.next(what), what, 2)
    lines.check_size(n, variables, count)
    rows, columns, weights = read_entries(lines, Entry(entries, "1 2 0.5", range(1, n + 1)), count)
    return Terms(range(n), rows - 1, columns - 1, weights)


def render_section(terms: Terms) -> str:
    """Return a header, and a line for each term."""
    labels, rows, columns, weights = terms
    return f"{len(labels)} {len(weights)}\n" + render_entries(rows + 1, columns + 1, weights)


def _parse(content: bytes, request: Request) -> MaxCut:
    lines = Lines(content)
    edges = read_section(lines, "nodes", "edges")
    lines.end(f"the header's {len(edges.weights):,} edges")
    loops = edges.rows[edges.rows == edges.columns]
    if request.format is None and loops.size:
        raise ValueError(
            f"an entry joins {loops[0] + 1} to itself, so this may be a graph in the format 'rudy' "
            f"or a QUBO in the format 'biqmac'. Say which with {option('format')}."
        )
    return MaxCut(edges, name=request.name)


FORMAT = Format(
    "rudy",
    (".rudy", ".mc", ".gset"),
    (MaxCut,),
    "Gset's and Biq Mac's graphs",
    _parse,
    lambda graph: render_section(graph._terms()),
)
