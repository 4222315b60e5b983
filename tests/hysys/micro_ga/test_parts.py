import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hysysopt.forms.moves import pack, unpack
from hysysopt.hysys.micro_ga.parts import PartsCrossover
from hysysopt.hysys.micro_ga.subproblems import MovesAnnealer
from hysysopt.hysys.population import Population
from tests import kinds


def population_of(problem, x):
    population = Population(problem.moves, 2, np.random.default_rng(0))
    population.budget = 10**6
    for _ in range(2):
        population.admit(pack(x))
    return population


@pytest.mark.parametrize("kind", ["mmdp", "own_delta"])
@given(seed=st.integers(0, 1000))
def test_absorbing_gives_the_best_of_all_choices_of_parts(kind, seed):
    problem = kinds.random_problem(kind, "integers", 24, seed)
    own, mate = np.random.default_rng(seed).integers(2, size=(2, 24))
    groups, differing = problem.moves.interactions.groups, np.flatnonzero(own != mate)
    interactions = nx.empty_graph(differing)
    for group in np.split(groups.indices, groups.indptr[1:-1]):
        nx.add_path(interactions, np.intersect1d(group, differing))
    parts = np.array(
        [np.isin(range(24), list(part)) for part in nx.connected_components(interactions)]
    )
    children = own ^ (np.array([*itertools.product((0, 1), repeat=len(parts))]) @ parts)

    population = population_of(problem, own)
    PartsCrossover(population, None).absorb(0, pack(mate[None]), np.inf)
    assert (
        problem.evaluate(unpack(population.replicas.bits[0], 24))
        == problem.evaluate(children).max()
    )


@pytest.mark.parametrize("kind", ["subset_sum", "knapsacks", "maxsat"])
@given(seed=st.integers(0, 1000))
def test_a_child_keeps_what_its_parents_share_and_has_its_true_rank(kind, seed):
    problem = kinds.random_problem(kind, "integers", 40, seed)
    parents = np.random.default_rng(seed).integers(2, size=(3, 40))
    population = population_of(problem, parents[0])
    PartsCrossover(population, MovesAnnealer(population, None)).cross(
        0, pack(parents[1:]), 1, np.inf
    )
    child, shared = unpack(population.replicas.bits[1], 40), np.ptp(parents, axis=0) == 0
    assert child[shared].tolist() == parents[0, shared].tolist()
    violation, cost = population.replicas.ranks[1]
    assert (violation, problem.moves.value_of(cost)) == problem.measure(child[None].astype(int))
