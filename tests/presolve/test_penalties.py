"""Penalties are recognised however they are disguised, and a wrong guess does no harm."""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp

from hysysopt import QUBO, HySySOptimizer, Ising
from hysysopt.core.search import Remaining
from hysysopt.datasets import make_maxcut, make_qubo, make_tsp_qubo
from hysysopt.presolve.analysis import analyse
from hysysopt.presolve.reformulations import from_recovered
from tests import naive


class Model(NamedTuple):
    """The least of ``x @ Q @ x`` with ``rows @ x == sums``, and a penalty that is just enough."""

    Q: np.ndarray
    rows: np.ndarray
    sums: np.ndarray
    penalty: float
    found: dict

    def penalised(self, factor=1):
        squares = self.rows.T @ self.rows - np.diag(2 * self.sums @ self.rows)
        weight = factor * self.penalty
        return self.Q + weight * squares, weight * (self.sums @ self.sums)

    def optimum(self):
        """Only for a linear objective."""
        rows = LinearConstraint(self.rows, self.sums, self.sums)
        options = {"integrality": 1, "bounds": Bounds(0, 1), "options": {"mip_rel_gap": 0}}
        return round(milp(self.Q.diagonal(), constraints=rows, **options).fun)


def crossing_rows(n):
    same, ones = np.eye(n, dtype=int), np.ones((1, n), int)
    return np.vstack([np.kron(same, ones), np.kron(ones, same)]), np.ones(2 * n, int)


