"""Tables with a row for each edge of a graph, or for each term of a QUBO."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import NO_COLUMN, option
from hysysopt.datasets.formats.readings import Reading, ambiguity, choose
from hysysopt.datasets.formats.tables import bulk, labels, names, numerals
from hysysopt.datasets.formats.tables.edges import Edges, edges_in, is_listed_both_ways
from hysysopt.datasets.formats.tables.table import Column, Table
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.qubo import QUBO

_YEARS, _UNIX_TIMES = (1900, 2100), (5 * 10**8, 2 * 10**9)
_N_CHECKED = 1000
# SNAP calls the weight of a signed edge its sign.
_LIKE_WEIGHTS = "sign", *names.COEFFICIENTS
AS_ITEMS = Reading("a subset sum or a knapsack", {"capacity": ...})


def parse(table: Table) -> Problem:
    """Return the graph or the QUBO, or refuse a table that can be read in several ways."""
    table = _with_settled_header(table)
    pair = names.ends_among(table.titles)
    # The fast path needs the nodes in the first two columns.
    if not table.titles or pair == tuple(map(names.role_of, table.titles[:2])):
        table.columns = bulk.columns_of(table) or table.columns
    ends = [table.named(role)[0] for role in pair] if pair else _first_two(table)
    edges = edges_in(table, *ends)
    _check_comments(table, edges)
    if _may_be_pandas_header(table, edges):
        raise table.header_in_doubt("an edge")
    request, readings = table.request, []
    if not request.weighs_edges:
        if request.column not in (None, NO_COLUMN):
            raise ValueError(f"{option('column')} names weights of edges, which this kind ignores.")
        table.request = replace(request, column=None)
    weights, are_evident = _weight_columns(table, ends)
    if not request.weighs_edges:
        # Weights are only read to tell the loops of weight 0, which are no edges.
        weights, are_evident = weights if are_evident and edges.are_loops.any() else [None], True
    is_evident_list = pair or request.layout or table.is_declared_a_graph
    if not is_evident_list and (unlikely := _first_unlikely_node(edges)) is not None:
        as_list = [AS_ITEMS] * (not request.kind) + [Reading("a list", {"layout": "list"})]
        raise ambiguity(
            as_list, request, f"the table is no square matrix, and {unlikely} is unlike a node"
        )
    are_nodes = is_evident_list or request.kind or _are_nodes(table, edges)
    # There is a reading for each possible column of weights and each possible kind. It can be taken
    # without further options only if neither the nodes nor the weights are in doubt.
    for weight in weights:
        kinds = _kinds(table, pair, edges, weight)
        for kind in kinds:
            options: dict[str, Any] = {"kind": kind} if len(kinds) > 1 or not are_nodes else {}
            if not are_evident:
                options["column"] = table.key_of(weight) if weight else NO_COLUMN
            build = partial(_qubo if kind == "qubo" else _graph, table, ends, edges, weight)
            is_evident = are_nodes and are_evident
            readings.append(Reading(_meaning(kind, weight), options, build if is_evident else None))
    if not readings:
        raise ValueError("expected rows of two variables and a coefficient, or a square matrix.")
    if not are_nodes:
        doubt = "the first two columns share no node, so this may be no graph"
        return choose([AS_ITEMS, *readings], request, doubt)
    doubt = "the rows may be edges or terms" if are_evident else "no column is marked as the weight"
    return choose(readings, request, doubt)


def _meaning(kind: str, weight: Column | None) -> str:
    if kind == "qubo":
        return f"a QUBO of the coefficients in {weight}"
    return f"a graph with the weights in {weight}" if weight else "a graph without weights"


def _with_settled_header(table: Table) -> Table:
    """Return the table after deciding whether a first row of text is a header or an edge.

    The doubt arises for two cells, or three without known titles. The row is an edge if one of its
    first two cells occurs again as a node. The table is refused if that holds for known titles such
    as "u" and "v", or if nothing speaks for either: the titles are unknown, they do not occur
    again, and the second row has no number.
    """
    first, second = [*table.sample, []][:2]
    if table.request.header is not None or not table.has_header or len(first) < 2 or not first[0]:
        return table
    pair = names.ends_among(first)
    is_wordy = not any(map(numerals.is_numeral, first + second))
    has_weight = names.role_of(first[-1]) in (*names.EDGE_WEIGHTS, *names.COEFFICIENTS)
    if len(first) > 3 or (len(first) == 3 and (pair or has_weight)):
        return table
    nodes = {cell.strip() for column in table.columns[:2] for cell in column.cells}
    are_nodes = not nodes.isdisjoint(table.titles[:2])
    if (pair and are_nodes) or (is_wordy and not pair and not are_nodes):
        raise table.header_in_doubt("an edge")
    return table.with_header(False) if are_nodes else table


def _may_be_pandas_header(table: Table, edges: Edges) -> bool:
    """Return whether a first row 0, 1 or 0, 1, 2 may be pandas's default header, not an edge.

    That is suspected if the edge from 0 to 1 occurs again, or if it touches no other edge and the
    nodes are not numbered consecutively.
    """
    first = table.sample[0]
    is_open = not table.titles and table.request.header is None and not table.is_edge_list
    if not is_open or first != ["0", "1", "2"][: len(first)] or len(edges.ends) == 1:
        return False
    is_shared = np.isin(edges.ends[1:], edges.ends[0])
    is_repeated = (edges.ends[1:] == edges.ends[0]).all(axis=1).any()
    return bool(is_repeated or not (is_shared.any() or labels.are_numbered(edges.nodes)))


def _first_two(table: Table) -> list[Column]:
    """Return the two columns of nodes, in a table whose titles do not mark them."""
    columns, chosen = table.columns, _chosen_weights(table)
    if chosen and len(columns) > 2:
        columns = [each for each in columns if each is not chosen]
    if table.has_header and len(columns) > 2:
        # Skip the weights, and columns that number the rows. A title such as "user_id" may well be
        # of nodes.
        skipped = "", "id", "no", "nr", "#", "index", "edge", "weight"
        columns = [each for each in columns if each.role not in skipped]
    if len(columns) < 2:
        raise ambiguity([AS_ITEMS], table.request, "the table has no two columns of nodes")
    if len(columns) > 3 and table.request.column is None:
        n_rows = len(columns[0].codes if columns[0].numbers is None else columns[0].numbers)
        raise ValueError(
            f"expected rows of two nodes and perhaps a weight, or a square matrix with the same "
            f"labels on both sides; got {n_rows:,} rows of {len(table.columns):,} cells. For a "
            f"graph, name the columns source and target in a header. For a subset sum or a "
            f"knapsack, give {option('capacity')}."
        )
    doubtful = [each for each in columns[:2] if each.role in (*names.EDGE_WEIGHTS, *_LIKE_WEIGHTS)]
    if doubtful and len(columns) > 2 and table.request.column is None:
        readings = [
            Reading(f"weights in {each}", {"column": table.key_of(each)})
            for each in (*doubtful, columns[2])
        ]
        raise ambiguity(readings, table.request, f"{doubtful[0]} may hold nodes or weights")
    return columns[:2]


def _chosen_weights(table: Table) -> Column | None:
    """Return the column of weights that the option ``column`` names, if it names one."""
    key = table.request.column
    if key is None or (key == NO_COLUMN and not table.named(NO_COLUMN)):
        return None
    return table.chosen(key, "column")


def _first_unlikely_node(edges: Edges) -> Any:
    """Return an early node that looks like a weight or an amount, such as -3 or 1.5, or None."""
    for node in edges.nodes[:_N_CHECKED]:
        if node < 0 if isinstance(node, int) else numerals.is_numeral(node) and not node.isalnum():
            return node
    return None


def _are_nodes(table: Table, edges: Edges) -> bool:
    """Return whether two columns without known titles are evidently the ends of edges."""
    heads, tails = edges.ends.T
    is_head = np.bincount(heads, minlength=len(edges.nodes)) > 0
    if is_head[tails].any():
        return True
    # No node is in both columns, so this is a bipartite graph, or items with their amounts. Items
    # are unlikely if the first column repeats a label, if the two columns together are numbered
    # consecutively, or if the cells are separated by spaces.
    are_alike = len({*map(type, edges.nodes)}) == 1
    is_no_item = (
        is_head.sum() < len(heads) or labels.are_numbered(edges.nodes) or table.delimiter == " "
    )
    return not table.titles and are_alike and is_no_item


def _check_comments(table: Table, edges: Edges) -> None:
    """Refuse a table if its lines like "#3 4" may have been read the wrong way.

    Where they were dropped as comments, a node with such a mark in the second column suggests that
    they are edges. Where they were kept as edges, the lack of one suggests that they are comments.
    """
    if not table.comments.has_unspaced or table.comments.is_of_a_graph:
        return
    is_marked = np.array([str(node).startswith(("#", "%")) for node in edges.nodes])
    in_heads, in_tails = (is_marked[ends].any() for ends in edges.ends.T)
    doubt = "a line that starts with # or % may be a comment or an edge"
    if table.is_edge_list and in_tails:
        raise ambiguity([Reading("an edge", {"format": "tsv"})], table.request, doubt)
    if not table.is_edge_list and in_heads and not in_tails:
        line = table.line_of(int(is_marked[edges.ends[:, 0]].argmax()))
        doubt = f"line {line} may be a comment or an edge. If it is an edge, put its node in quotes"
        raise ambiguity([Reading("a comment", {"format": "edgelist"})], table.request, doubt)


def _weight_columns(table: Table, ends: list[Column]) -> tuple[Sequence[Column | None], bool]:
    """Return the columns that may hold the weights, and whether the choice is evident.

    None in place of a column stands for a weight of 1 on every edge.
    """
    is_qubo = table.request.kind == "qubo"
    if table.request.column is not None:
        if (chosen := _chosen_weights(table)) in ends:
            raise ValueError(f"{option('column')} must name the weights; {chosen} holds nodes.")
        return [chosen], True
    if not table.titles:
        others = table.columns[2:]
        is_doubtful = others and not is_qubo and _are_times(table, others[0])
        return ([*others, None], False) if is_doubtful else (others or [None], True)
    for roles in names.EDGE_WEIGHTS, _LIKE_WEIGHTS:
        if named := [each for each in table.named(*roles) if each not in ends]:
            return named, len(named) == 1
    numeric = table.numeric(but=ends)
    return [*numeric, None], len(numeric) <= is_qubo


def _are_times(table: Table, column: Column) -> bool:
    """Return whether a column's integers all look like years, or all like Unix times."""
    numbers = table.numbers(column, "weight")
    least, most = numbers.min(), numbers.max()
    is_within = any(low <= least and most <= high for low, high in (_YEARS, _UNIX_TIMES))
    return numbers.dtype.kind == "i" and is_within


