import weakref

import numpy as np

from hysysopt import MaxCut
from hysysopt.forms.per_graph import per_graph


@per_graph
def scaled(graph, factor, *, calls):
    calls.append(factor)
    return factor * graph.weights[graph.neighbours.argsort(kind="stable")]


def test_a_result_is_kept_for_the_same_arrays_and_key_alone():
    graph, calls = MaxCut({(0, 1): 2, (1, 2): 3}).couplings, []
    assert scaled(graph, 2, calls=calls) is scaled(graph._replace(), 2, calls=calls)
    assert calls == [2]
    others = graph._replace(neighbours=graph.neighbours[::-1]), graph._replace(weights=np.arange(4))
    for each, factor in (graph, 3), (others[0], 3), (others[1], 3), (graph, 3):
        expected = scaled.__wrapped__(each, factor, calls=[])
        np.testing.assert_array_equal(scaled(each, factor, calls=calls), expected)


def test_a_result_is_freed_with_its_graph():
    graph = MaxCut({(0, 1): 2}).couplings
    result = weakref.ref(scaled(graph, 2, calls=[]))
    assert result() is not None
    del graph
    assert result() is None
