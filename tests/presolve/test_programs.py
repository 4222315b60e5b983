"""Each rule that presolves a program, against enumeration."""

from dataclasses import replace

import networkx as nx
import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.forms.rows import Rows
from hysysopt.presolve.programs import greedy
from hysysopt.presolve.programs.bounds import propagated
from hysysopt.presolve.programs.cliques import with_cliques
from hysysopt.presolve.programs.presolving import presolve_program
from hysysopt.presolve.programs.quadratic_penalties import penalised
from hysysopt.presolve.programs.rows import normalised, without_duplicates
from hysysopt.presolve.programs.soft_rows import without_short_soft_rows
from tests import programs
from tests.programs import feasible_costs

SEEDS = st.integers(0, 10**6)


@st.composite
def small_programs(draw, shapes=programs.SHAPES):
    seed = draw(SEEDS)
    program = programs.random_program(draw(st.sampled_from(shapes)), draw(st.integers(2, 9)), seed)
    return programs.with_conflict(program, seed) if draw(st.booleans()) else program


def over_bits(linear, matrix, lb, ub):
    matrix = sp.csr_array(np.array(matrix, np.int64))
    lb, ub = (np.zeros(matrix.shape[0], np.int64) + each for each in (lb, ub))
    return IntegerProgram.over_bits(np.array(linear), Rows(matrix, lb, ub, np.arange(len(lb))))


def independent_set(graph, linear):
    return over_bits(linear, nx.incidence_matrix(graph, dtype=np.int64).T.toarray(), 0, 1)


@settings(max_examples=150)
@given(small_programs())
def test_propagation_loses_no_feasible_solution(program):
    tighter = propagated(program)
    assert (feasible_costs(tighter) if tighter else {}) == feasible_costs(program)


def test_propagation_follows_a_chain_of_implications():
    chain = np.eye(50, dtype=int) - np.eye(50, k=-1, dtype=int)
    assert propagated(over_bits(np.ones(50, int), chain, np.eye(50, dtype=int)[0], 1)).lower.all()


@settings(max_examples=150)
@given(small_programs(), st.sampled_from([-3, -1, 1, 2]), st.integers(0, 2))
def test_rows_are_normalised_and_merged_without_a_change_in_meaning(program, factor, slack):
    hard = program.with_rows(program.weights == 0)
    lb, ub = np.sort(
        [factor * (hard.lb + slack * (hard.lb < hard.ub - 2)), factor * hard.ub], axis=0
    )
    doubled = program.with_more_rows(factor * hard.matrix, lb, ub)
    merged = without_duplicates(normalised(doubled))
    assert feasible_costs(merged) == feasible_costs(doubled)
    rows = merged.matrix[merged.weights == 0].toarray()
    assert len(np.unique(rows, axis=0)) == len(rows)


def test_a_big_m_is_tightened_and_a_row_that_always_holds_is_dropped():
    program = normalised(over_bits([1, 1, 1], [[1, 1, -(10**6)], [1, 1, 1]], -(10**7), [0, 3]))
    assert (program.matrix.toarray().tolist(), program.ub.tolist()) == ([[1, 1, -2]], [0])


@given(small_programs(["bits", "integers"]), SEEDS)
def test_short_soft_rows_become_terms_of_the_same_cost(program, seed):
    rng, n = np.random.default_rng(seed), program.n_variables
    matrix, side = (
        rng.integers(-3, 4, (6, n)) * (rng.random((6, n)) < 2 / n),
        rng.integers(-2, 3, 6),
    )
    program = program.with_more_rows(sp.csr_array(matrix), side, side + 1, weight=3)
    assert feasible_costs(without_short_soft_rows(program)) == feasible_costs(program)


@given(small_programs(["exclusions"]))
def test_cliques_exclude_what_their_pairs_did(program):
    merged, _ = with_cliques(without_duplicates(normalised(program)))
    assert feasible_costs(merged) == feasible_costs(program)


def test_the_edges_of_complete_graphs_become_one_row_each():
    program = independent_set(nx.caveman_graph(3, 6), -np.ones(18, int))
    merged, n_cliques = with_cliques(normalised(program))
    assert (n_cliques, np.diff(merged.matrix.indptr).tolist()) == (3, [6, 6, 6])


