"""Each rule keeps the optimum, and its postsolve gives a solution of the stated cost."""

import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hysysopt import QUBO, HySySOptimizer, Ising, MaxCut
from hysysopt.core.search import Remaining
from hysysopt.forms.couplings import couple
from hysysopt.presolve.analysis import analyse
from hysysopt.presolve.components import solve_components
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.dominance import merge_dominated
from hysysopt.presolve.exclusions import lower_penalties
from hysysopt.presolve.graphs import NodeWeights
from hysysopt.presolve.independent_sets import reduce_independent_set
from hysysopt.presolve.reducing import reduce
from hysysopt.presolve.reduction import Chain, Reduction
from hysysopt.presolve.star_triangle import eliminate_stars
from tests import kinds, naive

SEEDS = st.integers(0, 2**32)
WEIGHTS = kinds.WEIGHTS | {"few": lambda rng, size: rng.integers(-3, 4, size)}


def first(outcome):
    return outcome and outcome[0]


RULES = {
    "dominance": lambda graph, nodes: merge_dominated(graph, nodes, 1),
    "star-triangle": lambda graph, nodes: eliminate_stars(graph, 1),
    "components": lambda graph, nodes: first(solve_components(graph, 1, 40)),
    "exclusions": lambda graph, nodes: first(lower_penalties(graph, nodes)),
    "all": lambda graph, nodes: reduce(graph, nodes, 40, lambda graph: True).reduction,
}


def random_graph(rng, weights):
    """Half of them are a QUBO with large penalties, in which some variables are inverted."""
    draw, n = WEIGHTS[weights], rng.integers(1, 11)

    def sparse(share):
        return np.triu(rng.random((n, n)) < share, 1)

    pairs = draw(rng, (n, n)) * sparse(rng.uniform(0.1, 0.7))
    field = draw(rng, n) * (rng.random(n) < rng.random())
    if rng.random() < 0.5:
        return couple(sp.csr_array(pairs), field)
    penalties = sparse(0.5) * rng.integers(1, 10 ** rng.integers(1, 5), (n, n))
    graph = QUBO(pairs * sparse(0.3) + penalties - np.diag(abs(field))).couplings
    signs = np.append(rng.choice([-1, 1], n), 1)
    return graph._replace(weights=graph.weights * signs[graph.owners()] * signs[graph.neighbours])


def check(graph, reduction, may_drop_nodes=False):
    every, left = (naive.all_solutions(each.n_variables) for each in (graph, reduction.graph))
    costs, error = naive.cost(graph, every), 1e-8 * (graph.weights.dtype.kind == "f")

    def stated(y):
        return reduction.constant + naive.cost(reduction.graph, y.astype(int)) / reduction.scale

    postsolved = naive.cost(graph, reduction.postsolve(left))
    assert abs(stated(left).min() - costs.min()) <= error
    assert (postsolved <= stated(left) + error).all()
    assert may_drop_nodes or (stated(every[:, reduction.kept]) <= costs + error).all()
    return abs(postsolved - stated(left)).max() <= error


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("rule", RULES)
def test_a_rule_keeps_the_optimum_and_postsolves_to_the_stated_cost(rule, weights):
    n_applied = 0
    for seed in range(120):
        graph = random_graph(np.random.default_rng(seed), weights)
        if reduction := RULES[rule](graph, NodeWeights(graph)):
            is_exact, n_applied = check(graph, reduction, rule == "all"), n_applied + 1
            # Only the repair of a broken exclusion can do better than stated.
            assert is_exact or rule in ("exclusions", "all")
    assert n_applied >= 20


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(["qubo", "ising", "maxcut"]), st.sampled_from([*kinds.WEIGHTS]))
def test_the_reduced_problem_has_the_value_of_the_users(seed, kind, weights):
    problem = kinds.random_problem(kind, weights, 12, seed, density=0.25)
    reduced = analyse(
        problem, Remaining(100, math.inf), lambda: 0.0, keeps_all=False, recognises=False
    ).reduced
    if reduced:
        left = naive.all_solutions(reduced.problem.n_variables)
        costs = reduced.problem.evaluate(left)
        found = problem.evaluate(reduced.postsolve(left)[costs.argmin()])
        assert found == pytest.approx(naive.optimum(problem), abs=1e-9)
        assert reduced.at_zero + costs.min() / reduced.scale == pytest.approx(found, abs=1e-9)


