"""Tables with a row for each edge: source, target and perhaps weight."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.datasets.formats.base import Request, option
from hysysopt.datasets.formats.entries import Entry, read_entries
from hysysopt.datasets.formats.lines import Lines, number
from hysysopt.datasets.formats.tables import labels, numerals
from hysysopt.datasets.formats.tables.table import Column, Table
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import Terms, as_weights

_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("node1", "node2"),
    ("u", "v"),
    ("i", "j"),
]
_WEIGHTS = "weight", "w"
NAMES = {*chain(*_ENDS), *_WEIGHTS}
_ROW_NUMBERS = "", "id", "no", "nr", "#", "index"
# Nodes such as 007 and 12e4 are text. Apart, these patterns scan faster than joined.
_CODES = [re.compile(each) for each in (rb" 0[0-9]", rb"-00", rb"e[0-9]")]
_TO_SPACES = bytes.maketrans(b"\r\n,\t", b"    ")
_CURE = (
    "For a graph, name the columns source and target in a header. For a subset sum, give "
    f"{option('capacity')}."
)


def parse(table: Table, request: Request) -> MaxCut:
    """Return the graph, with its nodes in order of first appearance."""
    ends = _named_ends(table) or _first_two(table)
    weight = _weight_column(table, ends, request)
    nodes, positions = _nodes(table, ends)
    if doubt := labels.doubt_about(nodes) or _doubt_about_first_row(table, ends):
        request.warn(doubt)
    if weight is None:
        weights = np.ones(len(positions), np.int64)
    else:
        values = list(map(number, table.numerals(weight, "a weight")))
        if None in values:
            raise table.expected(weight, values.index(None), "a finite weight")
        weights = as_weights(values, "the file")[weight.codes]
    return _graph(nodes, positions, weights, request)


def parse_numbered(content: bytes, request: Request) -> MaxCut | None:
    """Return what `parse` would, several times as fast, if the file is nothing but plain numbers.

    Large lists are like that. Anything else, and any fault, gives None.
    """
    first, _, rest = content.lstrip().partition(b"\n")
    delimiter = b"\t" if b"\t" in first else b","
    names = tuple(first.lower().strip().decode("ascii", "replace").split(delimiter.decode()))
    has_header = names[:2] in _ENDS and names[2:] in ((), *zip(_WEIGHTS))
    body, width = (rest, len(names)) if has_header else (content, 3)
    # Between tabs, a point may mark thousands.
    allowed = b"0123456789-\r\n" + (b"\t" if delimiter == b"\t" else b",.e")
    if content.startswith(delimiter.join([b"0", b"1", b"2"])):
        return None
    words = b" " + body.translate(_TO_SPACES)
    if body.translate(None, allowed) or any(code.search(words) for code in _CODES):
        return None
    entry = Entry("edges", "", range(10**15), n_numbers=width - 2)
    try:
        heads, tails, *given = read_entries(Lines(body.replace(delimiter, b" ")), entry, None)
    except ValueError:
        return None
    if not len(heads) or body.count(delimiter) != len(heads) * (width - 1):
        return None
    nodes, positions = np.unique(np.column_stack([heads, tails]), return_inverse=True)
    weights = given[0] if given else np.ones_like(heads)
    return _graph(nodes.tolist(), positions, weights, request)


def _named_ends(table: Table) -> list[Column]:
    found = (table.named(source)[:1] + table.named(target)[:1] for source, target in _ENDS)
    return next((pair for pair in found if len(pair) == 2), [])


def _first_two(table: Table) -> list[Column]:
    """Return the first two columns, if nothing speaks against their being the ends of edges."""
    columns = table.columns
    if table.has_header and len(columns) > 2:
        if [*map(str.strip, columns[0].cells)] == [each.title for each in columns[1:]]:
            raise ValueError("expected a row for each edge; this looks like an adjacency matrix.")
        columns = [each for each in columns if each.name not in _ROW_NUMBERS]
    ends = columns[:2]
    if len(ends) < 2 or len(table.columns) > 3 + table.has_header:
        raise ValueError(f"expected rows of two nodes and perhaps a weight. {_CURE}")
    heads, tails = ({*map(str.strip, column.cells)} for column in ends)
    if table.has_header and any(column.title in heads | tails for column in ends):
        table.load(has_header=False)
        return _first_two(table)
    if heads.isdisjoint(tails) and (table.has_header or len(table.columns) == 2):
        raise ValueError(f"the first two columns share no node, so this may be no graph. {_CURE}")
    has_numbers = any(numerals.is_numeral(column.cells[0]) for column in table.columns)
    if table.has_header and not has_numbers:
        raise ValueError(f"line {table.line_of(-1)} may be a header or an edge. {_CURE}")
    return ends


def _doubt_about_first_row(table: Table, ends: list[Column]) -> str | None:
    if table.has_header:
        nodes = {cell.strip() for column in ends for cell in column.cells}
        if any(column.title in nodes for column in ends):
            return f"line {table.line_of(-1)} is read as a header, though its names are also nodes."
    elif all(column.cells[0] == str(k) for k, column in enumerate(table.columns)) and not any(
        {"0", "1"} & {column.cells[code] for code in column.codes[1:]} for column in ends
    ):
        return f"line {table.line_of(0)} is read as an edge, though pandas writes such a header."
    return None


def _weight_column(table: Table, ends: list[Column], request: Request) -> Column | None:
    if request.column is not None:
        return table.chosen(request.column, "column")
    others = [column for column in table.columns if column not in ends]
    if table.has_header:
        numeric = [each for each in others if any(map(numerals.is_like_a_number, each.cells))]
        others = table.named(*_WEIGHTS) or [
            each for each in numeric if each.name not in _ROW_NUMBERS
        ]
    if len(others) > 1:
        raise ValueError(
            f"the weights may be in {table.in_words(others)}. Say which with {option('column')}."
        )
    return others[0] if others else None


def _nodes(table: Table, ends: list[Column]) -> tuple[list[Hashable], NDArray[np.int64]]:
    """Return the labels, and the places among them of each row's two ends."""
    places: dict[Any, int] = defaultdict(count().__next__)
    codes = []
    for column in ends:
        stripped = list(map(str.strip, column.cells))
        if "" in stripped:
            raise table.expected(column, stripped.index(""), "a node in both columns")
        found = map(places.__getitem__, map(labels.from_cell, column.cells))
        codes.append(np.fromiter(found, np.int64, len(column.cells))[column.codes])
    return list(places), np.column_stack(codes)


def _graph(nodes: list[Any], ends: NDArray[Any], weights: NDArray[Any], request: Request) -> MaxCut:
    """Put the nodes in order of first appearance, unless they are exactly 0 to n - 1."""
    in_order: Sequence[Hashable] = range(len(nodes))
    if {*nodes}.issuperset(in_order):
        places = np.array(nodes)
    else:
        first = np.full(len(nodes), ends.size)
        np.minimum.at(first, ends.ravel(), np.arange(ends.size))
        order = np.argsort(first)
        in_order, places = tuple(map(nodes.__getitem__, order.tolist())), np.argsort(order)
    heads, tails = places[ends].T
    if n_loops := np.count_nonzero(weights[heads == tails]):
        request.warn(f"rows that join a node to itself are left out: {n_loops:,} of {len(ends):,}.")
    return MaxCut(Terms(in_order, heads, tails, weights), name=request.name)


def rows(graph: MaxCut) -> Iterator[Sequence[str]]:
    """Yield a header and the edges, so that the nodes first appear in their own order.

    A node that no edge would bring in at its turn gets a loop of weight 0.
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
