"""CSV, TSV and lists of edges: graphs, QUBOs, subset sums and knapsacks as tables.

`table` splits the text into columns. `items` then reads a subset sum or a knapsack, or `square`
decides between `matrix` and `edge_list`.

In this package, a *title* is the text at the head of a column, and its *role* is that text in a
normal form (see `names.role_of`). The *header* is the row of titles, and the *preamble* is any rows
above the table, such as the heading of a report.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Format, Request
from hysysopt.datasets.formats.tables import edge_list, item_list, items, networkx_lists, square
from hysysopt.datasets.formats.tables.comments import Comments, without_comments
from hysysopt.datasets.formats.tables.table import Table
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.knapsack import Knapsack
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.subset_sum import SubsetSum


def parse(table: Table) -> Problem:
    """Return the problem in a table of any kind."""
    return items.parse(table) if items.are_meant(table) else square.parse(table)


def parse_sheet(content: bytes, request: Request) -> Problem:
    """Return the problem in a workbook's sheet, given as CSV. No line counts as a comment."""
    return parse(Table(content, request, Comments(), delimiter=","))


def _parse_text(content: bytes, request: Request, *, is_edge_list: bool = False) -> Problem:
    has_labels = request.capacity is not None or request.label_column is not None
    is_edge_list &= not has_labels
    rest, comments = without_comments(content, is_edge_list=is_edge_list, has_labels=has_labels)
    if networkx_lists.is_one(rest):
        return networkx_lists.parse(rest, request)
    if comments.is_of_a_graph:
        # These lists mix tabs and spaces, and end their lines with either.
        rest = rest.replace(b"\t", b" ")
    table = Table(rest, request, comments, is_edge_list=is_edge_list or comments.is_of_a_graph)
    # Under a header, a row that starts with # is more likely data, such as an invoice number, than
    # a comment. So the text is parsed again as an ordinary table.
    if is_edge_list and table.has_header and (request.format is None or items.are_meant(table)):
        return _parse_text(content, request)
    return parse(table)


def _render(delimiter: str, problem: Graph | SubsetSum) -> str:
    rows = edge_list.rows(problem) if isinstance(problem, Graph) else item_list.rows(problem)
    return joined(rows, delimiter)


def joined(rows: Iterable[Sequence[str]], delimiter: str) -> str:
    """Return the text of a table whose cells are quoted already."""
    text = "".join(f"{delimiter.join(row)}\n" for row in rows)
    # Without a byte-order mark, Excel would decode the file in the legacy encoding of its locale.
    return text if text.isascii() else f"\N{BYTE ORDER MARK}{text}"


def _format(name: str, suffixes: tuple[str, ...], description: str, delimiter: str) -> Format:
    return Format(
        name,
        suffixes,
        (MaxCut, QUBO, SubsetSum, Knapsack),
        description,
        partial(_parse_text, is_edge_list=name == "edgelist"),
        partial(_render, delimiter),
        options=(
            "column",
            "label_column",
            "value_column",
            "capacity",
            "decimal",
            "layout",
            "header",
        ),
        only_read=(QUBO, Knapsack),
    )


CSV = _format("csv", (".csv",), "tables of edges, matrices, amounts or items", ",")
TSV = _format("tsv", (".tsv",), "the same tables, with tabs", "\t")
EDGE_LIST = _format(
    "edgelist", (".edgelist", ".edges"), "lists of edges, as from SNAP, KONECT or networkx", "\t"
)