def tour(rng, n=9):
    points = rng.integers(1000, size=(n, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2).round().astype(int)
    Q = np.kron(distances, np.roll(np.eye(n, dtype=int), 1, axis=1))
    return Model(Q, *crossing_rows(n), distances.max() // 2, {"n_one_hot": 2 * n})


def assignment(rng, n=9):
    costs = rng.integers(1, 100, (n, n))
    enough = costs[linear_sum_assignment(costs)].max()
    return Model(np.diag(costs.ravel()), *crossing_rows(n), enough, {"n_one_hot": 2 * n})


def colouring(rng, n=20, k=4):
    Q = np.kron(np.triu(rng.random((n, n)) < 0.3, 1), np.eye(k, dtype=int))
    rows = np.kron(np.eye(n, dtype=int), np.ones((1, k), int))
    return Model(Q, rows, np.ones(n, int), 2, {"n_one_hot": n})


def count(rng, n=60, k=20):
    values = rng.integers(1, 1000, n)
    return Model(np.diag(-values), np.ones((1, n), int), np.array([k]), 800, {"n_counts": 1})


def half(rng):
    return count(rng, k=30)


def quadratic_count(rng, n=50, k=10):
    Q = np.triu(rng.integers(-10, 11, (n, n)))
    return Model(Q, np.ones((1, n), int), np.array([k]), 60, {"n_counts": 1})


def equation(rng, n=45):
    row = rng.integers(3, 40, (1, n)) * rng.choice([-1, 1, 1], n)
    sums = row @ rng.integers(2, size=n)
    return Model(np.diag(rng.integers(-50, 50, n)), row, sums, 10, {"n_equations": 1})


def small_coefficients(rng, n=45):
    row = rng.integers(1, 4, (1, n))
    return Model(np.diag(-rng.integers(50, size=n)), row, np.array([30]), 50, {"n_equations": 1})


def noisy_groups(rng, n=30, k=10):
    rows = np.kron(np.eye(n, dtype=int), np.ones((1, k), int))
    Q = np.triu(rng.integers(-9, 10, (n * k, n * k)) * (rng.random((n * k, n * k)) < 0.1))
    return Model(Q, rows, np.ones(n, int), 60, {"n_one_hot": n})


def knapsack(rng, n=45, n_rows=1):
    weights, slack = rng.integers(1, 50, (n_rows, n)), 1 << np.arange(9)
    rows = np.hstack([weights, np.kron(np.eye(n_rows, dtype=int), slack)])
    Q = np.diag(np.append(-rng.integers(1, 100, n), np.zeros(9 * n_rows, int)))
    found = {"n_inequalities": n_rows, "n_slack_bits": 9 * n_rows}
    return Model(Q, rows, rng.integers(400, 500, n_rows), 100, found)


def knapsacks(rng):
    return knapsack(rng, n_rows=3)


def weak_knapsack(rng):
    """Some items weigh 1 or 2, like the first slack bits, and are worth many penalties."""
    model = knapsack(rng)
    model.rows[0, :3] = 1, 2, 1
    return model._replace(penalty=5)


def generalised_assignment(rng, n=20, k=4):
    capacities = np.hstack(
        [
            np.tile(np.eye(k, dtype=int), n) * rng.integers(5, 25, n * k),
            np.kron(np.eye(k, dtype=int), 1 << np.arange(7)),
        ]
    )
    groups = np.pad(np.kron(np.eye(n, dtype=int), np.ones((1, k), int)), ((0, 0), (0, 7 * k)))
    Q = np.diag(np.pad(rng.integers(10, 50, n * k), (0, 7 * k)))
    found = {"n_one_hot": n, "n_inequalities": k, "n_slack_bits": 7 * k}
    return Model(Q, np.vstack([groups, capacities]), np.repeat([1, 80], [n, k]), 60, found)


def one_hot_slack(rng, n=20):
    """Lucas's knapsack, in which one variable for each total weight says which it is."""
    weights, totals = rng.integers(1, 12, n), np.arange(1, 51)
    rows = np.array([np.append(weights, -totals), np.repeat([0, 1], [n, 50])])
    Q = np.diag(np.pad(-rng.integers(1, 100, n), (0, 50)))
    return Model(Q, rows, np.array([0, 1]), 2000, {"n_one_hot": 1, "n_equations": 1})


def as_ising(Q, offset):
    """The bit 1 becomes the spin -1, so that every variable is inverted."""
    pairs = np.triu(Q + Q.T, 1)
    field = -Q.diagonal() / 2 - (pairs + pairs.T).sum(axis=1) / 4
    return Ising(field, pairs / 4, offset=offset + Q.trace() / 2 + pairs.sum() / 4)


def shuffled(Q, offset):
    order = np.random.default_rng(0).permutation(len(Q))
    return QUBO(Q[np.ix_(order, order)], offset=offset)


DISGUISES = {
    "plain": lambda Q, offset: QUBO(Q, offset=offset),
    "shuffled": shuffled,
    "ising": as_ising,
    "reals": lambda Q, offset: shuffled(Q * np.pi / 7, offset * np.pi / 7),
    "maximised": lambda Q, offset: QUBO(-Q, offset=-offset, sense="max"),
}
MODELS = [tour, assignment, colouring, noisy_groups, count, half, quadratic_count]
MODELS += [
    equation,
    small_coefficients,
    knapsack,
    knapsacks,
    weak_knapsack,
    generalised_assignment,
    one_hot_slack,
]
COUNTED = "n_one_hot", "n_counts", "n_equations", "n_inequalities", "n_slack_bits"


def recognised(problem):
    analysis = analyse(
        problem, Remaining(10**9, math.inf), lambda: 0.0, keeps_all=True, recognises=True
    )
    return {key: n for key in COUNTED if (n := getattr(analysis.report, key))}, analysis.recovered


@pytest.mark.parametrize("factor", [1, 10**6])
@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("make", MODELS)
def test_a_penalty_is_recognised_in_any_disguise(make, disguise, factor):
    for seed in range(3):
        model = make(np.random.default_rng(seed))
        assert recognised(DISGUISES[disguise](*model.penalised(factor)))[0] == model.found


@pytest.mark.parametrize("disguise", ["plain", "ising", "maximised"])
@pytest.mark.parametrize("make", MODELS)
def test_a_feasible_solution_has_the_stated_value_after_postsolve(make, disguise):
    model = make(np.random.default_rng(0))
    problem = DISGUISES[disguise](*model.penalised())
    recovered = from_recovered(problem, recognised(problem)[1])
    optimizer = HySySOptimizer(n_best=5, presolve=False, max_evaluations=10**5, random_state=0)
    solutions = optimizer.fit(recovered.problem).result_.solutions
    y = np.array([each.x for each in solutions if each.feasible])
    x, values = recovered.postsolve(y), recovered.problem.evaluate(y)
    assert len(y)
    assert (recovered.restrict(x) == y).all()
    assert ((x ^ (disguise == "ising")) @ model.rows.T == model.sums).all()
    assert problem.evaluate(x) == pytest.approx(recovered.at_zero + values / recovered.scale)


@pytest.mark.parametrize("factor", [2, 10**6])
@pytest.mark.parametrize("make", [assignment, count, knapsack])
def test_a_fit_finds_the_optimum_of_the_model(make, factor, device):
    model = make(np.random.default_rng(1))
    optimizer = HySySOptimizer(device=device, random_state=0)
    assert optimizer.fit(shuffled(*model.penalised(factor))).best_.value == model.optimum()


def test_a_penalty_that_is_too_small_gives_the_optimum_of_the_qubo(device):
    model = count(np.random.default_rng(0))._replace(penalty=100)
    totals = np.sort(model.Q.diagonal()).cumsum() + 100 * (np.arange(1, 61) - 20) ** 2
    best = HySySOptimizer(device=device, random_state=0).fit(shuffled(*model.penalised())).best_
    assert best.value == totals.min()
    assert best.x.sum() > 20


def test_a_tour_whose_penalty_is_too_small_leaves_cities_out():
    problem = make_tsp_qubo(4, penalty=150, random_state=0)
    padded = QUBO(
        np.kron(np.eye(4, dtype=int), problem._pairs.toarray() + np.diag(problem._linear))
    )
    best = HySySOptimizer(random_state=0, n_best=2).fit(padded).best_
    assert best.value == 4 * (naive.optimum(problem) - problem._offset)
    assert best.x.sum() < 16


def test_the_best_few_tours_are_found():
    model = tour(np.random.default_rng(2), n=7)
    lengths = sorted(
        x @ model.Q @ x for x in np.eye(7, dtype=int)[[*permutations(range(7))]].reshape(-1, 49)
    )
    result = HySySOptimizer(n_best=3, random_state=0).fit(shuffled(*model.penalised(4))).result_
    assert [each.value for each in result.solutions] == lengths[:3]
    assert str(result.presolve) == "recognised 14 one-hot groups"


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_recognised_where_nothing_is(seed):
    edges = np.triu(np.random.default_rng(seed).random((100, 100)) < 0.1 + seed / 6, 1)
    problems = [
        make_qubo(100, density=0.1 + seed / 5, random_state=seed),
        make_maxcut(100, "complete", weights="gaussian", random_state=seed),
        QUBO(2 * edges - np.eye(100, dtype=int)),
    ]
    assert [recognised(each)[0] for each in problems] == [{}] * 3


def test_a_clique_that_many_variables_touch_is_not_taken_for_a_huge_square():
    Q = sp.lil_array((20_025, 20_025), dtype=int)
    Q[:25] = 1
    assert recognised(QUBO(sp.triu(Q, 1) - 3 * sp.eye_array(20_025, dtype=int)))[0] == {}


@pytest.mark.parametrize("largest", [10, 10**9])
def test_integers_in_binary_are_not_taken_for_slack_bits(largest):
    products = 2 * np.triu(np.random.default_rng(0).integers(1, largest, (12, 12)), 1)
    powers = 1 << np.arange(4)
    problem = QUBO(np.kron(products + np.eye(12, dtype=int), np.outer(powers, powers)))
    assert recognised(problem)[0] == {}


def test_groups_that_cross_three_ways_are_told_from_mutual_exclusions():
    """A Latin square has a one-hot group along each line of a cube."""
    same, ones = np.eye(5, dtype=int), np.ones((1, 5), int)
    lines = (ones, same, same), (same, ones, same), (same, same, ones)
    rows = np.vstack([np.kron(a, np.kron(b, c)) for a, b, c in lines])
    latin = Model(np.zeros((125, 125), int), rows, np.ones(75, int), 1, {})
    assert recognised(QUBO(latin.penalised()[0]))[0] == {"n_one_hot": 75}
    exclusions = 2 * np.triu(rows.T @ rows, 1) - np.eye(125, dtype=int)
    assert recognised(QUBO(exclusions))[0] == {}
