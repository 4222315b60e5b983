"""What the graph kinds take, and what they make of loops, isolated nodes and negative weights."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from hysysopt import (
    Clique,
    Coloring,
    HySySOptimizer,
    IndependentSet,
    MaxCut,
    MaxKCut,
    VertexCover,
)
from hysysopt.datasets import make_planted_coloring, make_rb_graph
from hysysopt.preprocessing import GraphToProblem

EDGES = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")]
KINDS = [(IndependentSet, ()), (Clique, ()), (VertexCover, ()), (Coloring, ()), (MaxKCut, (3,))]


def best(problem):
    return HySySOptimizer(random_state=0).fit(problem).best_


@pytest.mark.parametrize(("kind", "others"), KINDS)
def test_every_form_of_a_graph_gives_the_same_problem(kind, others):
    graph = nx.Graph(EDGES)
    expected = kind(graph, *others)
    assert kind(dict.fromkeys(EDGES, 1), *others) == expected
    assert kind(nx.to_pandas_adjacency(graph, dtype=int), *others) == expected
    assert kind.from_edges(EDGES, *others) == expected
    assert kind(expected.to_networkx(), *others) == expected
    numbered = kind(nx.convert_node_labels_to_integers(graph), *others)
    matrix = nx.to_scipy_sparse_array(graph)
    for same in matrix, matrix.toarray(), np.tril(matrix.toarray()):
        assert kind(same, *others) == numbered
    with pytest.raises(ValueError, match="must be undirected"):
        kind(nx.DiGraph(EDGES), *others)
    with pytest.raises(ValueError, match="needs from 1 to"):
        kind(nx.Graph(), *others)


def test_solutions_have_the_shapes_of_networkx():
    graph = nx.Graph(EDGES)
    graph.add_node("alone")
    assert best(Clique(graph)).decoded == {"a", "b", "c"}
    assert best(IndependentSet(graph, weight={"a": 2})).decoded == {"a", "d", "alone"}
    assert best(VertexCover(graph, weight={"a": 2})).decoded == {"b", "c"}
    colours = best(Coloring(graph)).decoded
    assert (colours.keys(), {*colours.values()}) == (graph.nodes.keys(), {0, 1, 2})
    sets = best(MaxKCut(graph, 7)).decoded
    assert (len(sets), nx.community.is_partition(graph, sets)) == (7, True)
    assert Coloring(graph).evaluate(nx.greedy_color(graph)) == 3
    assert Coloring(graph).evaluate({node: f"colour {colours[node]}" for node in graph}) == 3
    assert MaxKCut(graph, 7).evaluate(sets) == 4


@pytest.mark.parametrize("n_more", [0, 300])
def test_loops_and_negative_weights(n_more):
    graph = nx.Graph([("loop", "loop"), ("loop", "b"), ("b", "debt")])
    graph.add_nodes_from(range(n_more))
    weight, others = {"loop": 10, "debt": -3}, {*range(n_more)}
    assert best(IndependentSet(graph, weight=weight)).decoded == {"b"} | others
    assert best(VertexCover(graph, weight=weight)).decoded == {"loop", "debt"}
    assert best(Clique(graph, weight=weight)).decoded == {"loop", "b"}
    assert best(Clique(graph, weight=[-1] * len(graph))).decoded == set()
    assert (best(Coloring(graph, 2)).value, best(MaxKCut(graph, 3)).value) == (1, 2)
    with pytest.raises(ValueError, match="'loop' has a self-loop"):
        Coloring(graph)


def test_an_edge_counts_whatever_it_weighs_and_however_often_it_is_listed():
    graph = nx.MultiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": -2}), (1, 2, {"weight": 0})])
    assert IndependentSet(graph) == IndependentSet(nx.path_graph(3))
    assert Coloring(graph, 1).evaluate([0, 0, 0]) == 2


def test_the_ways_to_give_node_weights():
    graph = nx.Graph(EDGES)
    nx.set_node_attributes(graph, {"d": 5, "b": 0.5}, "size")
    for weight in "size", {"d": 5, "b": 0.5}, [1, 0.5, 1, 5], pd.Series({"d": 5, "b": 0.5}):
        assert Clique(graph, weight=weight).evaluate({"b", "d"}) == 5.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Clique(nx.Graph(EDGES), weight="size"), "is on no node of the graph"),
        (lambda: Clique(np.eye(2), weight="size"), "needs a networkx graph"),
        (lambda: Clique(np.eye(2), weight=[1]), "a number for each of the 2 nodes"),
        (lambda: Clique(np.eye(2), weight={"x": 1}), "'x', which is no node"),
        (lambda: Clique(np.eye(2), weight=[1, np.nan]), "finite numbers"),
        (lambda: Clique(np.eye(2), weight=[1, 2**50]), r"less than 2\*\*48"),
        (lambda: Clique(np.eye(2)).evaluate({5}), "nodes of the graph; got 5"),
        (lambda: MaxKCut(np.eye(2), 0), "k must be"),
        (lambda: MaxKCut(np.eye(2), 2).evaluate([0, 2]), "from 0 to 1; got 2"),
        (lambda: MaxKCut(np.eye(2), 2).evaluate([0, 0.5]), "from 0 to 1; got 0.5"),
        (lambda: MaxKCut(np.eye(2), 2).evaluate({0: 1}), "each node as a key"),
        (lambda: Coloring(nx.empty_graph(20_000), 10_000), "times the number of nodes"),
        (lambda: GraphToProblem("max-k-cut").transform(np.eye(2)), "needs k"),
        (lambda: GraphToProblem("clique", k=3).transform(np.eye(2)), "k applies only"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_pipeline_poses_graphs_and_problems_as_any_kind():
    graph = nx.petersen_graph()
    pipeline = clone(make_pipeline(GraphToProblem(), HySySOptimizer()))
    values = {"independent-set": 4, "clique": 2, "vertex-cover": 6, "coloring": 3, "maxcut": 12}
    for kind, value in values.items():
        pipeline.set_params(graphtoproblem__kind=kind).fit([graph, MaxCut(graph), Clique(graph)])
        assert [each.best.value for each in pipeline[-1].results_] == [value] * 3
    assert GraphToProblem("max-k-cut", k=3).transform(graph) == MaxKCut(graph, 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_planted_optima_are_those_that_networkx_finds(seed):
    sets = make_rb_graph(9, random_state=seed)
    assert sets == make_rb_graph(9, random_state=seed) != make_rb_graph(9, random_state=seed + 1)
    assert nx.max_weight_clique(nx.complement(sets.to_networkx()), None)[1] == sets.best_known == 9
    problem = make_planted_coloring(200, n_colors=6, degree=40, random_state=seed)
    graph, colours = problem.to_networkx(), best(problem).decoded
    assert nx.max_weight_clique(graph, None)[1] == problem.best_known == len({*colours.values()})
    assert all(colours[u] != colours[v] for u, v in graph.edges)
    assert graph.size() == pytest.approx(200 * 40 / 2, rel=0.05)
