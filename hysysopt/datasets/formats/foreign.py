"""Recognising formats that are not read, so that the error can name them and say what to do."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_AS_TABLE = "Save it as .csv or .xlsx."
_AS_ARRAY = "Save its matrix with numpy.save or scipy.sparse.save_npz."
_AS_GRAPH = "Save it as GraphML or as a list of edges."
_NOT_READ = "'hysysopt list' shows the formats that are read."
_FLATZINC = "It is read only by 'solve' and by hysysopt.csp.read_flatzinc."
_UNPACK = "Unpack it."
_HEAD = 4096


class _Known(NamedTuple):
    """A format that is not read: its name, the advice to the user, and how to recognise it."""

    what: str
    cure: str
    suffixes: tuple[str, ...] = ()
    signature: bytes = rb"(?!)"
    """A regular expression for the start of the file. The default never matches."""


_BINARY = (
    _Known("an .xls workbook, or one with a password", _AS_TABLE, signature=rb"\xd0\xcf\x11\xe0"),
    _Known("a Parquet table", _AS_TABLE, signature=rb"PAR1\x15"),
    _Known("an Arrow or Feather table", _AS_TABLE, signature=rb"ARROW1\0"),
    _Known("an SQLite database", _AS_TABLE, signature=rb"SQLite format 3\0"),
    _Known("a MATLAB file", _AS_ARRAY, signature=rb"MATLAB \d\.\d MAT-file"),
    _Known("an HDF5 file", _AS_ARRAY, signature=rb"\x89HDF"),
    _Known("a pickle, which could run code", _AS_ARRAY, signature=rb"\x80[\x02-\x05]"),
    _Known(
        "one of dimod's binary files",
        "Save a BQM with json.dump(bqm.to_serializable(), file).",
        signature=rb"DIMOD(BQM|CQM|DQM|QM)[\x01-\x09]",
    ),
    _Known("a PDF document", _AS_TABLE, signature=rb"%PDF-\d"),
    _Known("a picture", _NOT_READ, signature=rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    _Known("a tar archive", _UNPACK, signature=rb"(?s:.{257})ustar(\x0000|  \0)"),
    _Known("a 7z archive", _UNPACK, signature=rb"7z\xbc\xaf"),
    _Known("a RAR archive", _UNPACK, signature=rb"Rar!\x1a"),
    _Known(
        "UTF-16 without a byte-order mark",
        "Save it as UTF-8.",
        signature=rb"\0?([\t-~]\0){3}",
    ),
)
_ARCHIVES = {
    "META-INF/manifest.xml": _Known("an OpenDocument file", _AS_TABLE),
    "xl/workbook.bin": _Known("an .xlsb workbook", _AS_TABLE),
    "word/document.xml": _Known("a Word document", _AS_TABLE),
    "Index/Document.iwa": _Known("a file of Apple's Numbers or Pages", _AS_TABLE),
    "/data.pkl": _Known("a PyTorch file", _AS_ARRAY),
}
_QAP_SOLUTION = _Known("a file that holds a solution of a QAP", "It is for 'verify'.")
_TEXT = (
    _Known("FlatZinc", _FLATZINC, (".fzn",), rb"(?m)^(var [^:\n]+:|constraint \w+\().*;"),
    _Known("a MiniZinc model", "Run it with minizinc --solver hysysopt.", (".mzn", ".dzn")),
    _Known("a QPLIB model", _NOT_READ, (".qplib",)),
    _Known("an AMPL or GAMS model", _NOT_READ, (".nl", ".mod", ".gms")),
    _Known("a TSPLIB instance", _NOT_READ, (".tsp", ".atsp", ".vrp"), rb"EDGE_WEIGHT_TYPE *:"),
    _Known("a Pajek graph", _AS_GRAPH, (".net", ".paj"), rb"(?im)^\*vertices \d"),
    _Known("a GEXF graph", _AS_GRAPH, (".gexf",), rb"<gexf\b"),
    _Known("a Graphviz graph", _AS_GRAPH, (".dot", ".gv"), rb"\A\s*(strict )?(di)?graph[^\[\n]*\{"),
    _Known("a graph6 or sparse6 graph", _AS_GRAPH, (".g6", ".s6"), rb"\A>>(graph|sparse)6<<"),
    _Known("an adjacency list of networkx", _AS_GRAPH, (".adjlist",)),
    _Known("an hMETIS hypergraph", _NOT_READ, (".hgr",)),
    _Known(
        "a DIMACS flow or path problem, or a PACE graph",
        _AS_GRAPH,
        (".gr",),
        rb"(?m)^p (sp|max|min|asn) \d",
    ),
    _Known("an HTML page", _AS_TABLE, (".html", ".htm"), rb"(?i)<html\b|<table\b"),
    _Known("an XML spreadsheet", _AS_TABLE, signature=rb"<Workbook\b"),
)
# A JSON object is of one of these formats if it has all the keys listed for it.
_RECORDS = {
    ("constraints", "solve"): _Known("FlatZinc in JSON", "Compile the model to .fzn, for 'solve'."),
    ("nodes", "links"): _Known("a graph in node-link JSON", _AS_GRAPH),
    ("nodes", "edges"): _Known("a graph in node-link JSON", _AS_GRAPH),
    ("nodes", "adjacency"): _Known("a graph in adjacency JSON", _AS_GRAPH),
    ("sample_data",): _Known("a SampleSet of dimod", "Save the model itself."),
    ("x", "value"): _Known("a solution", "It is for 'verify'."),
    ("solutions", "counters"): _Known("a checkpoint", "It is for 'solve --checkpoint'."),
    ("schema", "data"): _Known("a table in pandas's JSON", _AS_TABLE),
}


def refuse_binary(content: bytes) -> None:
    """Raise ValueError if the file starts like one of a binary format that is not read."""
    for each in _BINARY:
        if re.match(each.signature, content):
            raise _refusal(each)


def refuse_archive(names: Collection[str]) -> None:
    """Raise ValueError if a zip archive of these files is another program's document."""
    for ending, each in _ARCHIVES.items():
        if any(name.endswith(ending) for name in names):
            raise _refusal(each)


def refuse_record(record: dict[str, Any]) -> None:
    """Raise ValueError if a JSON object is of a format that is not read."""
    for keys, each in _RECORDS.items():
        if record.keys() >= {*keys}:
            raise _refusal(each)


@contextmanager
def named_on_failure(content: bytes, suffix: str) -> Iterator[None]:
    """If reading a text fails and it is of a known format, raise an error that names the format."""
    # A QAP solution is refused before reading, because it could be read as a subset sum.
    if suffix == ".sln":
        raise _refusal(_QAP_SOLUTION)
    try:
        yield
    except ValueError:
        by_content = [each for each in _TEXT if re.search(each.signature, content[:_HEAD])]
        for each in by_content or [each for each in _TEXT if suffix in each.suffixes]:
            raise _refusal(each) from None
        raise


def _refusal(known: _Known) -> ValueError:
    return ValueError(f"this is {known.what}, which is not read as an instance. {known.cure}")
