"""Detecting a file's format from its content, where the suffix does not tell it.

A signature, such as a line "p cnf", decides first. Next comes a header of counts, such as "nodes
edges", that matches the rest of the file. Any other text is read as a table.
"""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats import FORMATS, arrays, biqmac, coo, dimacs, knapsack, mip, mtx, opb
from hysysopt.datasets.formats.base import Format, Request, as_text, option
from hysysopt.datasets.formats.compression import ZIP_SIGNATURE, files_in_zip
from hysysopt.datasets.formats.lines import Lines, number
from hysysopt.datasets.formats.readings import AmbiguityError, Reading, ambiguity, choose
from hysysopt.datasets.formats.tables import comments

# The tests on the start of a file look at this many lines, or this many bytes.
_N_SAMPLED, _HEAD = 50, 1 << 16
# The format that each word after the "p" of a DIMACS-style header stands for.
_AFTER_P = {"qubo": "qbsolv", "cnf": "cnf", "wcnf": "wcnf"} | dict.fromkeys(
    dimacs.GRAPH_WORDS, "dimacs"
)
# A line with a comma or a semicolon that comes before any comment, dict or tuple.
_DELIMITED = re.compile(rb"(?:\A|[\r\n])[^#%{(\r\n]*[,;]")
# The formats with a header of counts whose other lines may be pairs of nodes.
_FORMATS_OF_EDGES = "rudy", "biqmac", "metis"
Rows = list[list[str]]


def binary_format(content: bytes, request: Request) -> Format | None:
    """Return the binary format that the content has, or None if it has none that is read."""
    if content.startswith(ZIP_SIGNATURE):
        return archive_format(files_in_zip(content, request.most_bytes))
    return FORMATS["npy"] if content.startswith(arrays.SIGNATURE) else None


def archive_format(names: Collection[str]) -> Format | None:
    """Return the format that a zip archive of these files is, if any."""
    if "xl/workbook.xml" in names:
        return FORMATS["xlsx"]
    return FORMATS["npz"] if names and all(name.endswith(".npy") for name in names) else None


def sharing_suffix(usual: Format, content: bytes) -> Format:
    """Return the suffix's usual format, unless the content is of another that uses the suffix.

    Pisinger's knapsacks end in .csv, and a Matrix Market file may have the suffix of an edge list.
    """
    if usual.name == "csv" and knapsack.is_pisingers(content):
        return FORMATS["knapsack"]
    is_matrix_market = content[: len(mtx.BANNER)].lower() == mtx.BANNER.encode()
    return FORMATS["mtx"] if usual.name == "edgelist" and is_matrix_market else usual


