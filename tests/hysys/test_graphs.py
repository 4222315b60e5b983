"""Fits of the graph kinds, against networkx and published values."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from hysysopt import (
    QUBO,
    Clique,
    Coloring,
    HySySOptimizer,
    IndependentSet,
    MaxCut,
    MaxKCut,
    MicroGAOptimizer,
    NeighborhoodSearch,
    RandomSearchOptimizer,
    SNSOptimizer,
    VertexCover,
)
from hysysopt.datasets import make_rb_graph, read
from hysysopt.exact import cliques
from hysysopt.forms.moves import Csr
from hysysopt.hysys import nested
from hysysopt.islands import IslandOptimizer
from hysysopt.presolve import node_sets
from hysysopt.problems.graphs.greedy import cores_of, dsatur

GRAPH = nx.gnp_random_graph(130, 0.5, seed=0)
PROBLEMS = {
    "independent set": IndependentSet(GRAPH),
    "clique": Clique(GRAPH),
    "vertex cover": VertexCover(GRAPH),
    "colouring": Coloring(GRAPH),
    "conflicts": Coloring(GRAPH, 2),
    "k-cut": MaxKCut(GRAPH, 4),
}


def fit(problem, **parameters):
    return HySySOptimizer(**{"random_state": 0} | parameters).fit(problem).result_


def weighted(graph, seed):
    weights = np.random.default_rng(seed).integers(1, 200, len(graph)).tolist()
    nx.set_node_attributes(graph, dict(zip(graph, weights, strict=True)), "weight")
    return graph


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("presolve", [True, False])
def test_the_three_kinds_agree_with_networkx(weight, presolve, device):
    graph = weighted(nx.gnp_random_graph(120, 0.4, seed=1), seed=1)
    other, optimum = weighted(nx.complement(graph), seed=1), nx.max_weight_clique(graph, weight)[1]
    problems = [
        kind(each, weight=weight)
        for kind, each in [(Clique, graph), (IndependentSet, other), (VertexCover, other)]
    ]
    results = [
        fit(each, presolve=presolve, device=device, max_evaluations=1e8) for each in problems
    ]
    total = problems[0].evaluate({*graph})
    assert [each.best.value for each in results] == [optimum, optimum, total - optimum]
    assert all(each.best.feasible for each in results)


@pytest.mark.parametrize("n_best", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_branch_and_bound_finds_the_best_cliques_over_many_passes(monkeypatch, n_best, seed):
    monkeypatch.setattr(cliques, "_FIRST_ROOT_WORK", 20)
    graph = nx.gnp_random_graph(90, 0.25, seed)
    graph.add_edges_from((0, node) for node in range(1, 90))
    weights = np.random.default_rng(seed).normal(1, 1, 90)
    rows = Csr.of(nx.to_scipy_sparse_array(graph))
    search = cliques.CliqueSearch(rows, cores_of(rows), weights, n_best)
    while not search.is_complete:
        search.advance(500)
    every = sorted(weights[clique].sum() for clique in nx.enumerate_all_cliques(graph))
    assert search.n_passes > 1
    assert sorted(search.best.values()) == pytest.approx(every[-n_best:])


def test_branch_and_bound_works_across_several_words():
    graph = nx.complete_multipartite_graph(*[30] * 6)
    graph.remove_edges_from(nx.gnp_random_graph(180, 0.2, seed=0).edges)
    result = fit(Clique(weighted(graph, seed=0), weight="weight"))
    assert result.stop_reason == "optimal"
    assert result.best.value == nx.max_weight_clique(graph)[1]


def sparse_with(dense, n=30_000):
    """Return a large sparse graph in which this one is hidden."""
    rng = np.random.default_rng(0)
    ends = np.vstack([rng.integers(n, size=(3 * n, 2)), rng.permutation(n)[np.array(dense.edges)]])
    return sp.coo_array((np.ones(len(ends), bool), np.sort(ends).T), (n, n)).tocsr()


def test_the_clique_of_a_large_graph_only_ever_complements_its_hard_part(monkeypatch):
    sizes, complement = [], node_sets.complement
    monkeypatch.setattr(
        node_sets, "complement", lambda g: sizes.append(g.shape[0]) or complement(g)
    )
    result = fit(Clique(sparse_with(nx.complete_graph(9))))
    assert (result.best.value, result.stop_reason, sizes) == (9, "optimal", [])
    hard = nx.complement(make_rb_graph(25, random_state=0).to_networkx())
    assert fit(Clique(sparse_with(hard)), target=25, max_evaluations=1e10).best.value == 25
    assert len(sizes) == 1
    assert sizes[0] < 2 * len(hard)


def test_an_inner_search_gets_its_patience_after_branch_and_bound(monkeypatch):
    monkeypatch.setattr(nested, "_FIRST_WORK", 1 << 22)
    result = fit(Clique(nx.complement(make_rb_graph(25, random_state=1).to_networkx())))
    assert result.best.value >= 24
    assert result.history["finder"][-1] != "exact"


def test_a_partition_into_cliques_finds_and_proves_the_optimum_in_any_encoding(device):
    problem = make_rb_graph(35, random_state=0)
    graph = problem.to_networkx()
    Q = sp.eye_array(len(graph), dtype=int) - 7 * nx.to_scipy_sparse_array(graph)
    for each, value in (problem, 35), (VertexCover(graph), len(graph) - 35), (QUBO(-Q), -35):
        result = fit(each, device=device, max_evaluations=1e12)
        assert result.best.value == value
        assert result.stop_reason == "optimal"


@pytest.mark.parametrize(
    ("path", "kind", "value"),
    [
        ("dimacs/brock200_1.clq", "clique", 21),
        ("clique/brock400_2.clq.gz", "clique", 29),
        ("dimacs/myciel3.col", "coloring", 4),
        ("dimacs/queen5_5.col", "coloring", 5),
        ("colouring/r250.5.col.gz", "coloring", 65),
        ("colouring/le450_15c.col.gz", "coloring", 15),
    ],
)
def test_published_optima(public_data, path, kind, value):
    result = fit(read(public_data / path, kind=kind), target=value, max_evaluations=3e10)
    assert (result.best.value, result.best.feasible) == (value, True)


@pytest.mark.parametrize(
    ("graph", "value", "bound"),
    [
        (nx.grid_2d_graph(40, 40), 2, 2),
        (nx.cycle_graph(1001), 3, 3),
        (nx.complete_graph(300), 300, 300),
        (nx.mycielski_graph(4), 4, 4),
        (nx.mycielski_graph(6), 6, 3),
    ],
)
def test_a_colouring_is_optimal_only_with_a_proof(graph, value, bound):
    result = fit(Coloring(graph))
    assert (result.best.value, result.bound) == (value, bound)
    assert (result.stop_reason == "optimal") == (value == bound)


def test_the_colours_fall_one_proper_colouring_after_another(device):
    result = fit(Coloring(GRAPH), device=device, max_evaluations=1e9)
    colours, greedy = result.best.decoded, nx.greedy_color(GRAPH, "DSATUR")
    assert all(colours[u] != colours[v] for u, v in GRAPH.edges)
    assert len({*colours.values()}) == result.best.value < max(greedy.values())
    assert result.history["feasible"].all()


@pytest.mark.parametrize("seed", range(5))
def test_cores_and_dsatur_against_networkx(seed):
    graph = nx.gnp_random_graph(150, [0.02, 0.1, 0.5, 0.9, 0.99][seed], seed)
    rows = Csr.of(nx.to_scipy_sparse_array(graph))
    assert dict(enumerate(cores_of(rows).numbers)) == nx.core_number(graph)
    colours = dsatur(rows, 150)
    assert all(colours[u] != colours[v] for u, v in graph.edges)
    assert colours.max() <= max(nx.greedy_color(graph, "DSATUR").values()) + 2
    assert dsatur(rows, colours.max()) is None


def test_a_cut_into_two_is_the_maximum_cut(device):
    cut = fit(MaxCut(GRAPH), device=device).best.value
    assert fit(MaxKCut(GRAPH, 2), device=device).best.value == cut
    assert fit(Coloring(GRAPH, 2), device=device).best.value == GRAPH.size() - cut


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_n_best_are_distinct_and_feasible(name):
    problem = PROBLEMS[name]
    solutions = fit(problem, n_best=4, max_evaluations=3e7).solutions
    assert len({problem.identity(each.x) for each in solutions}) == 4
    assert all(each.feasible for each in solutions)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_checkpoint_and_islands_go_on_from_the_best(name, tmp_path):
    problem, path, sign = (
        PROBLEMS[name],
        tmp_path / "run",
        -1 if name in ("independent set", "clique", "k-cut") else 1,
    )
    values = [
        HySySOptimizer(max_evaluations=budget, random_state=0).fit(problem, checkpoint=path).best_
        for budget in (1, 1e5, 1e7)
    ]
    islands = IslandOptimizer(n_islands=2, n_jobs=1, max_evaluations=1e7, random_state=0)
    values.append(islands.fit(problem, initial=values[-1]).best_)
    assert all(each.feasible for each in values)
    assert (np.diff([sign * each.value for each in values]) <= 0).all()


@pytest.mark.parametrize("name", ["clique", "colouring", "k-cut"])
@pytest.mark.parametrize(
    "method", [SNSOptimizer, MicroGAOptimizer, RandomSearchOptimizer, NeighborhoodSearch]
)
def test_the_other_methods_return_feasible_solutions_too(name, method):
    best = method(max_evaluations=30_000, random_state=0).fit(PROBLEMS[name]).best_
    assert PROBLEMS[name].is_feasible(best.x)
    assert PROBLEMS[name].evaluate(best.x) == best.value


def test_a_large_graph_has_a_maximal_set_within_any_time_limit():
    problem = IndependentSet(sparse_with(nx.path_graph(2), n=200_000))
    best = fit(problem, time_limit=1e-3).best
    covered = problem._adjacency @ best.x + best.x + problem._is_barred
    assert best.feasible
    assert covered.all()


@pytest.mark.parametrize(("penalty", "spread"), [(1e14, 1e-3), (1e9, 1e-8)])
def test_gains_that_rounding_makes_equal_prove_nothing(penalty, spread):
    rng = np.random.default_rng(0)
    edges = np.triu(np.kron(np.eye(20), np.ones((5, 5))) + (rng.random((100, 100)) < 0.03) > 0, 1)
    problem = QUBO(penalty * edges - np.diag(1 + spread * rng.random(100)))
    assert fit(problem, max_evaluations=1e7).stop_reason == "max_evaluations"


@pytest.mark.parametrize("kind", [IndependentSet, Clique, VertexCover, Coloring])
def test_patience_ends_a_search_whose_runners_up_come_late(kind):
    graph = nx.empty_graph(7)
    graph.add_edges_from([(0, 4), (1, 3), (2, 4), (3, 4), (5, 6)])
    rounds = itertools.count()
    result = fit(kind(graph), n_best=3, presolve=False, callback=lambda _: next(rounds) > 2000)
    assert result.stop_reason in ("patience", "optimal")
    assert len(result.solutions) == 3


def test_islands_keep_proofs_and_end_without_a_limit():
    islands = IslandOptimizer(n_islands=2, n_jobs=1, random_state=0)
    for kind, value in (Coloring, 5), (Clique, 5), (IndependentSet, 20):
        result = islands.fit(kind(nx.karate_club_graph())).result_
        assert (result.best.value, result.bound, result.stop_reason) == (value, value, "optimal")
    result = islands.fit(Coloring(nx.mycielski_graph(5))).result_
    assert (result.best.value, result.bound, result.stop_reason) == (5, 3, "patience")
