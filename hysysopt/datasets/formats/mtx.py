"""Matrix Market files, as graphs or as QUBOs.

SciPy's reader is not used: version 1.17 takes "1.5" or "1x" in an integer file for 1, and a NUL
byte ends the process.
"""

import numpy as np

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats import matrices
from hysysopt.datasets.formats.base import Format, Request, as_text, expected
from hysysopt.datasets.formats.biqmac import from_triangle
from hysysopt.datasets.formats.entries import Entry, read_entries, render_entries
from hysysopt.datasets.formats.lines import Lines
from hysysopt.datasets.formats.readings import choose
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

BANNER = "%%matrixmarket"
_BANNER_WORDS = (
    (BANNER,),
    ("matrix",),
    ("coordinate", "array"),
    ("real", "integer", "unsigned-integer", "pattern"),
    ("symmetric", "general"),
)


def _parse(content: bytes, request: Request) -> Problem:
    layout, field, symmetry = _banner(content)
    lines, is_dense = Lines(content, comments=("%",)), layout == "array"
    what = "the size, 'rows columns'" if is_dense else "the size, 'rows columns entries'"
    n, n_columns, *given = lines.counts(lines.next(what), what, 2 if is_dense else 3)
    if n != n_columns:
        raise lines.expected("a square matrix")
    count = given[0] if given else n * n if symmetry == "general" else n * (n + 1) // 2
    lines.check_size(n, "rows", count)
    if is_dense:
        (weights,) = read_entries(lines, Entry("entries", "0.5", n_indices=0), count)
        by_column = np.divmod(np.arange(count), n) if symmetry == "general" else np.triu_indices(n)
        entries = Terms(range(n), by_column[1], by_column[0], weights)
    else:
        entries = _sparse_entries(lines, n, count, is_weighted=field != "pattern")
    lines.end(f"the header's {count:,} entries")
    # These files usually hold graphs, so the user is asked only if the matrix has a diagonal.
    if request.kind == "maxcut" or not (request.kind or matrices.has_diagonal(entries)):
        return matrices.as_graph(entries, request, first_node=1)
    if symmetry == "symmetric":
        entries = from_triangle(entries)
    return choose(matrices.readings(entries, request), request, "the matrix has a diagonal")


def _banner(content: bytes) -> list[str]:
    """Return the layout, the type of number and the symmetry that the first line states."""
    numbered = enumerate(as_text(content), 1)
    number, text = next(((k, line.strip()) for k, line in numbered if line.strip()), (1, ""))
    words = text.lower().split()
    if len(words) != 5 or not all(map(tuple.__contains__, _BANNER_WORDS, words)):
        choices = " ".join("|".join(each) for each in _BANNER_WORDS[1:])
        raise expected(number, f"'%%MatrixMarket {choices}'", text)
    return words[2:]


def _sparse_entries(lines: Lines, n: int, count: int, *, is_weighted: bool) -> Terms:
    example = "2 1 0.5" if is_weighted else "2 1"
    entry = Entry("entries", example, range(1, n + 1), n_numbers=is_weighted)
    rows, columns, *given = read_entries(lines, entry, count)
    return Terms(range(n), rows - 1, columns - 1, given[0] if given else np.ones_like(rows))


def _render(graph: Graph) -> str:
    _, rows, columns, weights = graph._terms()
    field, n = "integer" if weights.dtype.kind == "i" else "real", graph.n_variables
    header = f"%%MatrixMarket matrix coordinate {field} symmetric\n{n} {n} {len(weights)}\n"
    return header + render_entries(columns + 1, rows + 1, weights)


FORMAT = Format(
    "mtx", (".mtx",), (MaxCut, QUBO), "Matrix Market matrices", _parse, _render, only_read=(QUBO,)
)