def _kinds(
    table: Table, pair: tuple[str, str] | None, edges: Edges, weight: Column | None
) -> list[str]:
    """Return the kinds that the rows may state: "maxcut", "qubo", both or neither.

    They may be a QUBO's terms if the titles suggest that, or if a row joins a variable to itself
    with a weight other than 0, which would mean nothing in a cut.
    """
    if table.request.kind:
        return [table.request.kind] * bool(weight or table.request.kind == "maxcut")
    if weight is None or table.is_declared_a_graph:
        return ["maxcut"]
    if pair in names.GRAPH_ENDS and weight.role not in names.ONLY_COEFFICIENTS:
        return ["maxcut"]
    is_of_terms = pair and weight.role not in names.EDGE_WEIGHTS
    has_diagonal = edges.are_loops.any() and table.numbers(weight, "weight")[edges.are_loops].any()
    return ["maxcut", "qubo"] if is_of_terms or has_diagonal else ["maxcut"]


def _graph(table: Table, ends: list[Column], edges: Edges, weight: Column | None) -> Problem:
    request, n_rows = table.request, len(edges.ends)
    terms = edges.with_weights(
        table.numbers(weight, "weight") if weight else np.ones(n_rows, np.int64)
    )
    _warn_of_labels(table, edges)
    if request.weighs_edges and (n_loops := np.count_nonzero(terms.weights[edges.are_loops])):
        request.warn(f"rows that join a node to itself are left out: {n_loops:,} of {n_rows:,}.")
    used = f"edges from {ends[0]} to {ends[1]}"
    if request.weighs_edges:
        used += f", weights from {weight}" if weight else ", each of weight 1"
    is_snaps = table.comments.is_of_a_graph and not table.comments.konect_layout
    if is_snaps and not weight and is_listed_both_ways(edges):
        terms, used = terms.where(terms.rows <= terms.columns), f"{used}, each listed both ways"
    return request.graph(terms)._with(_columns_used=used)


