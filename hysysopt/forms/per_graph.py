"""A cache for what fits derive from a graph, which lasts as long as the graph does.

A grid search, a study and an island fit one problem many times. Without the cache, each of those
fits would spend longer on setting up a small or a dense graph than on searching it.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from hysysopt.forms.couplings import Couplings

_Result = TypeVar("_Result")


def per_graph(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Cache the last result of ``function(graph, *key, **others)`` for each graph.

    The result must not depend on ``others``, and nobody may change it. It must not refer to the
    graph's weights either, since the cache lets go of it only when those are freed.
    """
    kept: dict[int, tuple[Any, Any, tuple[Any, ...], _Result]] = {}

    @wraps(function)
    def cached(graph: Couplings, *key: Any, **others: Any) -> _Result:
        identity = id(graph.weights)
        if not (last := kept.get(identity)):
            weakref.finalize(graph.weights, kept.pop, identity, None)
        elif last[0] is graph.indptr and last[1] is graph.neighbours and last[2] == key:
            return last[3]
        result = function(graph, *key, **others)
        kept[identity] = graph.indptr, graph.neighbours, key, result
        return result

    return cached
