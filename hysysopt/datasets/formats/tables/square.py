"""Deciding whether a table is a square matrix, or a list of edges or terms.

A table of two or three columns and about as many rows can be either. It is read as one of them only
if it is a likely example of that and not of the other. Otherwise the user must choose.
"""

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats import matrices
from hysysopt.datasets.formats.base import listed
from hysysopt.datasets.formats.readings import Reading, choose
from hysysopt.datasets.formats.tables import edge_list, labels, matrix, names, numerals
from hysysopt.datasets.formats.tables.table import Table
from hysysopt.problems.graphs.edges import one_triangle
from hysysopt.problems.terms import Terms


def parse(table: Table) -> Problem:
    """Return the graph or the QUBO in a table of either layout."""
    request = table.request
    found = matrix.find(table) if _may_be_matrix(table) else None
    if found is None:
        _check_margins(table)
        if request.layout == "matrix":
            raise ValueError("expected a square matrix, with the same labels on any two sides.")
        return edge_list.parse(table)
    readings = matrices.readings(found.entries, request)
    rows = None if request.layout or found.has_both_labels else _as_list(table)
    if rows is None:
        return _chosen(readings, table, matrices.DOUBT)
    is_usual_list = _is_usual_list(rows, is_qubo=request.kind == "qubo")
    if is_usual_list and request.kind != "qubo" and not _is_usual_matrix(found.entries):
        return edge_list.parse(table)
    fits = request.kind != "maxcut" or one_triangle(found.entries) is not None
    if request.kind and fits and not is_usual_list:
        return _chosen(readings, table, matrices.DOUBT)
    both = [each._replace(options=each.options | {"layout": "matrix"}) for each in readings * fits]
    rows_are = "terms" if request.kind == "qubo" else "edges"
    both.append(Reading(f"a list of {rows_are}", {"layout": "list"}))
    if not request.kind and not numerals.is_numeral(rows[0][0]):
        both.append(edge_list.AS_ITEMS)
    return choose(both, request, f"the table may be a matrix or a list of {rows_are}")


def _chosen(readings: list[Reading], table: Table, doubt: str) -> Problem:
    problem = choose(readings, table.request, doubt)
    return problem._with(_columns_used=f"all {problem.n_variables:,}, as a matrix")


def _may_be_matrix(table: Table) -> bool:
    """Return whether the options and the titles allow the table to be a matrix.

    Titles of a list, such as "source" and "target" or "weight", rule that out, unless they may be
    the matrix's own labels.
    """
    request, pair = table.request, names.ends_among(table.titles)
    if request.layout or request.column is not None or table.is_declared_a_graph:
        return request.layout == "matrix"
    has_weight = {*map(names.role_of, table.titles)} & {"weight", "value", "bias"}
    if not pair and not has_weight:
        return True
    if {row[0].strip() for row in table.sample[1:]} <= {*table.titles}:
        return not pair or not table.titles[0]
    # Letters such as i and j may just as well be labels, in a table that is wider than a list.
    return (
        bool(pair and table.titles[0] and len(table.titles) > 3 and len(pair[0]) == 1)
        and not has_weight
    )


def _check_margins(table: Table) -> None:
    """Refuse a table that looks like a matrix whose labels above and beside it differ a little.

    It would otherwise be read as a list of edges.
    """
    rows = table.sample[1:]
    if not table.has_header or table.request.layout == "list" or names.ends_among(table.titles):
        return
    if all(title.isdecimal() for title in table.titles[1:]):
        return
    above, beside = {*table.titles[1:]} - {""}, {row[0].strip() for row in rows}
    shared = {*map(str.casefold, above)} & {*map(str.casefold, beside)}
    has_numbers = any(numerals.is_numeral(row[1]) for row in rows if row[1:])
    if has_numbers and len(shared) >= max(len(rows) / 2, 2) and above != beside:
        raise ValueError(
            "expected a matrix with the same labels above it and beside it; only one side has "
            f"{listed(sorted(beside - above or above - beside))}."
        )


def _as_list(table: Table) -> list[list[str]] | None:
    """Return the rows if each could be two nodes and perhaps a weight, or else None."""
    rows = [[cell.strip() for cell in row] for row in table.sample[table.has_header :]]
    if pair := names.ends_among(table.titles):
        places = [[*map(names.role_of, table.titles)].index(role) for role in pair] + [-1]
        rows = [[row[k] for k in places if k < len(row)] for row in rows]
    elif table.titles[:1] == [""]:
        rows = [row[1:] for row in rows]
    rows = [list(filter(None, row)) for row in rows]
    if {*map(len, rows)} not in ([{3}] if table.request.kind == "qubo" else [{2}, {3}]):
        return None
    for cell in (cell for row in rows for cell in row[:2]):
        label = labels.from_cell(cell)
        if numerals.is_numeral(cell) and not (isinstance(label, int) and label >= 0):
            return None
    return rows


def _is_usual_list(rows: list[list[str]], *, is_qubo: bool) -> bool:
    """Return whether the rows look like a list that someone would write.

    For a QUBO, the variables are numbered consecutively, no pair is repeated and no coefficient is
    0. For a graph, there is no loop or repeated edge, and the nodes are numbered consecutively or
    some of them are in two edges.
    """
    pairs = [tuple(map(labels.from_cell, row[:2])) for row in rows]
    nodes = {node for pair in pairs for node in pair}
    is_numbered = labels.are_numbered(nodes)
    if is_qubo:
        has_zero = any(labels.from_cell(row[2]) == 0 for row in rows)
        return is_numbered and len({*pairs}) == len(pairs) and not has_zero
    edges = {frozenset(pair) for pair in pairs if pair[0] != pair[1]}
    return len(edges) == len(pairs) and (is_numbered or len(nodes) < 2 * len(pairs))


def _is_usual_matrix(entries: Terms) -> bool:
    """Return whether the matrix looks like that of a graph: it is symmetric or triangular.

    A list of two rows is often symmetric by chance, so a 2 x 2 matrix must also have a zero
    diagonal.
    """
    is_telling = len(entries.labels) > 2 or not matrices.has_diagonal(entries)
    return is_telling and one_triangle(entries) is not None