def _qubo(table: Table, ends: list[Column], edges: Edges, weight: Column | None) -> QUBO:
    assert weight
    terms, request = edges.with_weights(table.numbers(weight, "coefficient")), table.request
    _warn_of_labels(table, edges)
    used = f"variables from {ends[0]} and {ends[1]}, coefficients from {weight}"
    return QUBO(terms, sense=request.sense or "min", name=request.name)._with(_columns_used=used)


def _warn_of_labels(table: Table, edges: Edges) -> None:
    """Warn of a node that looks like a missing value, or like another node spelled differently."""
    if table.columns[0].numbers is None and (doubt := labels.doubt_about(edges.nodes)):
        table.request.warn(doubt)


def rows(graph: Graph) -> Iterator[Sequence[str]]:
    """Yield a header and the edges, in an order from which `parse` restores that of the nodes.

    A reader numbers the nodes as they first appear, so the edges are sorted by their higher node. A
    node that would then appear too late, or not at all, gets a loop of weight 0.
    """
    nodes, heads, tails, weights = graph._terms()
    n = len(nodes)
    is_placed = np.bincount(tails, minlength=n) > 0
    is_placed[heads if isinstance(nodes, range) else heads[tails == heads + 1]] = True
    loops = np.flatnonzero(~is_placed)
    heads, tails = np.append(heads, loops), np.append(tails, loops)
    order = np.lexsort((-heads, tails))
    cells = labels.to_cells(nodes)
    yield "source", "target", "weight"
    yield from zip(
        map(cells.__getitem__, heads[order].tolist()),
        map(cells.__getitem__, tails[order].tolist()),
        map(numerals.unmistakable, map(str, np.pad(weights, (0, len(loops)))[order].tolist())),
        strict=True,
    )