def read_by_content(content: bytes, request: Request, suffix: str) -> Problem:
    """Return the problem in a text of any format."""
    if name := _by_signature(content):
        return FORMATS[name].read(content, request)
    lines = Lines(content, comments=("%",))
    first = lines.next("an instance")
    no_header = lines.expected(
        "a header, such as 'nodes edges'",
        f"If it has none, give {option('format')}: 'edgelist', 'coo' or 'wcnf'. "
        f"For a matrix, give {option('kind')}.",
    )
    # pandas starts the header of a table with a tab, and networkx ends each edge with a dict.
    is_table = lines.text.startswith("\t0\t1") or "{" in lines.text
    rows = [first, *islice(lines, _N_SAMPLED)]
    table = _table_format(content, request)
    if is_table or any(number(words[0]) is None for words in rows[:2]):
        return table.read(content, request)

    # From here on the file starts with numbers, and its first line may be a header of counts.
    # `shaped` are the formats that its first lines look like, and `counted` are those of them that
    # also take the options given.
    names_edges = comments.name_edges(content[:_HEAD])
    shaped = [FORMATS[name] for name in _formats_with_counts(rows, request)]
    counted = [each for each in shaped if each.takes(request)]
    # If a comment names the columns of edges, a matching header does not rule out a table.
    if names_edges:
        counted = [each for each in counted if each.name in _FORMATS_OF_EDGES]
        return _Attempts([table, *counted], content, request).chosen()
    # Lines of different lengths are no table, so only a header of counts or clauses can fit.
    if shaped and any(len(words) != len(first) for words in rows):
        clauses = _clause_formats(rows, request)
        return _Attempts([*(counted or shaped), *clauses], content, request).chosen()
    with_counts = _Attempts(counted, content, request)
    if with_counts.readings:
        return with_counts.chosen()

    # No header of counts matches. Bare numbers are read as a table only with the suffix .txt, with
    # an option, or in a single column. Gset's files have no suffix, so other files may be such a
    # graph that has lost its header.
    may_be_table = suffix == ".txt" or request.options or len(first) == 1
    has_wrong_counts = with_counts.errors and len(first) == 2 and request.kind in (None, "maxcut")
    # If the first line may be a faulty header, report the fault and do not read it as an edge.
    if has_wrong_counts and (not may_be_table or _may_be_counts(first, content)):
        edges = Reading("a list of edges without a header", {"format": table.name})
        fault = with_counts.errors[-1 if _counts_edges(first, content) else 0]
        raise ambiguity([edges], request, str(fault).rstrip("."))
    if may_be_table:
        return _Attempts([table, *_clause_formats(rows, request)], content, request).chosen()
    if _are_clauses(rows):
        return FORMATS["wcnf"].read(content, request)
    raise no_header


class _Attempts:
    """The outcome of reading a whole file in each of several formats.

    ``readings`` has those that fit, and ``errors`` the errors of the formats that gave no problem.
    An ambiguity is put first among the errors, because its message tells which options to give.
    """

    def __init__(self, formats: list[Format], content: bytes, request: Request) -> None:
        self._request = request
        self.readings: list[Reading] = []
        self.errors: list[ValueError] = []
        for each in formats:
            try:
                self._add(each, each.read(content, request))
            except AmbiguityError as error:
                self.errors.insert(0, error)
                self.readings += [
                    reading._replace(options={"format": each.name} | reading.options, build=None)
                    for reading in error.readings
                ]
            except ValueError as error:
                self.errors.append(error)

    def _add(self, format: Format, problem: Problem) -> None:
        meaning = f"a {type(problem).__name__} of {problem.n_variables:,} variables"
        self.readings.append(Reading(meaning, {"format": format.name}, lambda: problem))

    def chosen(self) -> Problem:
        """Return the problem of the only reading. If no format gave one, raise the first error."""
        if not any(reading.build for reading in self.readings):
            raise self.errors[0]
        return choose(self.readings, self._request)


def _by_signature(content: bytes) -> str | None:
    """Return the name of the format that a keyword or mark near the start identifies, if any."""
    head = as_text(content).read(4096).lstrip().lower()
    for start, name in ("{", "json"), ("<", "graphml"), (mtx.BANNER, "mtx"):
        if head.startswith(start):
            return name
    for name, signature in ("opb", opb.SIGNATURE), ("lp", mip.LP_SIGNATURE):
        if signature.match(content):
            return name
    if mip.MPS_SIGNATURE.search(content, 0, _HEAD):
        return "mps"
    if coo.VARTYPE.search(head.encode()):
        return "coo"
    if comments.KONECT.match(head.encode()):
        return "edgelist"
    if knapsack.is_pisingers(content):
        return "knapsack"
    if biqmac.OFFSET.search(content[:_HEAD]):
        return "qs"
    rows = list(islice(Lines(content, comments=("c",)), _N_SAMPLED))
    for words in rows[:1]:
        if words[0] == "p" and words[1:] and words[1] in _AFTER_P:
            return _AFTER_P[words[1]]
    if any(words[0] in ("graph", "graph[") for words in rows) and "[" in head:
        return "gml"
    is_marked = head.startswith("c") or any(words[0] == "h" for words in rows)
    return "wcnf" if is_marked and _are_clauses(rows) else None


