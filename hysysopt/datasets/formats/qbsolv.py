"""qbsolv's format: "p qubo 0 variables diagonals couplers", then "i j w" from 0, counted once."""

from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.entries import Entry, read_entries, render_entries
from hysysopt.datasets.formats.lines import Lines
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

_HEADER = "a header 'p qubo 0 variables diagonals couplers'"


def _parse(content: bytes, request: Request) -> QUBO:
    lines = Lines(content, comments=("c",))
    header = lines.next(_HEADER)
    if header[:2] != ["p", "qubo"]:
        raise lines.expected(_HEADER)
    n, n_diagonals, n_couplers = lines.counts(header[3:], _HEADER, 3)
    count = n_diagonals + n_couplers
    lines.check_size(n, "variables", count)
    entries = read_entries(lines, Entry("entries", "0 1 0.5", range(n)), count)
    lines.end(f"the header's {count:,} entries")
    return QUBO(Terms(range(n), *entries), sense=request.sense or "min", name=request.name)


def _render(problem: QUBO) -> str:
    _, rows, columns, weights = problem._terms()
    counts = f"{problem.n_variables} {(rows == columns).sum()} {(rows != columns).sum()}"
    return f"p qubo 0 {counts}\n" + render_entries(rows, columns, weights)


FORMAT = Format("qbsolv", (".qubo",), (QUBO,), "qbsolv's QUBOs, minimised", _parse, _render)
