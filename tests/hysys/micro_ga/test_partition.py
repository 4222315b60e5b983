import itertools

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hysysopt.hysys.micro_ga.partition import recombine
from hysysopt.problems.moves import pack, unpack
from tests import kinds, naive

cases = given(
    kind=st.sampled_from(["maxcut", "qubo", "ising"]),
    weights=st.sampled_from(list(kinds.WEIGHTS)),
    seed=st.integers(0, 1000),
)


def child_of(graph, parents, n_sweeps=20, budget=10**6):
    temperatures, rng = np.linspace(3, 0, n_sweeps), np.random.default_rng(0)
    child = recombine(graph, pack(parents[0]), pack(parents[1:]), temperatures, rng, budget)
    return unpack(child.bits, graph.n_variables), child.n_evaluations


@cases
def test_a_child_is_no_worse_than_any_parent(kind, weights, seed):
    graph = kinds.random_problem(kind, weights, 40, seed, density=0.1).couplings
    parents = np.random.default_rng(seed).integers(2, size=(2 + seed % 8, 40))
    child, _ = child_of(graph, parents)
    assert naive.cost(graph, child) <= naive.cost(graph, parents).min() + 1e-9


@cases
def test_a_child_matches_the_best_enumerated_mixture_of_two(kind, weights, seed):
    graph = kinds.random_problem(kind, weights, 16, seed, density=0.15).couplings
    a, b = parents = np.random.default_rng(seed).integers(2, size=(2, 16))
    differing = nx.Graph(zip(graph.owners(), graph.neighbours, strict=True))
    regions = list(nx.connected_components(differing.subgraph(np.flatnonzero(a != b))))
    mixtures = [
        np.where(np.isin(range(16), [*itertools.chain(*itertools.compress(regions, taken))]), b, a)
        for taken in naive.all_solutions(len(regions))
    ]
    child, _ = child_of(graph, parents, n_sweeps=0)
    assert naive.cost(graph, child) <= naive.cost(graph, mixtures).min() + 1e-9


@given(budget=st.integers(0, 1000))
def test_the_budget_holds(budget):
    graph = kinds.random_problem("ising", "signs", 40, seed=0, density=0.1).couplings
    parents = np.random.default_rng(0).integers(2, size=(4, 40))
    assert child_of(graph, parents, budget=budget)[1] <= budget
