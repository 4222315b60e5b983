"""Every way to give MaxCut, QUBO and Ising their terms, and every way to get that wrong."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hysysopt import QUBO, Ising, MaxCut
from tests import naive

EDGES = [(0, 1, 2), (1, 2, -3), (0, 3, 5), (2, 3, 7)]
UPPER = np.array([[0, 2, 0, 5], [0, 0, -3, 0], [0, 0, 0, 7], [0, 0, 0, 0]])
EVERY = naive.all_solutions(4)


def weighted(edges, kind=nx.Graph, weight="weight"):
    graph = kind()
    graph.add_weighted_edges_from(edges, weight=weight)
    return graph


@pytest.mark.parametrize(
    "build",
    [
        lambda: MaxCut(weighted(EDGES)),
        lambda: MaxCut(weighted(EDGES[::-1], nx.MultiGraph)),
        lambda: MaxCut(weighted(EDGES, weight="cost"), weight="cost"),
        lambda: MaxCut(UPPER),
        lambda: MaxCut(UPPER.T.tolist()),
        lambda: MaxCut((UPPER + UPPER.T + np.eye(4)).astype(np.float32)),
        lambda: MaxCut(sp.csr_matrix(UPPER + UPPER.T)),
        lambda: MaxCut(sp.dok_array(UPPER.astype(np.int8))),
        lambda: MaxCut(pd.DataFrame(UPPER + UPPER.T).iloc[::-1]),
        lambda: MaxCut({(v, u): w for u, v, w in EDGES}),
        lambda: MaxCut.from_edges(iter(EDGES)),
        lambda: MaxCut.from_edges(np.array(EDGES, float)),
        lambda: MaxCut.from_edges(pd.DataFrame(EDGES, columns=["u", "v", "w"])),
        lambda: MaxCut.from_edges(nx.to_pandas_edgelist(weighted(EDGES)).iloc[:, ::-1]),
        lambda: MaxCut.from_edges(weighted(EDGES).edges(data="weight")),
    ],
)
def test_each_form_of_a_graph_is_the_same_problem(build):
    problem = build()
    assert problem.labels == (0, 1, 2, 3)
    assert problem.evaluate(EVERY).tolist() == [naive.cut(EDGES, x) for x in EVERY]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.ndarray.tolist,
        sp.coo_array,
        pd.DataFrame,
        lambda matrix: dict(np.ndenumerate(matrix)),
        lambda matrix: nx.from_numpy_array(matrix, create_using=nx.DiGraph),
    ],
)
def test_each_form_of_a_matrix_is_the_same_problem(form):
    J = UPPER + 2 * UPPER.T
    h, Q = [1, 0, -2, 4], J + np.diag([3, 0, -1, 2])
    assert QUBO(form(Q)).evaluate(EVERY).tolist() == [naive.qubo(Q, x) for x in EVERY]
    for field in h, dict(reversed(list(enumerate(h)))), pd.Series(h):
        assert Ising(field, form(J)).evaluate(EVERY).tolist() == [
            naive.ising(h, J, x) for x in EVERY
        ]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(-(2**55), 2**55))))
def test_repeated_edges_add_and_loops_never_count_exactly(edges):
    problem, every = MaxCut.from_edges(edges, n_nodes=5), naive.all_solutions(5)
    assert problem.evaluate(every).tolist() == [naive.cut(edges, x) for x in every]


def test_labels_follow_node_order_or_first_appearance():
    graph = nx.Graph()
    graph.add_nodes_from("zyx")
    graph.add_edge("x", "y")
    assert MaxCut(graph).labels == ("z", "y", "x")
    assert QUBO({("b", "a"): 1, ("c", "c"): 1}).labels == ("b", "a", "c")
    assert QUBO({(2, 0): 1, (1, 1): 1}).labels == (0, 1, 2)
    assert Ising({"q": 1}, {("p", "q"): 1}).labels == ("q", "p")


def test_solutions_decode_by_label():
    assert MaxCut({("a", "b"): 1, ("b", "c"): 1}).decode([0, 1, 0]) == ({"a", "c"}, {"b"})
    assert QUBO({("a", "b"): 1}).decode([1, 0]) == {"a": 1, "b": 0}
    assert Ising(None, {("a", "b"): 1}).decode([1, 0]) == {"a": 1, "b": -1}


def test_a_missing_weight_is_one():
    graph = nx.Graph([(0, 1), (1, 2, {"weight": 4})])
    assert MaxCut(graph).evaluate([0, 1, 0]) == 5
    assert MaxCut(graph, weight=None).evaluate([0, 1, 0]) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MaxCut(nx.DiGraph([(0, 1)])), "undirected. Pass graph.to_undirected"),
        (lambda: MaxCut([[0, 1], [2, 0]]), "symmetric or triangular"),
        (lambda: MaxCut(nx.path_graph(3), weight="cost"), "weight='cost' is on no edge"),
        (lambda: MaxCut(np.ones((2, 3))), r"graph must be a square matrix; got shape \(2, 3\)"),
        (lambda: MaxCut("G1"), "graph must be a matrix, a networkx graph or a dict"),
        (lambda: MaxCut.from_edges([(0, 1, 2, 3)]), r"edges must be rows \(u, v\)"),
        (lambda: MaxCut.from_edges([(0, 1, "2")]), "edges must hold real numbers; got '2'"),
        (lambda: MaxCut.from_edges([(0, None)]), "label in edges is missing"),
        (lambda: MaxCut.from_edges([(0, 5)], n_nodes=3), "nodes are 0 to 2; got 5"),
        (lambda: MaxCut.from_edges([(0, 1)], n_nodes=10**12), "n_nodes must be .* to 100,000,000"),
        (lambda: MaxCut.from_edges([(0, 1, 2**64)]), "too large for 64 bits"),
        (lambda: MaxCut.from_edges([(0, 1, 2**61), (1, 2, 2**61)]), r"less than 2\*\*62"),
        (lambda: QUBO([[1j]]), "Q must hold real numbers"),
        (lambda: QUBO([[1, 2], [3]]), "rows of equal length"),
        (lambda: QUBO({0: 1}), "keys of Q must be pairs"),
        (lambda: QUBO([[1]], sense="maximize"), "sense must be 'min' or 'max'"),
        (lambda: QUBO([[1]], offset=np.nan), "offset must be a finite number"),
        (lambda: QUBO([[1]], best_known="3"), "best_known must be a finite number"),
        (lambda: QUBO([[1e308]]), "less than 1e300"),
        (lambda: Ising([0, 0], np.eye(2)), "J must have nothing on its diagonal"),
        (lambda: Ising([1], UPPER), "h must have an entry for each of the 4 variables"),
        (lambda: Ising({9: 1}, UPPER), "h names 9"),
        (lambda: Ising([1, 2], {("a", "b"): 1}), "h must be a dict or a Series"),
    ],
)
def test_a_bad_instance_is_refused_by_name(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
