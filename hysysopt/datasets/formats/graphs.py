"""GraphML and GML, through networkx, which is imported only for them."""

import io
import re
from collections.abc import Callable
from typing import Any

from hysysopt.datasets.formats.base import Format, Request, as_text, option
from hysysopt.datasets.formats.lines import number
from hysysopt.datasets.formats.tables.labels import INTEGER
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.terms import from_edges

_WEIGHTS = "weight", "value"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _parse_graphml(content: bytes, request: Request) -> MaxCut:
    import networkx as nx

    graphs = _parsed("GraphML", lambda: list(nx.GraphMLReader()(string=content.lstrip())))
    if not graphs:
        raise ValueError("expected a <graph> in GraphML's namespace; this is other XML.")
    graph = graphs[request.pick(len(graphs))]
    return _to_problem(graph, list(graph), graph.graph.get("edge_default", {}), request)


def _parse_gml(content: bytes, request: Request) -> MaxCut:
    import networkx as nx

    text = as_text(content).read()
    graph = _parsed("GML", lambda: nx.parse_gml(text, label=None))
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    return _to_problem(graph, labels if len({*labels}) == len(graph) else list(graph), {}, request)


def _parsed(format_name: str, parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except MemoryError:
        raise
    except Exception as error:
        # networkx lets errors of every class through when a file is damaged.
        raise ValueError(f"expected {format_name}; {str(error)[:200]!a}.") from None


def _to_problem(
    graph: Any, labels: list[Any], defaults: dict[str, Any], request: Request
) -> MaxCut:
    if graph.is_directed():
        raise ValueError(
            'expected an undirected graph. Save it with edgedefault="undirected" in GraphML, or '
            "'directed 0' in GML; the weights of opposite edges then add up."
        )
    if all(INTEGER.fullmatch(str(label)) for label in labels):
        labels = list(map(int, labels))
    label_of, edges = dict(zip(graph, labels, strict=True)), list(graph.edges(data=True))
    key = _weight_key({*defaults, *(key for edge in edges for key in edge[2])}, request)
    weights = []
    for u, v, data in edges:
        given = data.get(key, defaults.get(key or "", 1))
        if (weight := number(str(given).strip())) is None:
            raise ValueError(f"expected a weight on the edge {u!a} - {v!a}; got {given!a}.")
        weights.append(weight)
    heads, tails = ([label_of[edge[end]] for edge in edges] for end in (0, 1))
    return MaxCut(from_edges(heads, tails, weights, "the file", labels), name=request.name)


def _weight_key(keys: set[str], request: Request) -> str | None:
    present = sorted(keys - {"id", "label"})
    for wanted in _WEIGHTS if request.column is None else [str(request.column).lower()]:
        for key in sorted(keys, reverse=True):
            if key.lower() == wanted:
                return key
    if request.column is not None:
        raise ValueError(f"{option('column')} must be one of {present!a}; got {request.column!a}.")
    if present:
        request.warn(f"each edge weighs 1. To use one of {present!a}, give {option('column')}.")
    return None


def _with_text_labels(problem: MaxCut) -> Any:
    import networkx as nx

    return nx.relabel_nodes(problem.to_networkx(), str)


def _render_graphml(problem: MaxCut) -> str:
    import networkx as nx

    graph, file = _with_text_labels(problem), io.BytesIO()
    if any(map(_NOT_IN_XML.search, graph)):
        raise ValueError("XML cannot hold a label with a control character; use the format 'json'.")
    nx.write_graphml_xml(graph, file, named_key_ids=True)
    return file.getvalue().decode()


def _render_gml(problem: MaxCut) -> str:
    import networkx as nx

    return "".join(f"{line}\n" for line in nx.generate_gml(_with_text_labels(problem)))


GRAPHML = Format(
    "graphml",
    (".graphml",),
    (MaxCut,),
    "graphs in GraphML",
    _parse_graphml,
    _render_graphml,
    options=("index", "column"),
)
GML = Format(
    "gml", (".gml",), (MaxCut,), "graphs in GML", _parse_gml, _render_gml, options=("column",)
)