def independent_set(n, density, seed, penalty=2):
    edges = np.triu(np.random.default_rng(seed).random((n, n)) < density, 1)
    return QUBO(np.eye(n, dtype=int) - penalty * edges, sense="max"), edges


@pytest.mark.parametrize("penalty", [2, 1.01, 10**6])
def test_lowered_penalties_are_repaired_to_an_independent_set(penalty, device):
    problem, edges = independent_set(80, 0.3, 0, penalty)
    optimizer = HySySOptimizer(device=device, max_evaluations=3e6, random_state=0)
    result = optimizer.fit(problem).result_
    assert result.presolve.n_exclusions == edges.sum()
    assert result.best.x @ edges @ result.best.x == 0
    assert result.best.value == result.best.x.sum() == largest_independent_set(edges)


@pytest.mark.parametrize("weights", ["ones", *WEIGHTS])
@pytest.mark.parametrize("is_cover", [False, True])
def test_the_reductions_of_an_independent_set_keep_its_optimum(weights, is_cover):
    n_left = n_folded = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        n, degree = 12, rng.uniform(1, 6)
        edges = np.triu(rng.random((n, n)) < degree / n, 1)
        if seed % 2:
            edges = np.triu(nx.to_numpy_array(nx.random_regular_graph(3, n, seed), dtype=bool))
            edges[0, edges[0].argmax()] = False
        gains = np.ones(n, int) if weights == "ones" else WEIGHTS[weights](rng, n)
        gains = abs(gains) + 2 * abs(gains).max() if seed % 3 else gains
        graph = QUBO(edges * (abs(gains).max() * rng.integers(1, 4)) - np.diag(gains)).couplings
        if is_cover:
            is_field = (graph.owners() == n) | (graph.neighbours == n)
            graph = graph._replace(weights=np.where(is_field, -graph.weights, graph.weights))
        reduction, n_fixed = reduce_independent_set(graph, Conflicts.of(graph, NodeWeights(graph)))
        check(graph, reduction, may_drop_nodes=True)
        n_left, n_folded = (
            n_left + bool(len(reduction.kept)),
            n_folded + (n_fixed + len(reduction.kept) < n),
        )
    assert min(n_left, n_folded) >= 10


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        (nx.cycle_graph(1001), 500),
        (nx.balanced_tree(3, 7), 2460),
        (nx.ring_of_cliques(200, 6), 200),
        (nx.ladder_graph(60), 60),
    ],
)
def test_a_qubo_of_an_easy_independent_set_is_solved_by_the_reductions(graph, size):
    Q = sp.eye_array(len(graph), dtype=int) - nx.to_scipy_sparse_array(graph)
    result = HySySOptimizer().fit(QUBO(Q, sense="max")).result_
    assert (result.best.value, result.stop_reason) == (size, "optimal")
    assert result.presolve.n_fixed + result.presolve.n_eliminated == len(graph)


def largest_independent_set(edges):
    return nx.max_weight_clique(nx.complement(nx.Graph(edges)), None)[1]


def chain(n, seed, strength=50):
    """Return an Ising chain in a field, and its five lowest energies by dynamic programming."""
    h, J = np.random.default_rng(seed).integers(
        [[-50], [-strength]], [[51], [strength + 1]], (2, n)
    )
    lowest = {spin: [h[0] * spin] for spin in (-1, 1)}
    for i in range(1, n):
        lowest = {
            spin: sorted(e + (J[i] * last + h[i]) * spin for last in lowest for e in lowest[last])[
                :5
            ]
            for spin in (-1, 1)
        }
    return Ising(h, {(i - 1, i): J[i] for i in range(1, n)}), sorted(lowest[-1] + lowest[1])[:5]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_chain_is_solved_by_presolve_alone(seed):
    problem, lowest = chain(3000, seed)
    result = HySySOptimizer().fit(problem).result_
    assert (result.best.value, result.bound) == (lowest[0], lowest[0])
    assert result.stop_reason == "optimal"
    assert result.presolve.n_fixed + result.presolve.n_eliminated > 2900
    assert result.temperature_range is None


