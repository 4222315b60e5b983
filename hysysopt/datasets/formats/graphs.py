"""GraphML and GML, through networkx, which is imported only for them."""

import io
import re
from typing import Any

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats import attributes
from hysysopt.datasets.formats.base import Format, Request, as_text, by_library
from hysysopt.datasets.formats.tables.labels import INTEGER
from hysysopt.problems.graphs.kinds import Graph
from hysysopt.problems.maxcut import MaxCut

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _parse_graphml(content: bytes, request: Request) -> Problem:
    import networkx as nx

    with by_library("GraphML"):
        graphs = list(nx.GraphMLReader()(string=content.lstrip()))
    if not graphs:
        raise ValueError("expected a <graph> in GraphML's namespace; this is other XML.")
    graph = graphs[request.pick(len(graphs))]
    return _to_problem(graph, list(graph), graph.graph.get("edge_default", {}), request)


def _parse_gml(content: bytes, request: Request) -> Problem:
    import networkx as nx

    with by_library("GML"):
        graph = nx.parse_gml(as_text(content).read(), label=None)
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    return _to_problem(graph, labels if len({*labels}) == len(graph) else list(graph), {}, request)


def _to_problem(
    graph: Any, labels: list[Any], defaults: dict[str, Any], request: Request
) -> Problem:
    """Return the problem on a networkx graph. ``defaults`` stand in for missing edge attributes."""
    if graph.is_directed():
        raise ValueError(
            'expected an undirected graph. Save it with edgedefault="undirected" in GraphML, or '
            "'directed 0' in GML; the weights of opposite edges then add up."
        )
    if all(INTEGER.fullmatch(str(label)) for label in labels):
        labels = list(map(int, labels))
    label_of, edges = dict(zip(graph, labels, strict=True)), list(graph.edges(data=True))
    heads, tails = ([label_of[edge[end]] for edge in edges] for end in (0, 1))
    data = [defaults | edge[2] for edge in edges]
    default = graph.graph.get("node_default", {})
    nodes = {label_of[node]: default | own for node, own in graph.nodes(data=True)}
    return attributes.graph(heads, tails, data, request, nodes)


def _with_text_labels(problem: Graph) -> Any:
    import networkx as nx

    return nx.relabel_nodes(problem.to_networkx(), str)


def _render_graphml(problem: Graph) -> str:
    import networkx as nx

    graph, file = _with_text_labels(problem), io.BytesIO()
    if any(map(_NOT_IN_XML.search, graph)):
        raise ValueError("XML cannot hold a label with a control character; use the format 'json'.")
    nx.write_graphml_xml(graph, file, named_key_ids=True)
    return file.getvalue().decode()


def _render_gml(problem: Graph) -> str:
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
    # XML states its own encoding.
    is_text=False,
)
GML = Format(
    "gml", (".gml",), (MaxCut,), "graphs in GML", _parse_gml, _render_gml, options=("column",)
)
