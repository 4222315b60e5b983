"""CSV and TSV: lists of edges between labels, and lists of amounts."""

from collections.abc import Iterable, Sequence
from functools import partial

from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.tables import amount_list, edge_list
from hysysopt.datasets.formats.tables.table import Table
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.subset_sum import SubsetSum

_OPTIONS = "column", "label_column", "capacity", "decimal"


def _parse(content: bytes, request: Request) -> MaxCut | SubsetSum:
    has_options = any(getattr(request, key) is not None for key in _OPTIONS)
    if not has_options and (graph := edge_list.parse_numbered(content, request)):
        return graph
    table = Table(content, request, known_names=amount_list.NAMES | edge_list.NAMES)
    if amount_list.is_meant(table, request):
        return amount_list.parse(table, request)
    return edge_list.parse(table, request)


def _render(delimiter: str, problem: MaxCut | SubsetSum) -> str:
    rows = edge_list.rows(problem) if isinstance(problem, MaxCut) else amount_list.rows(problem)
    return joined(rows, delimiter)


def joined(rows: Iterable[Sequence[str]], delimiter: str) -> str:
    """Return the text of a table whose cells are quoted already."""
    text = "".join(f"{delimiter.join(row)}\n" for row in rows)
    # Without the mark, Excel takes the file for its locale's legacy encoding.
    return text if text.isascii() else f"\N{BYTE ORDER MARK}{text}"


CSV, TSV = (
    Format(
        name,
        suffixes,
        (MaxCut, SubsetSum),
        "tables of labelled edges or amounts",
        _parse,
        partial(_render, delimiter),
        options=_OPTIONS,
    )
    for name, suffixes, delimiter in [("csv", (".csv",), ","), ("tsv", (".tsv", ".edgelist"), "\t")]
)