@pytest.mark.parametrize("seed", range(3))
def test_the_best_few_survive_where_the_rules_would_discard_them(seed):
    problem, lowest = chain(60, seed, strength=0)
    result = HySySOptimizer(n_best=5, random_state=0).fit(problem).result_
    assert [each.value for each in result.solutions] == lowest
    assert result.presolve.n_fixed == result.presolve.n_eliminated == 0


@given(SEEDS, st.sampled_from([*kinds.WEIGHTS]))
def test_nothing_is_discarded_when_all_solutions_are_to_be_kept(seed, weights):
    problem = kinds.random_problem("qubo", weights, 10, seed, density=0.2)
    analysis = analyse(
        problem, Remaining(10**6, math.inf), lambda: 0.0, keeps_all=True, recognises=True
    )
    assert analysis.reduced is None
    assert not analysis.lowered or analysis.lowered.problem.n_variables == 10


def test_small_components_are_solved_one_by_one():
    parts = [kinds.random_problem("maxcut", "signs", 9, seed, density=1) for seed in range(20)]
    problem = MaxCut(sp.block_diag([each._pairs for each in parts]))
    result = HySySOptimizer().fit(problem).result_
    assert result.best.value == sum(map(naive.optimum, parts))
    assert (result.stop_reason, result.presolve.n_components) == ("optimal", 20)
    assert str(result.presolve) == (
        "removed 180 of 180 variables: 180 fixed, 0 eliminated, 20 small components solved"
    )


def test_no_optimum_is_claimed_where_a_sum_would_lose_a_term():
    path = {(i, i + 1): 1e18 for i in range(59)} | {(i, i): -1.0 for i in range(60)}
    result = HySySOptimizer(random_state=0, max_evaluations=10**5).fit(QUBO(path)).result_
    assert result.stop_reason != "optimal"
    assert result.presolve.n_fixed == result.presolve.n_eliminated == 0


def test_a_users_crossover_sees_the_users_variables():
    problem, lengths = chain(60, 0)[0], set()

    def crossover(a, b, problem, rng):
        lengths.add((len(a), problem.n_variables))
        return a

    HySySOptimizer(crossover=crossover, max_evaluations=10**8, random_state=0).fit(problem)
    assert lengths == {(60, 60)}


@pytest.mark.parametrize("penalty", [3.0, 1e5, 1e11])
def test_gains_that_differ_slightly_are_not_taken_for_equal(penalty):
    gains = np.random.default_rng(0).uniform(1, 1.005, 101)
    terms = {(i, (i + 1) % 101): penalty for i in range(101)}
    problem = QUBO(terms | {(i, i): -gain for i, gain in enumerate(gains)})
    # The best sets of an odd cycle take every second node, from any start.
    optimum = -max(np.roll(gains, start)[:100:2].sum() for start in range(101))
    result = HySySOptimizer(random_state=0).fit(problem).result_
    assert result.bound <= optimum + 1e-9
    assert result.stop_reason != "optimal" or result.best.value == pytest.approx(optimum, abs=1e-9)


def test_a_chain_of_many_steps_is_postsolved():
    graph = Ising([1], {}).couplings
    many = Chain(1)
    for _ in range(2001):
        many.append(Reduction(graph, np.arange(1), 1, invert_the_first, 2))
    whole = many.as_one(graph)
    assert (whole.postsolve(np.zeros((1, 1))).tolist(), whole.constant) == ([[1]], 4002)


def invert_the_first(x):
    x[:, 0] ^= 1


@pytest.mark.parametrize("penalty", [10.0, 1e9, 1e14, 10**14])
def test_costs_that_hide_in_large_linear_terms_are_kept(penalty):
    """This is a weighted vertex cover of a cycle, whose optimum of 56 is HiGHS's."""
    terms = {(i, (i + 1) % 40): penalty for i in range(40)}
    terms |= {(i, i): 1 + i * i % 7 - 2 * penalty for i in range(40)}
    result = HySySOptimizer(random_state=0).fit(QUBO(terms, offset=40 * penalty)).result_
    assert result.bound <= 56
    assert result.best.value == pytest.approx(56, abs=1)