def _formats_with_counts(rows: Rows, request: Request) -> Iterator[str]:
    """Yield the formats with a header of counts that the first lines look like, commonest first.

    Only the numbers of words on the lines are compared with the header. Whether its counts match
    the whole file is found out by reading it.
    """
    header, body = rows[0], rows[1:]
    n, width = number(header[0]), len(body[0]) if body else 0
    if None in map(number, header):
        return
    if len(header) == 1 and width == 2:
        yield "orlib"
    if len(header) == 2:
        if width == 1 or (width == n != 3 and len(body) == 1):
            yield "subsetsum"
        if width == 2:
            yield "knapsack"
        if width in (0, 2, 3):
            yield "biqmac" if request.kind == "qubo" else "rudy"
    is_one_line = not body and isinstance(n, int) and len(header) == 1 + 2 * n * n > 9
    if is_one_line or (len(header) == 1 and body) or (len(header) == 2 and width == n and n > 3):
        yield "qaplib"
    if 2 <= len(header) <= 4 and body and _may_be_metis(header, body):
        yield "metis"


def _may_be_metis(header: list[str], body: Rows) -> bool:
    """Return whether the sampled lines may be METIS's lists of neighbours.

    Lines that all have the same length, of up to three words, under a header of two counts are more
    likely of another format. They pass only if n such lines would list each edge exactly twice.
    """
    width, (n, n_edges) = len(body[0]), (number(word) or 0 for word in header[:2])
    if len(header) > 2 or width > 3 or any(len(words) != width for words in body):
        return True
    return width > 1 and n * width == 2 * n_edges


def _may_be_counts(first: list[str], content: bytes) -> bool:
    """Return whether a first line of two numbers may be a header, though no format accepted it.

    It may head a graph whose nodes count from 0. Or it may head a file that was cut short: its
    first number is at least the number of lines, and neither number occurs again, as a node would.
    """
    if _counts_edges(first, content):
        return True
    if (number(first[0]) or 0) < content.count(b"\n"):
        return False
    return {*first}.isdisjoint(chain.from_iterable(islice(Lines(content), 1, None)))


def _counts_edges(first: list[str], content: bytes) -> bool:
    """Return whether the first line is "n m", and exactly m lines of numbers below n follow."""
    n_nodes, n_edges = (number(word) or 0 for word in first)
    if not 0 < n_edges <= content.count(b"\n"):
        return False
    rows = list(islice(Lines(content), 1, int(n_edges) + 2))
    ends = (number(word) for words in rows for word in words)
    are_nodes = (end is not None and 0 <= end < n_nodes and end % 1 == 0 for end in ends)
    return len(rows) == n_edges and all(are_nodes)


def _clause_formats(rows: Rows, request: Request) -> list[Format]:
    """Return a list of the format wcnf if the rows and options fit it, or else an empty list."""
    return [FORMATS["wcnf"]] * (_are_clauses(rows) and FORMATS["wcnf"].takes(request))


def _are_clauses(rows: Rows) -> bool:
    """Return whether each row is a weighted clause: a weight or "h", then literals, then 0.

    Some row must have a literal, because "3 0" is a graph of three nodes and not an empty clause.
    """
    return any(len(words) > 2 for words in rows) and all(
        (words[0] == "h" or number(words[0]))
        and words[1:]
        and words[-1] == "0"
        and all(isinstance(literal := number(word), int) and literal for word in words[1:-1])
        for words in rows
    )


def _table_format(content: bytes, request: Request) -> Format:
    """Return csv if a capacity is given or a comma or semicolon parts cells, or else edgelist."""
    is_spaced = request.capacity is None and not _DELIMITED.search(content[:_HEAD])
    return FORMATS["edgelist" if is_spaced else "csv"]
