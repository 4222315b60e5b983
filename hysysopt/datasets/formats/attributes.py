"""Graphs whose edges have named attributes, one of which may be the weight."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import NO_COLUMN, Request, listed, option
from hysysopt.datasets.formats.lines import number
from hysysopt.datasets.formats.readings import Reading, choose
from hysysopt.problems.terms import from_edges

_WEIGHTS, _NAMES = ("weight", "value"), {"id", "label"}


def graph(
    heads: Sequence[Hashable],
    tails: Sequence[Hashable],
    data: Sequence[Mapping[Any, Any]],
    request: Request,
    nodes: Mapping[Hashable, Mapping[Any, Any]] | None = None,
) -> Problem:
    """Return the graph whose edge k joins ``heads[k]`` and ``tails[k]`` and has ``data[k]``.

    The weight is the attribute that the option ``column`` names, or else "weight" or "value". An
    edge without that attribute weighs 1, as in networkx. If the only numeric attributes have other
    names, the user must choose. ``nodes`` come first, even without an edge. Where the kind weighs
    nodes and not edges, their attributes are used in the same way.
    """
    nodes = nodes or {}
    weighed = data if request.weighs_edges else [*nodes.values()] * request.weighs_nodes
    item = "edge" if request.weighs_edges else "node"

    def weighed_by(key: str | None) -> Problem:
        given = [str(each.get(key, 1)) for each in weighed]
        values = {text: number(text.strip()) for text in {*given}}
        for k in (k for k, text in enumerate(given) if values[text] is None):
            name = f"{heads[k]!r} - {tails[k]!r}" if item == "edge" else repr([*nodes][k])
            raise ValueError(f"expected a weight on the {item} {name}; got {given[k][:60]!r}.")
        weights = list(map(values.get, given))
        of_edges = weights if item == "edge" else [1] * len(heads)
        edges = from_edges(heads, tails, of_edges, "the file", nodes)
        of_nodes = dict(zip(nodes, weights, strict=True)).copy if key and item == "node" else None
        used = f"each {item} weighs 1" if key is None else f"weights from {key!r}"
        return request.graph(edges, of_nodes)._with(_columns_used=used)

    keys = sorted({key for each in weighed for key in each if isinstance(key, str)}, reverse=True)
    for wanted in _WEIGHTS if request.column is None else [str(request.column).lower()]:
        for key in keys:
            if key.lower() == wanted:
                return weighed_by(key)
    if request.column not in (None, NO_COLUMN):
        choices = listed([*sorted(keys), NO_COLUMN])
        raise ValueError(f"{option('column')} must be one of {choices}; got {request.column!r}.")
    numeric = {
        key
        for each in (weighed if request.column is None else ())
        for key, value in each.items()
        if key in keys and key not in _NAMES and number(str(value).strip()) is not None
    }
    readings = [Reading(f"weights from {key!r}", {"column": key}) for key in sorted(numeric)]
    readings.append(Reading("no weights", {"column": NO_COLUMN}, partial(weighed_by, None)))
    return choose(readings, request, f"no attribute of the {item}s is called weight")
