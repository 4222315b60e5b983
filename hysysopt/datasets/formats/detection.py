"""Telling the format of a file whose suffix does not."""

from itertools import islice

from hysysopt.datasets.formats import coo, dimacs, knapsack, mtx
from hysysopt.datasets.formats.base import Request, as_text, expected, option
from hysysopt.datasets.formats.lines import Lines, number
from hysysopt.datasets.formats.tables.layout import DELIMITERS

_N_SAMPLED = 50
_AFTER_P = {"qubo": "qbsolv", "cnf": "cnf", "wcnf": "wcnf"} | dict.fromkeys(
    dimacs.GRAPH_WORDS, "dimacs"
)


def detect(content: bytes, request: Request) -> str:
    """Return the name of the format, or raise ValueError with the candidates."""
    return _by_signature(content) or _by_shape(content, request)


def _by_signature(content: bytes) -> str | None:
    head = as_text(content).read(4096).lstrip().lower()
    for start, name in ("{", "json"), ("<", "graphml"), (mtx.BANNER, "mtx"):
        if head.startswith(start):
            return name
    if coo.VARTYPE.search(head.encode()):
        return "coo"
    if knapsack.is_pisingers(content):
        return "knapsack"
    rows = list(islice(Lines(content, comments=("c",)), _N_SAMPLED))
    for words in rows[:1]:
        if words[0] == "p" and words[1:] and words[1] in _AFTER_P:
            return _AFTER_P[words[1]]
    if any(words[0] in ("graph", "graph[") for words in rows) and "[" in head:
        return "gml"
    if (
        len(rows) == 1
        and isinstance(n := number(rows[0][0]), int)
        and len(rows[0]) == 1 + 2 * n * n > 9
    ):
        return "qaplib"
    are_clauses = all(
        (words[0] == "h" or number(words[0])) and words[1:] and words[-1] == "0" for words in rows
    )
    # "3 0" is more likely a graph of three nodes than one empty clause.
    return "wcnf" if are_clauses and any(len(words) > 2 for words in rows) else None


def _by_shape(content: bytes, request: Request) -> str:
    """Go by how many numbers stand in each of the first lines."""
    lines = Lines(content)
    first = lines.next("an instance")
    first_number, first_text = lines.number, lines.text.strip()
    rows, last_text = [], first_text
    for words in islice(lines, _N_SAMPLED):
        rows.append(words)
        last_text = lines.text.strip()
    is_numeric = None not in map(number, first)
    if is_numeric and len(first) == 1 and rows and request.capacity is None:
        if _are_matrices(first[0], rows):
            return "qaplib"
        if len(rows[0]) == 2:
            return "orlib"
    if is_numeric and len(first) == 2 and request.label_column is request.column is None:
        return _under_two_numbers(first, rows)
    has_cells = any(each in last_text for each in DELIMITERS)
    if request.capacity is not None or (has_cells and not (is_numeric and "\t" in first_text)):
        return "csv"
    raise expected(
        first_number,
        "a header, such as 'nodes edges'",
        first_text,
        f"If it has none, give {option('format')}: 'csv' for bare edges, or 'coo' or 'wcnf'.",
    )


def _are_matrices(size: str, rows: list[list[str]]) -> bool:
    width = len(rows[0])
    is_tiny = number(size) == width and list(map(len, rows)) == [width] * 2 * width
    return None not in map(number, rows[0]) and (width > 2 or is_tiny)


def _under_two_numbers(header: list[str], rows: list[list[str]]) -> str:
    n, width = number(header[0]), len(rows[0]) if rows else 3
    if width == 1 or (width == n != 3 and len(rows) == 1):
        return "subsetsum"
    if width == n and width > 3:
        return "qaplib"
    if width != 2:
        return "rudy"
    values = [number(word) for words in rows for word in words]
    if header[0] == header[1] and all(isinstance(v, int) and 1 <= v <= (n or 0) for v in values):
        raise ValueError(
            "the lines may be the items of a knapsack or edges without weights. Give "
            f"{option('format')} as 'knapsack', or a weight to each edge."
        )
    return "knapsack"