@given(SEEDS)
def test_the_penalties_of_exclusions_keep_the_optimum(seed):
    rng = np.random.default_rng(seed)
    program = independent_set(nx.gnm_random_graph(9, 14, seed), rng.integers(-20, 5, 9))
    pairs = sp.csr_array(np.triu(rng.integers(-5, 6, (9, 9)), 1))
    program, every = replace(program, pairs=pairs), programs.all_solutions(program)
    qubo = penalised(normalised(program))
    values = ((every @ qubo.Q) * every).sum(axis=1) + qubo.constant
    assert values.min() == programs.optimum(program)
    assert (program.ranks(qubo.repaired(every))[1] <= values).all()


@given(SEEDS)
def test_a_qubo_has_the_costs_of_what_is_feasible_and_repairs_the_rest(seed):
    program = normalised(programs.random_program("exclusions", 9, seed))
    qubo, every = penalised(program), programs.all_solutions(program)
    values = ((every @ qubo.Q) * every).sum(axis=1) + qubo.constant
    violations, costs = program.ranks(every)
    assert (np.sign(values - costs) == np.sign(violations)).all()
    assert not program.ranks(qubo.repaired(every))[0].any()


def with_slack(program, seed):
    """Give the first rows variables of their own that cost nothing."""
    rng, n, k = np.random.default_rng(seed), program.n_variables, 3
    own = np.zeros((len(program.lb), k), np.int64)
    own[rng.integers(min(len(own), 2), size=k), range(k)] = rng.choice([-2, -1, 1, 1, 2, 5], k)
    return replace(
        program,
        lower=np.append(program.lower, rng.integers(-1, 1, k)),
        upper=np.append(program.upper, np.ones(k, int)),
        linear=np.append(program.linear, np.zeros(k, int)),
        pairs=sp.csr_array(np.pad(program.pairs.toarray(), (0, k))),
        products=sp.csr_array(np.pad(program.products.toarray(), ((0, 0), (0, k)))),
        matrix=sp.hstack([program.matrix[:, :n], sp.csr_array(own), program.matrix[:, n:]], "csr"),
    )


@settings(max_examples=300)
@given(small_programs(), SEEDS, st.booleans())
def test_all_rules_together_keep_the_optimum_or_every_solution(program, seed, keeps_all):
    program = with_slack(program, seed) if len(program.lb) else program
    expected, presolved = feasible_costs(program), presolve_program(program, keeps_all=keeps_all)
    left = {} if presolved.is_infeasible else feasible_costs(presolved.program)
    stack = np.array([*left], np.int64).reshape(len(left), presolved.program.n_variables)
    found = dict(zip(map(tuple, presolved.postsolve(stack).tolist()), left.values(), strict=True))
    assert found.items() <= expected.items()
    assert set(found.values()) == set(expected.values())
    assert found == expected or not keeps_all


@given(SEEDS, st.sampled_from([1, -1]))
def test_a_greedy_start_is_feasible_and_no_step_improves_it(seed, sign):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(1, 9, (10, 30)) * (rng.random((10, 30)) < 0.2)
    half, everything = matrix.sum(axis=1) // 2, 10**6
    bounds = (-everything, half) if sign < 0 else (half, everything)
    program = over_bits(sign * rng.integers(-5, 50, 30), matrix, *bounds)
    x = greedy.solution(normalised(program))
    (violation, *others), (cost, *costs) = program.ranks(np.vstack([x, x ^ np.eye(30, dtype=int)]))
    assert violation == 0
    assert all(broken or other >= cost for broken, other in zip(others, costs, strict=True))


def test_a_greedy_start_covers_more_cheaply_than_the_order_of_cost_per_row():
    rng, n = np.random.default_rng(0), 2000
    matrix, costs = np.zeros((n, n), int), rng.integers(1, 101, n)
    matrix[np.arange(n)[:, None], rng.integers(n, size=(n, 3))] = 1
    x, covers = np.ones(n, int), matrix.sum(axis=1)
    for j in np.argsort(matrix.sum(axis=0) / costs):
        if (covers > matrix[:, j]).all():
            x[j], covers = 0, covers - matrix[:, j]
    assert costs @ greedy.solution(normalised(over_bits(costs, matrix, 1, 3))) < 0.98 * costs @ x
